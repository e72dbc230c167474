package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// preflight finds out before the first write what would otherwise fail halfway.
func (m Manager) preflight(ctx context.Context, record *Record, request Request) error {
	if request.Headless {
		return nil
	}
	for _, check := range []func(context.Context, *Record, Request) error{m.checkName, m.checkVIP, m.checkRoute, m.checkQuotas} {
		if err := check(ctx, record, request); err != nil {
			return err
		}
	}
	return nil
}

// checkQuotas goes ahead where it cannot tell. The plan has warned of that.
func (m Manager) checkQuotas(ctx context.Context, record *Record, request Request) error {
	return m.Cloud.CheckQuotas(ctx, Compare(record, request.Desired).Need).Short
}

// checkVIP matters most to a rebuild, which deletes the old load balancer first.
func (m Manager) checkVIP(ctx context.Context, record *Record, request Request) error {
	vip := cmp.Or(request.Balancer.VIP, record.VIP)
	if !vip.IsValid() || vip == record.Seen.Balancer().VIP {
		return nil
	}
	ports, err := m.Cloud.ListPorts(ctx, request.Site.NetworkID)
	for _, port := range ports {
		if slices.Contains(port.FixedIPs, cloud.FixedIP{SubnetID: request.Site.SubnetID, Address: vip}) {
			return fmt.Errorf("port %s has the address %s, which is to be the VIP; free it, or set vip_address to another", port.ID, vip)
		}
	}
	return err
}

func (m Manager) checkRoute(ctx context.Context, record *Record, request Request) error {
	network := request.ExternalNetworkID
	if network == "" || network == record.Applied.ExternalNetworkID {
		return nil
	}
	routed, err := m.Cloud.MayRoute(ctx, request.Site.NetworkID, request.Site.SubnetID, network)
	if err != nil || routed {
		return err
	}
	return fmt.Errorf("no router joins subnet %s to external network %s, so a floating IP cannot work there; attach the subnet to a router with its gateway on that network",
		request.Site.SubnetID, network)
}
