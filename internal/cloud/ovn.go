package cloud

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/samber/lo"
)

// OVN is the Octavia provider that only rewrites packets. It keeps the client's
// address, and has no allow-lists, timeouts, round robin or HTTP monitors.
const OVN = "ovn"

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
