package scaler

import (
	"context"
	_ "embed"
	"encoding/json"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/apis"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/yaml"

	"terraform.local/local/terraform-provider-bay/internal/engine/kubernetes"
)

//go:embed nodegroup.yaml
var nodeGroupCRD []byte

var (
	classVersion = schema.GroupVersion{Group: kubernetes.ClassGroup, Version: "v1"}
	classType    = metav1.TypeMeta{APIVersion: classVersion.String(), Kind: "NodeGroup"}
	poolType     = metav1.TypeMeta{APIVersion: apis.Group + "/v1", Kind: "NodePool"}
)

// Karpenter looks kinds up in client-go's scheme.
func init() {
	scheme.Scheme.AddKnownTypes(classVersion, &NodeGroup{}, &NodeGroupList{})
	metav1.AddToGroupVersion(scheme.Scheme, classVersion)
}

// NodeGroup is the NodeClass that Karpenter wants for each NodePool. It has no settings, and is always ready.
type NodeGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
}

// NodeGroupList is a list of them.
type NodeGroupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []NodeGroup `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (g *NodeGroup) DeepCopyObject() runtime.Object { return &NodeGroup{g.TypeMeta, *g.DeepCopy()} }

// DeepCopyObject implements runtime.Object.
func (l *NodeGroupList) DeepCopyObject() runtime.Object {
	return &NodeGroupList{l.TypeMeta, *l.DeepCopy(), lo.Map(l.Items, func(g NodeGroup, _ int) NodeGroup { return *g.DeepCopyObject().(*NodeGroup) })}
}

// GetConditions implements status.Object.
func (*NodeGroup) GetConditions() []status.Condition {
	return []status.Condition{{Type: status.ConditionReady, Status: metav1.ConditionTrue, Reason: status.ConditionReady}}
}

// SetConditions implements status.Object.
func (*NodeGroup) SetConditions([]status.Condition) {}

// StatusConditions implements status.Object.
func (g *NodeGroup) StatusConditions(options ...status.ForOption) status.ConditionSet {
	return status.NewReadyConditions().For(g, options...)
}

// defineKinds installs the definitions that go with this build of Karpenter, and returns when they are served.
func defineKinds(ctx context.Context, live client.Client) error {
	for _, text := range [][]byte{apis.NodePoolCRD, apis.NodeClaimCRD, nodeGroupCRD} {
		definition := &unstructured.Unstructured{}
		if err := yaml.Unmarshal(text, definition); err != nil {
			return err
		}
		if err := apply(ctx, live, definition); err != nil {
			return err
		}
	}
	return wait.PollUntilContextTimeout(ctx, time.Second, time.Minute, true, func(ctx context.Context) (bool, error) {
		for _, list := range []client.ObjectList{&v1.NodePoolList{}, &v1.NodeClaimList{}, &NodeGroupList{}} {
			if err := live.List(ctx, list, client.Limit(1)); meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
				return false, nil
			} else if err != nil {
				return false, err
			}
		}
		return true, nil
	})
}

// apply is a server-side one, as only that lets a role name what may be created.
func apply(ctx context.Context, live client.Client, o client.Object) error {
	text, err := json.Marshal(o)
	if err != nil {
		return err
	}
	return live.Patch(ctx, o, client.RawPatch(types.ApplyPatchType, text), client.FieldOwner(programName), client.ForceOwnership)
}
