package label

import (
	"fmt"
	"math/big"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/hashicorp/go-cty/cty"
	"github.com/hashicorp/go-cty/cty/convert"
)

// Type is how a label's text is read.
type Type string

// The types, in the words of the manual.
const (
	String   Type = "string"
	Bool     Type = "bool"
	Number   Type = "number"
	List     Type = "comma list"
	CIDR     Type = "CIDR"
	IPv6CIDR Type = "IPv6 CIDR"
	CIDRs    Type = "comma list of CIDRs"
	Flags    Type = "flags"
	Duration Type = "duration"
	YAML     Type = "YAML"
)

// None is the allow-list that admits nobody.
const None = "none"

func (t Type) parse(value string) (string, error) {
	switch t {
	case Bool:
		// Magnum's users write True and False.
		v, err := convert.Convert(cty.StringVal(strings.ToLower(value)), cty.Bool)
		if err != nil {
			return "", fmt.Errorf("%q is not a boolean; write true or false", value)
		}
		return strconv.FormatBool(v.True()), nil
	case Number:
		if v, err := convert.Convert(cty.StringVal(value), cty.Number); err == nil {
			if n, accuracy := v.AsBigFloat().Int64(); accuracy == big.Exact {
				return strconv.FormatInt(n, 10), nil
			}
		}
		return "", fmt.Errorf("%q is not a whole number; write one such as 24", value)
	case Duration:
		d, err := time.ParseDuration(value)
		if err != nil {
			return "", fmt.Errorf("%q is not a duration; write one such as 10m or 720h", value)
		}
		return FormatDuration(d), nil
	case List:
		return strings.Join(Split(value), ","), nil
	case CIDR:
		return parseCIDR(value)
	case IPv6CIDR:
		return parseIPv6CIDR(value)
	case CIDRs:
		return parseCIDRs(value)
	case YAML:
		return parseYAML(value)
	case Flags:
		flags, err := ParseFlags(value)
		return formatFlags(flags), err
	default:
		if strings.ContainsFunc(value, unicode.IsControl) {
			return "", fmt.Errorf("%q has a line break or another control character; write it on one line", value)
		}
		return value, nil
	}
}

// FormatDuration leaves out trailing zero units: 720h, and not 720h0m0s.
func FormatDuration(d time.Duration) string {
	text := strings.Replace(d.String(), "m0s", "m", 1)
	if hours, whole := strings.CutSuffix(text, "h0m"); whole {
		return hours + "h"
	}
	return text
}

func parseCIDR(value string) (string, error) {
	prefix, err := netip.ParsePrefix(value)
	if err != nil || !prefix.Addr().Is4() {
		return "", fmt.Errorf("%q is not an IPv4 range; write one such as 192.0.2.0/24, or /32 for one address", value)
	}
	return prefix.Masked().String(), nil
}

func parseIPv6CIDR(value string) (string, error) {
	prefix, err := netip.ParsePrefix(value)
	if err != nil || prefix.Addr().Unmap().Is4() {
		return "", fmt.Errorf("%q is not an IPv6 range; write one such as 2001:db8::/64, or /128 for one address", value)
	}
	return prefix.Masked().String(), nil
}

func parseCIDRs(value string) (string, error) {
	ranges := Split(value)
	if len(ranges) == 0 || strings.EqualFold(value, None) {
		return None, nil
	}
	for i, item := range ranges {
		parse := parseCIDR
		if strings.Contains(item, ":") {
			parse = parseIPv6CIDR
		}
		var err error
		if ranges[i], err = parse(item); err != nil {
			return "", err
		}
	}
	slices.Sort(ranges)
	return strings.Join(slices.Compact(ranges), ","), nil
}

// Split returns the items of a comma list, without blanks or repeats.
func Split(list string) []string {
	var items []string
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item != "" && !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items
}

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
