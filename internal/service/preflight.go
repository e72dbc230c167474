package service

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// preflight finds out before the first write what would otherwise fail halfway.
func (m Manager) preflight(ctx context.Context, record *Record, request Request) error {
	if request.Headless {
		return nil
	}
	if err := m.checkName(ctx, record, request); err != nil {
		return err
	}
	return errors.Join(checkFleet(record.Observed.Fleet, request.Spec), m.checkReferences(ctx, record, request), m.CheckBuild(ctx, record, request))
}

// CheckBuild finds out whether the requested load balancer can be built in the place of the record's.
func (m Manager) CheckBuild(ctx context.Context, record *Record, request Request) error {
	return errors.Join(m.CheckAddresses(ctx, record, request), m.checkQuotas(ctx, record, request))
}

// CheckAddresses finds out whether the service can have its VIP and a floating IP. The record of a new service is empty.
func (m Manager) CheckAddresses(ctx context.Context, record *Record, request Request) error {
	if request.Headless {
		return nil
	}
	return errors.Join(m.checkVIP(ctx, record, request), m.checkRoute(ctx, record, request))
}

// checkQuotas goes ahead where it cannot tell. The plan has warned of that.
func (m Manager) checkQuotas(ctx context.Context, record *Record, request Request) error {
	return m.Cloud.CheckQuotas(ctx, Compare(record, request.Spec).Need).Short
}

// checkVIP matters most to a rebuild, which deletes the old load balancer first.
func (m Manager) checkVIP(ctx context.Context, record *Record, request Request) error {
	vip, lb := record.vipFor(request.Spec), record.Observed.Balancer()
	if !vip.IsValid() || request.Balancer.VIPPortID != "" || (vip == lb.VIP && request.Site.SubnetID == lb.SubnetID) {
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
	if network == "" || (network == record.Applied.ExternalNetworkID && !record.moves(request.Spec)) {
		return nil
	}
	routed, err := m.Cloud.MayRoute(ctx, request.Site.NetworkID, request.Site.SubnetID, network)
	if err != nil || routed {
		return err
	}
	return fmt.Errorf("no router joins subnet %s to external network %s, so a floating IP cannot work there; attach the subnet to a router with its gateway on that network",
		request.Site.SubnetID, network)
}
