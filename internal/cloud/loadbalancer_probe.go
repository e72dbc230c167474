package cloud

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// Octavia tells a member some things only in its answer to a create. One whose VIP is on no subnet gets that answer and makes nothing.

// nowhere is kept for documentation, so it is on no subnet.
var nowhere = netip.MustParseAddr("2001:db8::1")

// verdicts are the statuses with which Octavia judges a create. Each provider refuses the address in its own way.
var verdicts = []int{http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound, http.StatusInternalServerError, http.StatusNotImplemented}

// probe returns Octavia's verdict on such a create, or else what kept it from giving one.
func (c *Client) probe(ctx context.Context, what, subnetID string, fields object) (*Error, error) {
	fields["vip_subnet_id"], fields["vip_address"] = subnetID, nowhere
	_, err := createIn[Named](ctx, c, LoadBalancers, what, fields)
	if e, ok := errors.AsType[*Error](err); ok && slices.Contains(verdicts, e.Status) {
		return e, nil
	}
	return nil, err
}

// DefaultIsOVN reports whether a load balancer that names no provider is OVN's. A real create is no way
// to find out, as a load balancer that OVN refuses stays in its database for ever.
func (c *Client) DefaultIsOVN(ctx context.Context, subnetID string) (bool, error) {
	return remember(c, "default provider", func() (bool, error) {
		ovn, others, err := c.offersOVN(ctx)
		if err != nil || !ovn || !others {
			return ovn, err
		}
		switch verdict, err := c.probe(ctx, "a load balancer", subnetID, object{}); {
		case verdict == nil:
			return false, err
		case strings.HasPrefix(verdict.Message, "Provider '") || verdict.Status == http.StatusBadRequest:
			return namesOVN(verdict), nil
		default:
			return false, verdict
		}
	})
}

// CheckOfferings finds out whether a flavor and a zone suit the provider and the network. Octavia checks them before
// the VIP. A full quota ends its checks early, and passes, as the load balancer that is to go may be what fills it.
func (c *Client) CheckOfferings(ctx context.Context, s BalancerSpec) error {
	if s.FlavorID == "" && s.Zone == "" {
		return nil
	}
	verdict, err := c.probe(ctx, "load balancer "+s.Name, s.SubnetID, s.tagged(nil, object{"provider": s.Provider, "flavor_id": s.FlavorID, "availability_zone": s.Zone}))
	if verdict != nil && aboutOfferings.MatchString(verdict.Message) {
		return verdict
	}
	return err
}

var aboutOfferings = regexp.MustCompile(`(?i)flavor|availability.zone|network_id is not allowed`)
