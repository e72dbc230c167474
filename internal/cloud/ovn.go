package cloud

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"strings"

	"github.com/samber/lo"
)

// OVN is the Octavia provider that only rewrites packets. It keeps the client's
// address, and has no allow-lists, timeouts, round robin or HTTP monitors.
const OVN = "ovn"

// nowhere is kept for documentation, so it is on no subnet.
var nowhere = netip.MustParseAddr("2001:db8::1")

// offersOVN reports whether Octavia lists OVN, and any other provider.
func (c *Client) offersOVN(ctx context.Context) (ovn, others bool, err error) {
	providers, err := c.BalancerProviders(ctx)
	if Refused(err) {
		return true, true, nil
	}
	count := lo.CountBy(providers, func(p Named) bool { return p.Name == OVN })
	return count > 0, count < len(providers), err
}

// OnlyOVN reports whether Octavia has no other provider.
func (c *Client) OnlyOVN(ctx context.Context) (bool, error) {
	ovn, others, err := c.offersOVN(ctx)
	return ovn && !others, err
}

// DefaultIsOVN reports whether a load balancer that names no provider is OVN's. No API tells a member, and
// a load balancer that OVN refuses stays in its database for ever. So where there are several providers, it
// asks for a VIP that is not on the subnet. That makes nothing, and the refusal names the provider.
func (c *Client) DefaultIsOVN(ctx context.Context, subnetID string) (bool, error) {
	return remember(c, "default provider", func() (bool, error) {
		ovn, others, err := c.offersOVN(ctx)
		if err != nil || !ovn || !others {
			return ovn, err
		}
		_, err = createIn[Named](ctx, c, LoadBalancers, "a load balancer", object{"vip_subnet_id": subnetID, "vip_address": nowhere})
		e, answered := errors.AsType[*Error](err)
		if answered && (strings.HasPrefix(e.Message, "Provider '") || e.Status == http.StatusBadRequest) {
			return namesOVN(e), nil
		}
		return false, err
	})
}

// RefusedByOVN reports whether a call has asked OVN for what it cannot do.
func RefusedByOVN(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Status == http.StatusNotImplemented && namesOVN(e)
}

func namesOVN(e *Error) bool { return strings.Contains(e.Message, "'"+OVN+"'") }

// ChecksForOVN reports whether OVN has made the port for its health checks to come from.
// It often stays after the last load balancer, and then blocks the deletion of its subnet.
func (p Port) ChecksForOVN() bool {
	return len(p.FixedIPs) > 0 && p.Name == "ovn-lb-hm-"+p.FixedIPs[0].SubnetID
}

// DeleteCheckPorts deletes those of the ports that are for OVN's health checks.
func (c *Client) DeleteCheckPorts(ctx context.Context, ports []Port) (err error) {
	for _, port := range ports {
		if port.ChecksForOVN() {
			err = errors.Join(err, c.Delete(ctx, Ports, port.Object))
		}
	}
	return err
}
