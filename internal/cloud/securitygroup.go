package cloud

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"

	"github.com/google/uuid"
	"github.com/samber/lo"
)

// SecurityGroup is a Neutron security group.
type SecurityGroup struct {
	Object
	Revision int    `json:"revision_number"`
	Rules    []Rule `json:"security_group_rules,omitempty"`
	// Stateful is unset on a cloud that has no other kind.
	Stateful *bool `json:"stateful,omitempty"`
}

// Rule is a rule of a security group.
type Rule struct {
	Object
	Traffic
}

// Traffic is what a rule admits. A zero field means any.
type Traffic struct {
	Direction   string `json:"direction"`
	EtherType   string `json:"ethertype"`
	Protocol    string `json:"protocol,omitempty"`
	FirstPort   int    `json:"port_range_min,omitempty"`
	LastPort    int    `json:"port_range_max,omitempty"`
	RemoteRange string `json:"remote_ip_prefix,omitempty"`
	RemoteGroup string `json:"remote_group_id,omitempty"`
	// RemoteAddresses is never set by the provider, but narrows someone else's rule.
	RemoteAddresses string `json:"remote_address_group_id,omitempty"`
}

var protocolNames = map[string]string{"1": "icmp", "6": "tcp", "17": "udp", "58": "ipv6-icmp", "icmpv6": "ipv6-icmp", "132": "sctp"}

// Canonical returns one spelling for all that Neutron takes to be the same rule.
func (t Traffic) Canonical() Traffic {
	if name, ok := protocolNames[t.Protocol]; ok {
		t.Protocol = name
	}
	if t.FirstPort == 1 && t.LastPort == 65535 {
		t.FirstPort, t.LastPort = 0, 0
	}
	if prefix, err := netip.ParsePrefix(t.RemoteRange); err == nil {
		t.RemoteRange = prefix.Masked().String()
		if prefix.Bits() == 0 {
			t.RemoteRange = ""
		}
	}
	return t
}

// GetSecurityGroup returns a security group.
func (c *Client) GetSecurityGroup(ctx context.Context, id string) (SecurityGroup, error) {
	return getIn[SecurityGroup](ctx, c, SecurityGroups, id)
}

// CreateSecurityGroup makes a group, which comes with the cloud's default rules. It is stateful whatever
// the cloud's default, since no rule of the provider's admits replies.
func (c *Client) CreateSecurityGroup(ctx context.Context, ownerTag OwnerTag, name string) (SecurityGroup, error) {
	fields := object{"name": name, "description": ownerTag}
	extensions, err := c.Extensions(ctx)
	if err != nil {
		return SecurityGroup{}, err
	}
	if slices.Contains(extensions, "stateful-security-group") {
		fields["stateful"] = true
	}
	return createIn[SecurityGroup](ctx, c, SecurityGroups, "security group "+name, fields)
}

// ReplaceOwnerTagIfUnchanged replaces a group's ownership tag. It fails with 412 if the group has changed since it was read.
func (c *Client) ReplaceOwnerTagIfUnchanged(ctx context.Context, g SecurityGroup, ownerTag OwnerTag) (SecurityGroup, error) {
	return fetch[SecurityGroup](ctx, c.neutron, request{
		doing: "tagging security group " + g.Name, method: http.MethodPut, path: "security-groups/" + g.ID,
		body:    object{"security_group": object{"description": ownerTag}},
		headers: map[string]string{"If-Match": "revision_number=" + strconv.Itoa(g.Revision)},
	}, "security_group")
}

// CreateRules adds rules to a group in one call.
func (c *Client) CreateRules(ctx context.Context, g SecurityGroup, ownerTag OwnerTag, traffic []Traffic) error {
	type newRule struct {
		Traffic
		Group    string   `json:"security_group_id"`
		OwnerTag OwnerTag `json:"description"`
	}
	rules := lo.Map(traffic, func(t Traffic, _ int) newRule { return newRule{Traffic: t, Group: g.ID, OwnerTag: ownerTag} })
	doing := fmt.Sprintf("adding %d rules to security group %s", len(rules), g.Name)
	_, err := create[[]Rule](ctx, c.neutron, doing, "security-group-rules", "security_group_rules", rules)
	return err
}

// DeleteRule removes a rule.
func (c *Client) DeleteRule(ctx context.Context, r Rule) error {
	return c.neutron.remove(ctx, "deleting security group rule "+r.ID, "security-group-rules/"+r.ID)
}

// FindSecurityGroup returns the security group with that ID or name.
func (c *Client) FindSecurityGroup(ctx context.Context, reference string) (Named, error) {
	query := url.Values{}
	if uuid.Validate(reference) != nil {
		query = c.inProject() // every project has a "default"
	}
	return search[Named](ctx, c, SecurityGroups, "security group", reference, query)
}
