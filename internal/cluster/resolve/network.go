package resolve

import (
	"context"
	"net/netip"
	"strings"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/preflight"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func (r *resolver) networks(ctx context.Context) {
	s := r.want.Settings
	if s.ExistingNetwork() && r.Known(spec.ExistingNetworkPaths...) {
		r.existingSubnet(ctx)
	}
	if s.ExternalNetwork != "" || r.Known(spec.ExternalPaths...) {
		r.externalNetwork(ctx)
	}
	wasFloating := r.was.Settings.NodeFloatingIPs || r.was.Settings.PublicAPI
	if r.want.ExistingSubnet.ID != "" && (s.NodeFloatingIPs || s.PublicAPI) && !wasFloating && r.Known(spec.ExternalPaths...) && r.want.ExternalNetworkID != "" {
		r.checkRoute(ctx, r.want.ExistingSubnet, r.subnetPath())
	}
	for _, group := range s.Groups {
		if group.Subnet != "" {
			r.groupSubnet(ctx, group)
		}
	}
}

func (r *resolver) groupSubnet(ctx context.Context, group spec.Group) {
	at, s := spec.Path{"node_groups", group.Name, "subnet"}, r.want.Settings
	own, settled := lo.Assign(r.was.GroupSubnets, r.want.GroupSubnets)[group.Subnet]
	if !settled {
		subnet, err := r.cloud.FindSubnet(ctx, "", group.Subnet)
		if !r.found(at, err) {
			return
		}
		own = model.ExistingSubnet{NetworkID: subnet.NetworkID, ID: subnet.ID, CIDR: subnet.CIDR}
		if site, err := r.site.On(ctx, subnet); r.found(at, err) {
			problems, err := preflight.Check(ctx, site, r.needsOfSubnet(at, s.NodeFloatingIPs)...)
			r.Problems = append(r.Problems, problems...)
			r.found(at, err)
		}
		r.checkNeighbour(ctx, own, r.want.ExistingSubnet, at)
	}
	if s.NodeFloatingIPs && (!settled || !r.was.Settings.NodeFloatingIPs) && r.want.ExternalNetworkID != "" {
		r.checkRoute(ctx, own, at)
	}
	r.want.GroupSubnets = lo.Assign(r.want.GroupSubnets, map[string]model.ExistingSubnet{group.Subnet: own})
	if r.Known(spec.LabelPaths...) {
		r.Problems = append(r.Problems, r.config.CheckGroupSubnet(s, own.CIDR, r.want.NodesOn(own), at)...)
	}
}

// checkNeighbour makes sure, where it can tell, that a group's subnet leads to the cluster's.
func (r *resolver) checkNeighbour(ctx context.Context, own, main model.ExistingSubnet, at spec.Path) {
	if main.ID == "" || own.ID == "" || own.ID == main.ID {
		return
	}
	if own.CIDR.Overlaps(main.CIDR) {
		r.Errorf(at, "Address ranges overlap", "The group's subnet %s overlaps the cluster's, %s. Name another.", own.CIDR, main.CIDR)
	} else if around, err := r.cloud.Around(ctx, own.NetworkID, own.ID); r.found(at, err) && around.Known && !around.Reaches(main.CIDR.Addr()) {
		r.Errorf(at, "Subnet out of reach", "No router joins subnet %s to the cluster's, %s. Attach both to one. If this apply does that, take the subnet from the router interface's subnet_id.", own.ID, main.ID)
	}
}

func (r *resolver) subnetPath() spec.Path {
	name := "fixed_subnet"
	if r.want.Settings.FixedSubnet == "" {
		name = "fixed_network"
	}
	return r.config.ArgumentPath(name, r.config.FixedNetwork != "" || r.config.FixedSubnet != "")
}

func (r *resolver) existingSubnet(ctx context.Context) {
	s, at := r.want.Settings, r.subnetPath()
	r.want.ExistingSubnet = r.was.ExistingSubnet
	if s.FixedNetwork != r.was.Settings.FixedNetwork || s.FixedSubnet != r.was.Settings.FixedSubnet {
		subnet, ok := r.findSubnet(ctx, at)
		if !ok {
			return
		}
		r.want.ExistingSubnet = model.ExistingSubnet{NetworkID: subnet.NetworkID, ID: subnet.ID, CIDR: subnet.CIDR}
		var err error
		if r.site, err = r.site.On(ctx, subnet); r.found(at, err) {
			r.subnetFeatures(ctx, at)
		}
	}
	if r.Known(spec.LabelPaths...) {
		r.Problems = append(r.Problems, r.config.CheckExistingSubnet(s, r.want.ExistingSubnet.CIDR, at)...)
	}
}

func (r *resolver) findSubnet(ctx context.Context, at spec.Path) (cloud.Subnet, bool) {
	s := r.want.Settings
	var network cloud.Network
	var err error
	if s.FixedNetwork != "" {
		if network, err = r.cloud.FindNetwork(ctx, s.FixedNetwork); !r.found(at[:len(at)-1].At("fixed_network"), err) {
			return cloud.Subnet{}, false
		}
	}
	if s.FixedSubnet != "" {
		subnet, err := r.cloud.FindSubnet(ctx, network.ID, s.FixedSubnet)
		return subnet, r.found(at, err)
	}
	subnets, err := r.cloud.SubnetsOf(ctx, network.ID)
	if !r.found(at, err) {
		return cloud.Subnet{}, false
	}
	if len(subnets) != 1 {
		r.Errorf(at, "Cannot choose a subnet", "Network %s has %s. Give it one, or name the one to use in fixed_subnet.", s.FixedNetwork, phrase.Count(len(subnets), "IPv4 subnet"))
		return cloud.Subnet{}, false
	}
	return subnets[0], true
}

func (r *resolver) externalNetwork(ctx context.Context) {
	s, was, at := r.want.Settings, r.was.Settings, spec.ExternalPaths[0]
	floating := s.NodeFloatingIPs || s.PublicAPI
	r.want.ExternalNetworkID = r.was.ExternalNetworkID
	settled := was.Name != "" && (r.was.ExternalNetworkID != "" || !floating)
	if settled && (s.ExternalNetwork == was.ExternalNetwork || s.ExternalNetwork == "") && s.APIFloatingIP == was.APIFloatingIP {
		return
	}
	if s.ExternalNetwork == "" && s.ExistingNetwork() && !floating {
		return // the existing network's own router is the way out
	}

	networks, err := r.cloud.ExternalNetworks(ctx)
	if !r.found(at, err) {
		return
	}
	switch {
	case s.ExternalNetwork != "":
		network, err := cloud.Pick("external network", s.ExternalNetwork, networks)
		r.want.ExternalNetworkID = network.ID
		r.found(at, err)
	case len(networks) == 1:
		r.want.ExternalNetworkID = networks[0].ID
	case len(networks) > 1:
		names := lo.Map(networks, func(network cloud.Named, _ int) string { return network.Name })
		r.Errorf(at, "Cannot choose an external network", "The cloud has several: %s. Name one in the template's external_network_id.", strings.Join(model.SortedSet(names), ", "))
	case floating:
		r.check(ctx, preflight.Need{Feature: preflight.ExternalNetwork, At: at, Otherwise: "Or set floating_ip_enabled = false."})
	case r.downloads():
		r.check(ctx, preflight.Need{Feature: preflight.ExternalNetwork, At: at, Soft: true, Otherwise: useMirrors})
	}
	if s.APIFloatingIP != "" && r.ok() {
		r.checkFloatingIP(ctx)
	}
}

func (r *resolver) checkFloatingIP(ctx context.Context) {
	at := spec.Path{"api_floating_ip"}
	address, _ := netip.ParseAddr(r.want.Settings.APIFloatingIP) // validation has refused a bad one
	if ip, err := r.cloud.FindExistingIP(ctx, address, cloud.Owner{}); r.found(at, err) && ip.NetworkID != r.want.ExternalNetworkID {
		r.Errorf(at, "Floating IP from another network", "%s is on network %s. Set the template's external_network_id to that.", address, ip.NetworkID)
	}
}

// checkRoute makes sure that floating IPs can work on an existing subnet.
func (r *resolver) checkRoute(ctx context.Context, subnet model.ExistingSubnet, at spec.Path) {
	if routed, err := r.cloud.MayRoute(ctx, subnet.NetworkID, subnet.ID, r.want.ExternalNetworkID); !r.found(at, err) || routed {
		return
	}
	r.Errorf(at, "No router to the external network",
		"No router joins subnet %s to external network %s, so floating IPs cannot work there. Attach the subnet to a router with its gateway on that network, "+
			"or set floating_ip_enabled = false. If this apply attaches it, take fixed_subnet from the router interface's subnet_id.", subnet.ID, r.want.ExternalNetworkID)
}
