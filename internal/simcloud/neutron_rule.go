package simcloud

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

const (
	ingress = "ingress"
	egress  = "egress"

	maxPort = 65535
)

var (
	etherTypes = []string{"IPv4", "IPv6"}

	protocolNumbers = map[nullable]nullable{
		"icmp": "1", "igmp": "2", "ipip": "4", "tcp": "6", "udp": "17", "dccp": "33", "gre": "47", "esp": "50",
		"ah": "51", "ipv6-icmp": "58", "icmpv6": "58", "ospf": "89", "vrrp": "112", "sctp": "132", "udplite": "136",
	}
	protocolsWithPorts = []nullable{"6", "17", "33", "132", "136"}
	icmpProtocols      = []nullable{"1", "58"}
)

type rule struct {
	standardAttrs
	traffic

	group *securityGroup
}

// traffic is what a rule admits. A description does not make a rule distinct.
type traffic struct {
	GroupID      string     `json:"security_group_id"`
	Direction    string     `json:"direction"`
	EtherType    string     `json:"ethertype"`
	Protocol     nullable   `json:"protocol"`
	PortMin      portNumber `json:"port_range_min"`
	PortMax      portNumber `json:"port_range_max"`
	RemotePrefix nullable   `json:"remote_ip_prefix"`
	RemoteGroup  nullable   `json:"remote_group_id"`
}

// portNumber can be null and, unlike a pointer, compared.
type portNumber struct {
	set bool
	n   int
}

func (p portNumber) MarshalJSON() ([]byte, error) {
	if !p.set {
		return []byte("null"), nil
	}
	return json.Marshal(p.n)
}

func (p *portNumber) UnmarshalJSON(data []byte) error {
	p.set = string(data) != "null"
	return json.Unmarshal(data, &p.n)
}

type ruleCreate struct {
	creation
	traffic
}

func (c *Cloud) serveRules(s *service) {
	c.rules = collection[*rule]{
		kind: "security_group_rule", sample: &rule{},
		notFoundKind: "SecurityGroupRuleNotFound", notFound: "Security group rule %s does not exist",
		release: func(ru *rule) {
			ru.group.Rules = without(ru.group.Rules, ru)
			ru.group.revise()
		},
	}
	c.rules.serve(s)
	serveCreate(s, &c.rules, c.buildRule, checkRuleBatch)
}

func checkRuleBatch(rules []ruleCreate) error {
	seen := map[traffic]bool{}
	for _, in := range rules {
		if in.GroupID != rules[0].GroupID {
			return refuseAs(http.StatusBadRequest, "SecurityGroupNotSingleGroupRules", "Only allowed to update rules for one security profile at a time")
		}
		key := in.stored().key()
		if seen[key] {
			return conflict("DuplicateSecurityGroupRuleInPost", "Duplicate Security Group Rule in POST.")
		}
		seen[key] = true
	}
	return nil
}

func (c *Cloud) buildRule(r *request, in ruleCreate) (*rule, error) {
	if in.Name != nil {
		return nil, unrecognizedAttribute("name")
	}
	t := in.stored()
	if err := t.validate(); err != nil {
		return nil, err
	}
	g, err := c.groups.find(r, t.GroupID)
	if err != nil {
		return nil, err
	}
	if t.RemoteGroup != "" {
		if _, err := c.groups.find(r, string(t.RemoteGroup)); err != nil {
			return nil, err
		}
	}
	for _, existing := range g.Rules {
		if existing.key() == t.key() {
			return nil, conflict("SecurityGroupRuleExists", "Security group rule already exists. Rule id is %s.", existing.ID)
		}
	}
	ru := &rule{standardAttrs: in.attrs(r), traffic: t, group: g}
	g.Rules = append(g.Rules, ru)
	g.revise()
	return ru, nil
}

// stored returns a request's traffic as it will read back. Host bits in the prefix stay.
func (t traffic) stored() traffic {
	t.EtherType = cmp.Or(t.EtherType, "IPv4")
	t.Protocol = nullable(strings.ToLower(string(t.Protocol)))
	if t.PortMin.n == 1 && t.PortMax.n == maxPort && t.Protocol != "" {
		t.PortMin, t.PortMax = portNumber{}, portNumber{}
	}
	if prefix, ok := parseAddressOrPrefix(string(t.RemotePrefix)); ok {
		t.RemotePrefix = nullable(prefix.String())
	}
	return t
}

// key is equal for rules that Neutron takes for duplicates.
func (t traffic) key() traffic {
	t.Protocol = cmp.Or(protocolNumbers[t.Protocol], t.Protocol)
	if t.RemotePrefix == "0.0.0.0/0" || t.RemotePrefix == "::/0" {
		t.RemotePrefix = ""
	}
	return t
}

func (t traffic) validate() error {
	invalid := func(kind, format string, args ...any) error {
		return refuseAs(http.StatusBadRequest, kind, format, args...)
	}
	protocol := t.key().Protocol
	_, notANumber := strconv.ParseUint(string(protocol), 10, 8)
	prefix, validPrefix := parseAddressOrPrefix(string(t.RemotePrefix))

	switch {
	case t.Direction != ingress && t.Direction != egress:
		return badRequest("Invalid input for direction. Reason: %s is not in valid_values.", t.Direction)
	case !slices.Contains(etherTypes, t.EtherType):
		return badRequest("Invalid input for ethertype. Reason: %s is not in valid_values.", t.EtherType)
	case protocol != "" && notANumber != nil:
		return invalid("SecurityGroupRuleInvalidProtocol", "Security group rule protocol %s not supported.", t.Protocol)
	case t.RemotePrefix != "" && !validPrefix:
		return invalid("InvalidCIDR", "Invalid CIDR %s given as IP prefix.", t.RemotePrefix)
	case t.RemotePrefix != "" && t.RemoteGroup != "":
		return invalid("SecurityGroupMultipleRemoteEntites", "Only one of remote_ip_prefix or remote_group_id or remote_address_group_id may be provided.")
	case t.RemotePrefix != "" && prefix.Addr().Is4() != (t.EtherType == "IPv4"):
		return invalid("SecurityGroupRuleParameterConflict", "Conflicting value ethertype %s for CIDR %s", t.EtherType, prefix)
	case !t.PortMin.set && !t.PortMax.set, slices.Contains(icmpProtocols, protocol):
		return nil
	case protocol == "":
		return invalid("SecurityGroupProtocolRequiredWithPorts", "Must also specify protocol if port range is given.")
	case !slices.Contains(protocolsWithPorts, protocol):
		return invalid("SecurityGroupInvalidProtocolForPort", "Ports cannot be specified for protocol %s.", t.Protocol)
	case !t.PortMin.set || !t.PortMax.set || t.PortMin.n > t.PortMax.n:
		return invalid("SecurityGroupInvalidPortRange", "For TCP/UDP protocols, port_range_min must be <= port_range_max")
	case t.PortMin.n < 1:
		return invalid("SecurityGroupInvalidPortValue", "Invalid value for port %d", t.PortMin.n)
	case t.PortMax.n > maxPort:
		return invalid("SecurityGroupInvalidPortValue", "Invalid value for port %d", t.PortMax.n)
	}
	return nil
}
