package service

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// warnIfShutOut is for a service that has just become public. It comes after the apply, which may have made the groups and found out the provider.
func (m Manager) warnIfShutOut(ctx context.Context, record *Record) {
	site := record.Applied.Site
	if m.Warn == nil || !site.OVN {
		return
	}
	ports, portsErr := m.Cloud.ListPorts(ctx, site.NetworkID)
	groups, groupsErr := cloud.List[cloud.SecurityGroup](ctx, m.Cloud, cloud.SecurityGroups)
	if portsErr != nil || groupsErr != nil {
		return // the service is finished, and this is only advice
	}
	byID := lo.KeyBy(groups, func(g cloud.SecurityGroup) string { return g.ID })
	byAddress := map[cloud.FixedIP]cloud.Port{}
	for _, port := range ports {
		for _, ip := range port.FixedIPs {
			byAddress[ip] = port
		}
	}
	for _, route := range record.Applied.Balancer.Routes {
		for _, member := range route.Pool.Members {
			subnetID, cidr := site.SubnetID, site.CIDR
			if member.Address.Is6() && site.IPv6.ID != "" {
				subnetID, cidr = site.IPv6.ID, site.IPv6.CIDR
			}
			port, found := byAddress[cloud.FixedIP{SubnetID: subnetID, Address: member.Address}]
			if !found || port.Unfiltered() || slices.ContainsFunc(port.SecurityGroups, func(id string) bool {
				group, seen := byID[id]
				return !seen || admitsOutsiders(group, cidr, route.Listener.Protocol, int(member.Port))
			}) {
				continue
			}
			m.Warn("Service "+record.Owner.Name+" is closed to outside clients", fmt.Sprintf("OVN keeps each client's address, and the security groups of endpoint %s "+
				"admit none from outside %s. Add a rule for the clients; for a bay_cluster, name them in its label %s.", member.Target(), cidr, spec.NodePortSources))
			return
		}
	}
}

func admitsOutsiders(group cloud.SecurityGroup, subnet netip.Prefix, protocol string, port int) bool {
	return slices.ContainsFunc(group.Rules, func(rule cloud.Rule) bool {
		r := rule.Canonical()
		remote, _ := netip.ParsePrefix(cmp.Or(r.RemoteRange, spec.Anywhere)) // Neutron has validated it
		inside := r.RemoteGroup != "" || (remote.Bits() >= subnet.Bits() && subnet.Overlaps(remote))
		return r.Direction == "ingress" && r.EtherType == familyOf(subnet.Addr()) && !inside && (r.Protocol == "" || strings.EqualFold(r.Protocol, protocol)) &&
			(r.FirstPort == 0 || (r.FirstPort <= port && port <= r.LastPort))
	})
}
