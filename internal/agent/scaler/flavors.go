package scaler

import (
	"cmp"
	"context"
	"runtime"
	"strconv"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/keeper"
	"terraform.local/local/terraform-provider-bay/internal/engine/kubernetes"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	// usableMemory is the share of a flavor's that a kernel leaves.
	usableMemory = 0.925
	// coresPerGiB weighs memory against cores, as OpenStack tells no prices.
	coresPerGiB = 0.25
)

// GetInstanceTypes implements cloudprovider.CloudProvider.
func (p *provider) GetInstanceTypes(_ context.Context, pool *v1.NodePool) ([]*cloudprovider.InstanceType, error) {
	return lo.Values(p.instanceTypes(pool.Name)), nil
}

// instanceTypes has one for each of a group's flavors that the cloud still has, as the user names them.
func (p *provider) instanceTypes(name string) map[string]*cloudprovider.InstanceType {
	want, types := p.State.Applied, map[string]*cloudprovider.InstanceType{}
	group := want.Settings.Group(name)
	for _, reference := range group.Flavors() {
		flavor, err := cloud.Pick("flavor", want.Flavors[reference], p.flavors)
		if err != nil {
			flavor, err = cloud.Pick("flavor", reference, p.flavors) // the successor of one that was retired
		}
		if err == nil && group.Autoscaling != nil {
			types[reference] = p.instanceType(group, reference, flavor)
		}
	}
	return types
}

func (p *provider) instanceType(group spec.Group, reference string, flavor cloud.Flavor) *cloudprovider.InstanceType {
	s := p.State.Applied.Settings
	in := func(key string, values ...string) *scheduling.Requirement {
		return scheduling.NewRequirement(key, corev1.NodeSelectorOpIn, values...)
	}
	name := lo.Ternary(len(validation.IsValidLabelValue(flavor.Name)) == 0, flavor.Name, flavor.ID)
	zones := lo.Ternary(len(group.Zones) > 0, lo.Uniq(group.Zones), p.zones)
	onDemand := in(v1.CapacityTypeLabelKey, v1.CapacityTypeOnDemand)
	memory := int(float64(flavor.MemoryMiB) * usableMemory)
	disk := cmp.Or(s.LabelsOf(group.Name).Number(spec.BootVolumeSize), flavor.DiskGiB)
	t := &cloudprovider.InstanceType{
		Name: name,
		Requirements: scheduling.NewRequirements(
			in(corev1.LabelInstanceTypeStable, name), in(corev1.LabelOSStable, string(corev1.Linux)), onDemand,
			// No flavor says, so a group of another one must.
			in(corev1.LabelArchStable, cmp.Or(group.NodeLabels[corev1.LabelArchStable], runtime.GOARCH)),
			in(corev1.LabelTopologyRegion, cmp.Or(group.NodeLabels[corev1.LabelTopologyRegion], p.State.Region)), in(corev1.LabelTopologyZone, zones...),
		),
		Capacity: corev1.ResourceList{
			corev1.ResourceCPU: amount(flavor.VCPUs, ""), corev1.ResourceMemory: amount(memory, "Mi"), corev1.ResourceEphemeralStorage: amount(disk, "Gi"),
			// With this, one round of Karpenter's cannot ask for more nodes than the limit.
			corev1.ResourcePods: amount(kubernetes.MaxPods(s), ""), resources.Node: amount(1, ""),
		},
		// As in production.sh, and the kubelet's own thresholds.
		Overhead: &cloudprovider.InstanceTypeOverhead{
			SystemReserved:    corev1.ResourceList{corev1.ResourceMemory: amount(min(max(memory/10, 256), 4096), "Mi")},
			EvictionThreshold: corev1.ResourceList{corev1.ResourceMemory: amount(100, "Mi"), corev1.ResourceEphemeralStorage: amount(disk*1024/10, "Mi")},
		},
	}
	extended, _ := addon.ExtendedResources(s.LabelsOf(group.Name)[addon.ResourcesLabel]) // the plan has checked them
	t.Capacity = lo.Assign(extended, t.Capacity)
	for _, zone := range zones {
		t.Offerings = append(t.Offerings, &cloudprovider.Offering{
			Requirements: scheduling.NewRequirements(onDemand, in(corev1.LabelTopologyZone, zone)),
			Price:        float64(flavor.VCPUs) + coresPerGiB*float64(flavor.MemoryMiB)/1024,
			Available:    p.Available(keeper.Offer{Group: group.Name, Flavor: reference, Zone: zone}),
		})
	}
	return t
}

func amount(n int, unit string) resource.Quantity { return resource.MustParse(strconv.Itoa(n) + unit) }
