package service

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	lastPort     = 65535
	maxThreshold = 10 // Octavia's
	maxInterval  = 3600
)

// reader turns arguments into values, and records each that is faulty. An unset one gives the zero value.
type reader struct {
	spec.Problems
}

func (r *reader) check(at spec.Path, value string, check func(string) error) string {
	if value == "" {
		return ""
	}
	if err := check(value); err != nil {
		r.Errorf(at, "Invalid value", "%s: %s.", at, err)
	}
	return value
}

func (r *reader) choice(name, value string, allowed ...string) string {
	return r.check(strings.Split(name, "."), value, label.OneOf(allowed...))
}

func (r *reader) number(at spec.Path, n *int, most int) int {
	if n == nil {
		return 0
	}
	r.check(at, strconv.Itoa(*n), label.Between(1, most))
	return *n
}

func (r *reader) address(at spec.Path, text string) netip.Addr {
	address, err := netip.ParseAddr(text)
	if text != "" && (err != nil || address.Zone() != "") {
		r.Errorf(at, "Invalid value", "%s: %q is not an IP address. Write one such as 10.0.0.5, with no port or prefix length.", at, text)
		return netip.Addr{}
	}
	return address.Unmap()
}

func (r *reader) duration(name, text string) time.Duration {
	d, err := time.ParseDuration(text)
	if text != "" && (err != nil || d < time.Millisecond || d > longestTimeout) {
		r.Errorf(spec.Path{name}, "Invalid value", `%s: %q is not a duration from 1ms to 576h. Write one such as "10m".`, name, text)
	}
	return d
}

func (r *reader) ranges(texts []string) []netip.Prefix {
	at := spec.Path{"source_ranges"}
	if len(texts) == 0 {
		r.Errorf(at, "Invalid value", "source_ranges is empty, which Octavia would take for everyone. List a range, or remove the argument.")
	}
	var ranges []netip.Prefix
	for _, text := range texts {
		// An empty one is not known yet.
		if prefix, err := netip.ParsePrefix(text); err == nil {
			ranges = append(ranges, prefix.Masked())
		} else if text != "" {
			r.Errorf(at, "Invalid value", "source_ranges: %q is not a range. Write one such as 192.0.2.0/24.", text)
		}
	}
	return ranges
}

func (r *reader) probe(p ProbeArgument) *Probe {
	at := spec.Path{"health_check"}
	if p.Type == TCP && (p.Path != "" || p.ExpectedCodes != "") {
		r.Errorf(at, "Invalid value", `A TCP check has no path or expected_codes. Remove them, or set type = "HTTP".`)
	}
	if p.Timeout != nil && *p.Timeout > *cmp.Or(p.Interval, new(defaultInterval)) {
		r.Errorf(at, "Invalid value", "health_check.timeout is longer than the interval between checks. Shorten it, or raise interval.")
	}
	return &Probe{
		Type:               r.choice("health_check.type", p.Type, TCP, "HTTP", "HTTPS"),
		Path:               r.check(at.At("path"), p.Path, checkPath),
		ExpectedCodes:      r.check(at.At("expected_codes"), p.ExpectedCodes, checkCodes),
		Port:               r.number(at.At("port"), p.Port, lastPort),
		Interval:           r.number(at.At("interval"), p.Interval, maxInterval),
		Timeout:            r.number(at.At("timeout"), p.Timeout, maxInterval),
		HealthyThreshold:   r.number(at.At("healthy_threshold"), p.HealthyThreshold, maxThreshold),
		UnhealthyThreshold: r.number(at.At("unhealthy_threshold"), p.UnhealthyThreshold, maxThreshold),
	}
}

func (r *reader) ports(given []PortArgument, addresses []netip.Addr) []Port {
	at := spec.Path{"ports"}
	if len(given) > MaxPorts {
		r.Errorf(at, "Too many ports", "A service can have %d ports, and this one has %d. Split it.", MaxPorts, len(given))
		return nil
	}
	var ports []Port
	for _, p := range given {
		port := Port{
			Name:     r.check(at.At("name"), p.Name, checkName),
			Protocol: cmp.Or(r.choice("ports.protocol", p.Protocol, TCP, UDP, SCTP, cloud.HTTP, cloud.TerminatedHTTPS), TCP),
			Number:   r.number(at.At("port"), p.Port, lastPort),
		}
		if (cloud.Listener{Protocol: port.Protocol}).ReadsHTTP() {
			port.Protocol, port.Reads = TCP, port.Protocol
		}
		port.Targets = onPort(addresses, cmp.Or(r.number(at.At("target_port"), p.TargetPort, lastPort), port.Number))
		ports = append(ports, port)
	}
	slices.SortFunc(ports, func(a, b Port) int { return cmp.Or(a.Number-b.Number, cmp.Compare(a.Protocol, b.Protocol)) })
	return ports
}

func (r *reader) endpoints(at spec.Path, texts []string) []netip.Addr {
	if len(texts) > MaxEndpoints {
		r.Errorf(at, "Too many endpoints", "A service can have %d endpoints, and this one has %d. Split it.", MaxEndpoints, len(texts))
		return nil
	}
	var addresses []netip.Addr
	for _, text := range texts {
		if address := r.address(at, text); address.IsGlobalUnicast() {
			addresses = append(addresses, address)
		} else if address.IsValid() {
			r.Errorf(at, "Invalid value", "%s cannot be an endpoint: a load balancer reaches no loopback, link-local or multicast address. Remove it.", address)
		}
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	return slices.Compact(addresses)
}
