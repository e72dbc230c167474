package label

import (
	"net/netip"
	"strconv"
	"time"
)

// Values holds labels in the canonical form that Label.Parse returns. Its
// getters therefore cannot fail, and give the zero value for an absent label.
type Values map[string]string

// Bool reads a label of type Bool.
func (v Values) Bool(name string) bool { return v[name] == "true" }

// Number reads a label of type Number.
func (v Values) Number(name string) int {
	n, _ := strconv.Atoi(v[name])
	return n
}

// Duration reads a label of type Duration.
func (v Values) Duration(name string) time.Duration {
	d, _ := time.ParseDuration(v[name])
	return d
}

// List reads a label of type List.
func (v Values) List(name string) []string { return Split(v[name]) }

// CIDR reads a label of type CIDR.
func (v Values) CIDR(name string) netip.Prefix {
	prefix, _ := netip.ParsePrefix(v[name])
	return prefix
}

// CIDRs reads a label of type CIDRs.
func (v Values) CIDRs(name string) []string {
	if v[name] == None {
		return nil
	}
	return v.List(name)
}

// Flags reads a label of type Flags.
func (v Values) Flags(name string) []Flag {
	flags, _ := ParseFlags(v[name])
	return flags
}
