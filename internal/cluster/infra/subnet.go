package infra

import (
	"context"
	"fmt"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
)

const subnet reconcile.Kind = "subnet"

// subnetAmounts has the fewest ports that DHCP takes.
var subnetAmounts = cloud.Amounts{cloud.SubnetQuota: 1, cloud.PortQuota: 1}

var subnets = kind[cloud.Subnet]{
	noun: subnet, in: cloud.Subnets, onNetwork: true,
	of:     func(o *model.Observed) *model.Set[cloud.Subnet] { return &o.Subnets },
	absent: makesNoNetwork,
	plan:   planSubnet,
	holds:  func(*model.Cluster, cloud.Subnet) cloud.Amounts { return subnetAmounts },
	tagged: every[cloud.Subnet], deleteAfter: afterVacating,
}

func nodesSubnet(p *task.Plan) reconcile.Key { return subnet.Named(p.Spec.Settings.Name) }

func planSubnet(p *task.Plan, _ model.Roster) {
	s, cidr := p.Spec.Settings, p.Spec.SubnetCIDR()
	switch have := p.Observed.Subnets.Get(model.RoleSubnet); {
	case s.ExistingNetwork():
	case have.ID == "":
		p.Quota.Take(subnetAmounts)
		p.Add(subnet.Create(s.Name).Because(cidr.String()), task.After{network.Named(s.Name)}, func(ctx context.Context, e *task.Env) error {
			return e.Observed.Subnets.Keep(e.Cloud.CreateSubnet(ctx, cloud.Subnet{
				Object:    cloud.Object{Name: s.Name, OwnerTag: e.TagFor(model.RoleSubnet)},
				NetworkID: e.NetworkID(), CIDR: cidr, DNSServers: s.DNSServers,
			}))
		})
	case !slices.Equal(have.DNSServers, s.DNSServers):
		change := subnet.Update(s.Name).To(fmt.Sprint(s.DNSServers)).As("set the DNS servers of subnet {name} to {value}")
		p.Add(change, nil, func(ctx context.Context, e *task.Env) error {
			return e.Observed.Subnets.Keep(e.Cloud.SetDNSServers(ctx, have, s.DNSServers))
		})
	}
	planIPv6Subnet(p)
}
