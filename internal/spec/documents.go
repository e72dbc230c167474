package spec

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

// The labels that hold parts of Kubernetes' own configuration.
const (
	KubeletConfig       = "kubelet_config"
	KubeadmPatches      = "kubeadm_patches"
	ControlPlaneVolumes = "control_plane_volumes"
)

var documentLabels = label.Table{
	{
		Name: KubeletConfig, Type: label.YAML, Check: checkKubeletConfig, Effect: label.NewNodes, PerGroup: true,
		Help: "Fields of a [`KubeletConfiguration`](profile.md#your-own-settings), merged over the provider's.",
	},
	{
		Name: KubeadmPatches, Type: label.YAML, Check: checkPatches, Effect: label.NewMasters,
		Help: "A list of [kubeadm's patches](profile.md#your-own-settings) for the control plane and CoreDNS, each with `target`, `patch` and optionally `type`.",
	},
	{
		Name: ControlPlaneVolumes, Type: label.YAML, Check: checkControlPlaneVolumes, Effect: label.NewMasters,
		Help: "kubeadm's `extraVolumes` for each of `apiServer`, `controllerManager` and `scheduler`.",
	},
}

func checkKind(given metav1.TypeMeta, apiVersion, kind string) error {
	if cmp.Or(given.APIVersion, apiVersion) != apiVersion || cmp.Or(given.Kind, kind) != kind {
		return fmt.Errorf("this is not a %s of %s; correct apiVersion and kind, or leave them out", kind, apiVersion)
	}
	return nil
}

func checkAuditPolicy(text string) error {
	var policy auditv1.Policy
	if err := cmp.Or(label.DecodeStrictly(text, &policy), checkKind(policy.TypeMeta, auditv1.SchemeGroupVersion.String(), "Policy")); err != nil {
		return err
	}
	if len(policy.Rules) == 0 {
		return errors.New("the policy has no rules, and the API server would not start; to log nothing, write rules: [{level: None}]")
	}
	stages := policy.OmitStages
	for i, rule := range policy.Rules {
		if err := label.OneOf("None", "Metadata", "Request", "RequestResponse")(string(rule.Level)); err != nil {
			return fmt.Errorf("rules[%d].level: %w", i, err)
		}
		stages = append(stages, rule.OmitStages...)
	}
	for _, stage := range stages {
		if err := label.OneOf("RequestReceived", "ResponseStarted", "ResponseComplete", "Panic")(string(stage)); err != nil {
			return fmt.Errorf("omitStages: %w", err)
		}
	}
	return nil
}

// kubeletOwnFields is kubeletOwnFlags for the configuration.
var kubeletOwnFields = map[string]string{
	"cgroupDriver":  kubeletOwnFlags["cgroup-driver"],
	"clusterDomain": kubeletOwnFlags["cluster-domain"],
	"providerID":    "remove it: each node has its own",
	"staticPodPath": "remove it: kubeadm writes the control plane's pods there",
}

func checkKubeletConfig(text string) error {
	var config kubeletv1beta1.KubeletConfiguration
	var fields map[string]any
	err := cmp.Or(label.DecodeStrictly(text, &config), label.DecodeStrictly(text, &fields))
	if err := cmp.Or(err, checkKind(config.TypeMeta, kubeletv1beta1.SchemeGroupVersion.String(), "KubeletConfiguration")); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if remedy, own := kubeletOwnFields[name]; own {
			return fmt.Errorf("the provider depends on the value of %s; %s", name, remedy)
		}
	}
	return nil
}

// Patch is one of kubeadm's.
type Patch struct {
	Target string          `json:"target"`
	Type   string          `json:"type"`
	Patch  json.RawMessage `json:"patch"`
}

// Patches returns the user's, in order.
func (s Settings) Patches() []Patch {
	patches, _ := parsePatches(s.Labels[KubeadmPatches]) // validation has refused a bad one
	return patches
}

func checkPatches(text string) error {
	_, err := parsePatches(text)
	return err
}

func parsePatches(text string) (patches []Patch, err error) {
	if err := label.DecodeStrictly(cmp.Or(text, "[]"), &patches); err != nil {
		return nil, err
	}
	for i := range patches {
		patches[i].Type = cmp.Or(patches[i].Type, "strategic")
		if err := patches[i].check(); err != nil {
			return nil, fmt.Errorf("patch %d: %w", i+1, err)
		}
	}
	return patches, nil
}

func (p Patch) check() error {
	const coreDNS = "corednsdeployment"
	var shape any = &corev1.Pod{}
	switch {
	case p.Target == "kubeletconfiguration":
		return errors.New("the kubelet's is the label " + KubeletConfig + "; move it there")
	case p.Patch == nil:
		return errors.New("it has no key patch; put the patch there")
	case p.Type == "json":
		shape = &[]struct {
			Op    string `json:"op"`
			Path  string `json:"path"`
			From  string `json:"from"`
			Value any    `json:"value"`
		}{}
	case p.Target == coreDNS:
		shape = &appsv1.Deployment{}
	}
	return cmp.Or(
		label.OneOf("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", coreDNS)(p.Target),
		label.OneOf("strategic", "merge", "json")(p.Type),
		label.DecodeStrictly(string(p.Patch), shape),
	)
}

// HostMount is an item of kubeadm's extraVolumes.
type HostMount struct {
	Name      string `json:"name"`
	HostPath  string `json:"hostPath"`
	MountPath string `json:"mountPath"`
	ReadOnly  bool   `json:"readOnly,omitempty"`
	PathType  string `json:"pathType,omitempty"`
}

// HostMounts has those of each program of the control plane.
type HostMounts struct {
	APIServer         []HostMount `json:"apiServer"`
	ControllerManager []HostMount `json:"controllerManager"`
	Scheduler         []HostMount `json:"scheduler"`
}

// HostMounts returns the user's.
func (s Settings) HostMounts() (mounts HostMounts) {
	_ = json.Unmarshal([]byte(s.Labels[ControlPlaneVolumes]), &mounts) // validation has refused a bad one
	return mounts
}

func checkControlPlaneVolumes(text string) error {
	var mounts HostMounts
	if err := label.DecodeStrictly(text, &mounts); err != nil {
		return err
	}
	for _, m := range slices.Concat(mounts.APIServer, mounts.ControllerManager, mounts.Scheduler) {
		if len(validation.IsDNS1123Label(m.Name)) > 0 || !path.IsAbs(m.HostPath) || !path.IsAbs(m.MountPath) {
			return fmt.Errorf("volume %q needs a lower-case name such as my-files, and an absolute hostPath and mountPath; add or correct them", m.Name)
		}
		if err := label.OneOf("Directory", "DirectoryOrCreate", "File", "FileOrCreate", "Socket", "CharDevice", "BlockDevice")(cmp.Or(m.PathType, "File")); err != nil {
			return fmt.Errorf("the pathType of volume %s: %w", m.Name, err)
		}
	}
	return nil
}
