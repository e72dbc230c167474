package cluster

import (
	"context"
	"fmt"
	"net/netip"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// CheckSuccessor finds out whether a new cluster can be made once the old one is destroyed.
func (m Manager) CheckSuccessor(ctx context.Context, old *Record, want Desired) error {
	namesake, err := m.Namesake(ctx, want.Settings.Name)
	if err != nil {
		return err
	}
	if namesake.Served && namesake.ID != old.Owner.ID {
		return nameTaken(namesake.Owner)
	}
	if address, err := netip.ParseAddr(want.Settings.APIFloatingIP); err == nil {
		ip, err := m.Cloud.FindLentIP(ctx, address, cloud.Owner{})
		if err != nil {
			return err
		}
		if ip.PortID != "" && ip.PortID != old.view().apiPortID() {
			return fmt.Errorf("floating IP %s is on port %s; disassociate it first", address, ip.PortID)
		}
	}
	plan := Compare(nil, want)
	if old.Region == m.Cloud.Region {
		plan = plan.Replacing(old.Holdings())
	}
	return m.CheckQuotas(ctx, plan).Short
}
