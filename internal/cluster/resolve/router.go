package resolve

import (
	"context"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// existingRouter finds where the subnets of pods and Services go, for a cluster that has no router of its own.
func (r *resolver) existingRouter(ctx context.Context) {
	s, nodes, at := r.want.Settings, r.want.ExistingSubnet, r.subnetPath()
	if !s.NativePods() || nodes.ID == "" || !r.Known(spec.LabelPaths...) {
		return
	}
	if r.was.ExistingRouter.ID != "" && nodes.ID == r.was.ExistingSubnet.ID && slices.Equal(s.PodAndServiceRanges(), r.was.Settings.PodAndServiceRanges()) {
		r.want.ExistingRouter = r.was.ExistingRouter
		return
	}
	network, err := r.cloud.FindNetwork(ctx, nodes.NetworkID)
	if !r.found(at, err) {
		return
	}
	around, err := r.cloud.Around(ctx, nodes.NetworkID, nodes.ID)
	if !r.found(at, err) {
		return
	}
	const summary, need = "No router for the pods' subnets", "The network driver attaches the subnets of pods and Services to the router of the nodes' subnet"
	switch {
	case !around.Known:
		r.Errorf(at, summary, "%s, and network %s or its router is another project's. Use a network and a router of this project's, or choose another driver.", need, network.Name)
	case around.Gateways[nodes.ID] == "":
		r.Errorf(at, summary, "%s, and no router is the gateway of %s. Attach it to one. If this apply does that, take fixed_subnet from the router interface's subnet_id.", need, nodes.CIDR)
	case s.DualStack() && nodes.IPv6.ID != "" && around.Gateways[nodes.IPv6.ID] != around.Gateways[nodes.ID]:
		r.Errorf(at, summary, "%s, and that is not the gateway of %s. Attach it there.", need, nodes.IPv6.CIDR)
	default:
		r.want.ExistingRouter = model.ExistingRouter{ID: around.Gateways[nodes.ID], MTU: network.MTU}
		taken, err := r.cloud.RangesOf(ctx, around)
		r.found(at, err)
		for _, clash := range r.want.Clashes(taken) {
			r.Errorf(r.config.LabelPath(clash.Label), "Address ranges overlap", "%s", clash.Message)
		}
	}
}
