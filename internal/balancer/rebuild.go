package balancer

import (
	"cmp"
	"fmt"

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
	for _, field := range [][3]string{{"provider", lb.Provider, want.Provider}, {"flavor", lb.FlavorID, want.FlavorID}, {"zone", lb.Zone, want.Zone}} {
		if what, have, wanted := field[0], field[1], field[2]; wanted != "" && wanted != have {
			return fmt.Sprintf("%s %s to %s", what, cmp.Or(have, "unset"), wanted)
		}
	}
	return ""
}
