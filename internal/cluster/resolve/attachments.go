package resolve

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"strconv"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/netdriver"
	"terraform.local/local/terraform-provider-bay/internal/preflight"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// attachments finds the groups' further networks, and their security groups.
func (r *resolver) attachments(ctx context.Context) {
	for _, group := range r.want.Settings.Groups {
		taken := r.ownRanges()
		for i, a := range group.Networks {
			at := spec.Path{"node_groups", group.Name, "networks", strconv.Itoa(i)}
			if !r.Known(at) {
				continue
			}
			place, settled := lo.Assign(r.was.Attachments, r.want.Attachments)[a.Place()]
			if !settled {
				place = r.attachment(ctx, a, at)
			}
			r.want.Attachments = lo.Assign(r.want.Attachments, map[string]model.Attachment{a.Place(): place})
			taken = r.checkAttachment(at, a, place, taken)
			for _, name := range a.SecurityGroups {
				r.resolve(at.At("security_groups"), name, r.was.SecurityGroups, r.want.SecurityGroups, func() (string, error) {
					found, err := r.cloud.FindSecurityGroup(ctx, name)
					return found.ID, err
				})
			}
		}
	}
}

func (r *resolver) attachment(ctx context.Context, a spec.Attachment, at spec.Path) model.Attachment {
	var subnet cloud.Subnet
	var err error
	if a.Subnet != "" {
		if subnet, err = r.cloud.FindAnySubnet(ctx, a.Subnet); !r.found(at.At("subnet"), err) {
			return model.Attachment{}
		}
	}
	network, err := r.cloud.FindNetwork(ctx, cmp.Or(a.Network, subnet.NetworkID))
	if !r.found(at.At("network"), err) {
		return model.Attachment{}
	}
	if subnet.ID != "" && subnet.NetworkID != network.ID {
		r.Errorf(at, "Subnet of another network", "Subnet %s is not on network %s. Remove one of the two.", a.Subnet, a.Network)
	}
	all, err := r.cloud.AllSubnetsOf(ctx, network.ID)
	r.found(at, err)
	cidrs := lo.FilterMap(all, func(other cloud.Subnet, _ int) (netip.Prefix, bool) {
		return other.CIDR, subnet.ID == "" || other.ID == subnet.ID
	})
	return model.Attachment{NetworkID: network.ID, SubnetID: subnet.ID, Unfiltered: network.Unfiltered(), Lent: network.ProjectID != r.cloud.ProjectID, CIDRs: cidrs}
}

// ownRanges are those that a node must reach by its first port.
func (r *resolver) ownRanges() []spec.Range {
	s := r.want.Settings
	all := s.Ranges()
	if s.DualStack() {
		all = append(all, s.IPv6Ranges(s.Labels.CIDR(spec.IPv6SubnetRange))...)
	}
	for _, own := range append(slices.Collect(maps.Values(r.want.GroupSubnets)), r.want.ExistingSubnet) {
		all = append(all, spec.Range{Of: "node subnet", CIDR: own.CIDR}, spec.Range{Of: "node subnet", CIDR: own.IPv6.CIDR})
	}
	return all
}

// checkAttachment returns the ranges that are taken with it.
func (r *resolver) checkAttachment(at spec.Path, a spec.Attachment, place model.Attachment, taken []spec.Range) []spec.Range {
	switch {
	case place.Unfiltered && a.PortSecurity == nil:
		r.Errorf(at, "No port security", "The network has port security off, so anyone on it could reach every program of the node. Set port_security_enabled, to false if that is meant.")
	case place.Lent && place.Overridden(a):
		r.Errorf(at, "Not the network's owner", "Only its owner may give a port other port security than the network's. Set port_security_enabled = %t.", !place.Unfiltered)
	}
	for _, cidr := range place.CIDRs {
		if clash, found := lo.Find(taken, func(own spec.Range) bool { return own.CIDR.Overlaps(cidr) }); found {
			r.Errorf(at, "Address ranges overlap", "The subnet %s overlaps the cluster's %s, %s, so a node could not tell the two apart. Name another.", cidr, clash.Of, clash.CIDR)
		}
		taken = append(taken, spec.Range{Of: "further network", CIDR: cidr})
	}
	return taken
}

// binding settles a new cluster anew if its cloud lacks the trunks that are its default, and checks for those that are asked for.
func (r *resolver) binding(ctx context.Context, isNew bool) {
	if !r.want.Settings.HasTrunks() || r.was.Settings.HasTrunks() || !r.Known(spec.LabelPaths...) {
		return
	}
	if finding, err := preflight.Trunks.Find(ctx, r.site); r.found(nil, err) && isNew && !finding.Available {
		defaults := spec.NewDefaults(r.want.Settings.Labels[spec.KubeTag])
		defaults[netdriver.NeutronBinding] = netdriver.InterfaceBinding
		r.want.Settings = r.config.Settle(defaults)
	}
	if r.want.Settings.HasTrunks() || r.want.Settings.BareMetal {
		r.check(ctx, preflight.Need{Feature: preflight.Trunks, At: r.config.LabelPath(netdriver.NeutronBinding), Otherwise: "Or remove the label " + netdriver.NeutronBinding + ", and use virtual machines."})
	}
}
