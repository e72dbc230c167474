package balancer

import (
	"cmp"
	"context"
	"fmt"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// RebuildReason names what no update can repair or change. What is unset may be anything.
func RebuildReason(lb cloud.LoadBalancer, want cloud.BalancerSpec) string {
	if lb.ID == "" {
		return ""
	}
	if lb.Status == cloud.BalancerFailed || lb.Status == cloud.BalancerDeleting {
		return "its status is " + lb.Status
	}
	if want.SubnetID != lb.SubnetID {
		return fmt.Sprintf("subnet %s to %s", lb.SubnetID, want.SubnetID)
	}
	if want.VIP.IsValid() && want.VIP != lb.VIP {
		return fmt.Sprintf("VIP %s to %s", lb.VIP, want.VIP)
	}
	have, second := lb.SecondVIP(), want.SecondVIP
	if have.SubnetID != second.SubnetID || (second.Address.IsValid() && second.Address != have.Address) {
		return fmt.Sprintf("the second VIP from %s to %s", describeVIP(have), describeVIP(second))
	}
	for _, field := range [][3]string{{"VIP port", lb.VIPPortID, want.VIPPortID}, {"provider", lb.Provider, want.Provider}, {"flavor", lb.FlavorID, want.FlavorID}, {"zone", lb.Zone, want.Zone}} {
		if what, have, wanted := field[0], field[1], field[2]; wanted != "" && wanted != have {
			return fmt.Sprintf("%s %s to %s", what, cmp.Or(have, "unset"), wanted)
		}
	}
	return ""
}

func describeVIP(vip cloud.FixedIP) string {
	if vip.Address.IsValid() {
		return vip.Address.String()
	}
	return lo.Ternary(vip.SubnetID == "", "none", "one on subnet "+vip.SubnetID)
}

// ClearFor deletes a load balancer for the one wanted in its place, unless Octavia would refuse that one's flavor or zone.
func (o Operator) ClearFor(ctx context.Context, old cloud.LoadBalancer, want cloud.BalancerSpec) error {
	if old.MayServe() {
		if err := o.Cloud.CheckOfferings(ctx, want); err != nil {
			return fmt.Errorf("load balancer %s stays as it is, as its successor could not be made: %w", old.Name, err)
		}
	}
	return o.Delete(ctx, old)
}
