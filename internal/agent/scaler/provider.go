package scaler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/keeper"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/engine/kubernetes"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// provider is Karpenter's way to the cloud. It answers from the keeper's last observation.
type provider struct {
	*keeper.Keeper
	live    client.Client
	flavors []cloud.Flavor
	// zones are Nova's, for the groups that name none.
	zones []string
	// naming is held from the list of the claims until a name is on one.
	naming sync.Mutex
	// chosen has the zone of each node that has been named and may have no server yet.
	chosen map[string]string
}

var _ cloudprovider.CloudProvider = (*provider)(nil)

func newProvider(ctx context.Context, k *keeper.Keeper, live client.Client) (*provider, error) {
	flavors, err := k.Cloud.Flavors(ctx)
	zones, unlisted := k.Cloud.Zones(ctx)
	return &provider{
		Keeper: k, live: live, flavors: flavors, chosen: map[string]string{}, zones: lo.Map(zones, func(z cloud.Named, _ int) string { return z.Name }),
	}, errors.Join(err, unlisted)
}

func providerID(server cloud.Server) string { return "openstack:///" + server.ID }

// Create implements cloudprovider.CloudProvider. It does not wait for the server, as Karpenter decides nothing meanwhile.
func (p *provider) Create(ctx context.Context, claim *v1.NodeClaim) (*v1.NodeClaim, error) {
	node, err := p.nodeFor(ctx, claim)
	var server cloud.Server
	if err == nil {
		node, server, err = p.Launch(ctx, node)
	}
	if errors.Is(err, keeper.ErrShortage) {
		return nil, cloudprovider.NewInsufficientCapacityError(err)
	} else if err != nil {
		return nil, err
	}
	return p.describe(node, server), nil
}

// nodeFor writes the node's name on the claim before anything is made, so that a second try makes no second node.
func (p *provider) nodeFor(ctx context.Context, claim *v1.NodeClaim) (node spec.Node, err error) {
	p.naming.Lock()
	defer p.naming.Unlock()
	claims, err := p.claims(ctx)
	if err != nil {
		return node, err
	}
	c, group := p.Cluster(), claim.Labels[kubernetes.ClassLabel]
	claims = lo.Filter(claims, func(other v1.NodeClaim, _ int) bool { return other.Labels[kubernetes.ClassLabel] == group })
	own, found := lo.Find(claims, func(other v1.NodeClaim) bool { return other.Name == claim.Name })
	if !found {
		return node, fmt.Errorf("the NodeClaim %s is gone", claim.Name)
	}
	node, named := c.Spec.Settings.NodeNamed(nodeOf(own))
	switch {
	case named && c.HasServer(node):
		return node, nil
	case own.Annotations[adoptedAnnotation] != "":
		return node, fmt.Errorf("%w: the server of %s is gone", keeper.ErrShortage, node.Name)
	case !named:
		if node, err = p.Next(group, lo.Compact(lo.Map(claims, func(other v1.NodeClaim, _ int) string { return nodeOf(other) }))); err != nil {
			return node, err
		}
		before := own.DeepCopy()
		metav1.SetMetaDataAnnotation(&own.ObjectMeta, kubernetes.ClaimedAnnotation, node.Name)
		if err := p.live.Patch(ctx, &own, client.MergeFrom(before)); err != nil {
			return node, err
		}
	}
	return p.place(c, node, claim, claims)
}

// place chooses the smallest flavor that will do, and among its zones the one with the fewest of the group's nodes.
func (p *provider) place(c *model.Cluster, node spec.Node, claim *v1.NodeClaim, claims []v1.NodeClaim) (spec.Node, error) {
	zoneOf := lo.PickByKeys(p.chosen, lo.Map(claims, func(other v1.NodeClaim, _ int) string { return nodeOf(other) }))
	for _, other := range c.Present().InGroup(node.Group).Where(c.HasServer) {
		zoneOf[other.Name] = other.Zone
	}
	crowd := lo.CountValues(lo.Values(zoneOf))
	type choice struct {
		flavor, zone string
		price        float64
	}
	var choices []choice
	needs := scheduling.NewNodeSelectorRequirementsWithMinValues(claim.Spec.Requirements...)
	for flavor, t := range p.instanceTypes(node.Group) {
		if needs.IsCompatible(t.Requirements, scheduling.AllowUndefinedWellKnownLabels) && resources.Fits(claim.Spec.Resources.Requests, t.Allocatable()) {
			for _, offering := range t.Offerings.Available().Compatible(needs) {
				choices = append(choices, choice{flavor, offering.Zone(), offering.Price})
			}
		}
	}
	if len(choices) == 0 {
		return node, fmt.Errorf("%w: each flavor and zone that would do has just failed", keeper.ErrShortage)
	}
	own := c.Spec.Settings.Group(node.Group)
	best := slices.MinFunc(choices, func(a, b choice) int {
		return cmp.Or(cmp.Compare(a.price, b.price), slices.Index(own.Flavors(), a.flavor)-slices.Index(own.Flavors(), b.flavor), crowd[a.zone]-crowd[b.zone], cmp.Compare(a.zone, b.zone))
	})
	// Where any zone will do, Nova knows best.
	if len(own.Zones) == 0 && lo.CountBy(choices, func(other choice) bool { return other.flavor == best.flavor }) == len(p.zones) {
		best.zone = ""
	}
	p.chosen[node.Name] = best.zone
	return c.Spec.Settings.Placed(node, best.flavor, best.zone), nil
}

// describe returns what Karpenter is to know of a node before it has registered.
func (p *provider) describe(node spec.Node, server cloud.Server) *v1.NodeClaim {
	claim := &v1.NodeClaim{Status: v1.NodeClaimStatus{ProviderID: providerID(server), ImageID: p.State.Applied.Images[node.Image]}}
	claim.Labels = map[string]string{}
	if t := p.instanceTypes(node.Group)[node.Flavor]; t != nil {
		claim.Status.Capacity, claim.Status.Allocatable = t.Capacity, t.Allocatable()
		for key, requirement := range t.Requirements {
			if requirement.Len() == 1 {
				claim.Labels[key] = requirement.Any()
			}
		}
	}
	if node.Zone != "" {
		claim.Labels[corev1.LabelTopologyZone] = node.Zone
	}
	claim.Labels = lo.PickBy(claim.Labels, func(_, value string) bool { return len(validation.IsValidLabelValue(value)) == 0 })
	return claim
}

// Delete implements cloudprovider.CloudProvider.
func (p *provider) Delete(ctx context.Context, claim *v1.NodeClaim) error {
	if err := p.Remove(ctx, path.Base(claim.Status.ProviderID)); err != nil {
		return err
	}
	return cloudprovider.NewNodeClaimNotFoundError(errors.New("its server is gone"))
}

// Get implements cloudprovider.CloudProvider.
func (p *provider) Get(ctx context.Context, id string) (*v1.NodeClaim, error) {
	all, _ := p.List(ctx) // it cannot fail
	if claim, found := lo.Find(all, func(claim *v1.NodeClaim) bool { return claim.Status.ProviderID == id }); found {
		return claim, nil
	}
	return nil, cloudprovider.NewNodeClaimNotFoundError(fmt.Errorf("no worker has the server %s", id))
}

// List implements cloudprovider.CloudProvider.
func (p *provider) List(context.Context) ([]*v1.NodeClaim, error) {
	c := p.Cluster()
	return lo.Map(c.Present().Workers().Where(c.HasServer), func(node spec.Node, _ int) *v1.NodeClaim { return p.describe(node, c.Server(node)) }), nil
}

// IsDrifted implements cloudprovider.CloudProvider. An apply replaces what is out of date.
func (*provider) IsDrifted(context.Context, *v1.NodeClaim) (cloudprovider.DriftReason, error) {
	return "", nil
}

// RepairPolicies implements cloudprovider.CloudProvider. The keeper heals, also the nodes that are not Karpenter's.
func (*provider) RepairPolicies() []cloudprovider.RepairPolicy { return nil }

// Name implements cloudprovider.CloudProvider.
func (*provider) Name() string { return "bay" }

// GetSupportedNodeClasses implements cloudprovider.CloudProvider.
func (*provider) GetSupportedNodeClasses() []status.Object { return []status.Object{&NodeGroup{}} }
