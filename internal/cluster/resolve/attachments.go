package resolve

import (
	"cmp"
	"context"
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
			if place.Unfiltered && a.PortSecurity == nil && len(a.SecurityGroups) > 0 {
				r.Errorf(at, "Security groups without port security", "The network has port security off. Set port_security_enabled = true, or remove the groups.")
			}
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
	s := r.want.Settings
	taken := append(s.Ranges(), spec.Range{Of: "node subnet", CIDR: r.want.ExistingSubnet.CIDR})
	for _, other := range lo.Filter(all, func(other cloud.Subnet, _ int) bool { return subnet.ID == "" || other.ID == subnet.ID }) {
		if clash, found := lo.Find(taken, func(own spec.Range) bool { return own.CIDR.Overlaps(other.CIDR) }); found {
			r.Errorf(at, "Address ranges overlap", "The subnet %s overlaps the cluster's %s, %s, so a node could not tell the two apart. Name another.", other.CIDR, clash.Of, clash.CIDR)
		}
	}
	return model.Attachment{NetworkID: network.ID, SubnetID: subnet.ID, Unfiltered: network.Unfiltered()}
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
