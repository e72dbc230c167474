package scaler

import (
	"context"
	"fmt"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/engine/kubernetes"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func (p *provider) applyPools(ctx context.Context) error {
	s := p.State.Applied.Settings
	for _, group := range s.Autoscaled() {
		pool := poolOf(s, group)
		if err := apply(ctx, p.live, &NodeGroup{classType, *pool.ObjectMeta.DeepCopy()}); err != nil {
			return fmt.Errorf("applying the NodeGroup %s: %w", group.Name, err)
		}
		if err := apply(ctx, p.live, pool); err != nil {
			return fmt.Errorf("applying the NodePool %s: %w", group.Name, err)
		}
	}
	return nil
}

// poolOf leaves Karpenter the nodes beyond the group's minimum. It replaces none for its age or its settings: an apply does that.
func poolOf(s spec.Settings, group spec.Group) *v1.NodePool {
	return &v1.NodePool{
		TypeMeta: poolType, ObjectMeta: metav1.ObjectMeta{Name: group.Name, Labels: map[string]string{kubernetes.ClassLabel: group.Name}},
		Spec: v1.NodePoolSpec{
			Limits: v1.Limits{resources.Node: *resource.NewQuantity(int64(group.Most()-group.Least()), resource.DecimalSI)},
			Disruption: v1.Disruption{
				ConsolidationPolicy: v1.ConsolidationPolicyWhenEmptyOrUnderutilized,
				ConsolidateAfter:    v1.NillableDuration{Duration: new(s.Labels.Duration(addon.ScaleDownDelayLabel).Round(time.Second))},
				Budgets:             []v1.Budget{{Nodes: "10%"}, {Nodes: "0", Reasons: []v1.DisruptionReason{v1.DisruptionReasonDrifted}}},
			},
			Template: v1.NodeClaimTemplate{
				ObjectMeta: v1.ObjectMeta{Labels: lo.Assign(kubernetes.GroupLabels(group.Name), group.NodeLabels)},
				Spec: v1.NodeClaimTemplateSpec{
					NodeClassRef: &v1.NodeClassReference{Group: classVersion.Group, Kind: classType.Kind, Name: group.Name},
					Requirements: []v1.NodeSelectorRequirementWithMinValues{oneOf(v1.CapacityTypeLabelKey, v1.CapacityTypeOnDemand)},
					Taints: lo.Map(group.NodeTaints, func(t spec.Taint, _ int) corev1.Taint {
						return corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)}
					}),
				},
			},
		},
	}
}

func oneOf(key string, values ...string) v1.NodeSelectorRequirementWithMinValues {
	return v1.NodeSelectorRequirementWithMinValues{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}
}
