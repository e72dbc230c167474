package netdriver

import (
	"fmt"
	"strconv"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

const (
	customCIDR      = "custom_network_cidr"
	customSubnetLen = "custom_network_subnetlen"
)

// Declaration is a driver in the user's own words. Its JSON names are the arguments'.
type Declaration struct {
	Ports          []string `json:"ports,omitempty"`
	Routed         bool     `json:"routed,omitempty"`
	MTUOverhead    int      `json:"mtu_overhead,omitempty"`
	Images         []string `json:"images,omitempty"`
	Manifest       string   `json:"manifest,omitempty"`
	ManifestURL    string   `json:"manifest_url,omitempty"`
	ManifestSHA256 string   `json:"manifest_sha256,omitempty"`
	ReadyFile      string   `json:"ready_file,omitempty"`
	CNIConfig      string   `json:"cni_config,omitempty"`
}

// ParsePort reads one such as "8472/udp".
func ParsePort(text string) (Port, error) {
	digits, protocol, _ := strings.Cut(text, "/")
	number, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || number == 0 || (protocol != "tcp" && protocol != "udp") {
		return Port{}, fmt.Errorf("%q is not a port with its protocol; write one such as 8472/udp or 179/tcp", text)
	}
	return Port{Protocol: protocol, Number: int(number)}, nil
}

func custom(d Declaration) Driver {
	return Driver{
		Name:     "custom",
		Engines:  []string{"kubernetes"},
		Declared: true,
		Labels: label.Table{
			podRangeLabel(customCIDR, 26, "Range from which pods get their addresses."),
			subnetLenLabel(customSubnetLen, "Prefix length of each node's share of the pod range."),
		},
		Needs: d.needs,
		Install: func(label.Values, Site) (Install, error) {
			return Install{
				Images: d.Images, Manifest: []byte(d.Manifest), Download: Download{URL: d.ManifestURL, SHA256: d.ManifestSHA256},
				ReadyFile: d.ReadyFile, CNIConfig: []byte(d.CNIConfig),
			}, nil
		},
	}
}

func (d Declaration) needs(labels label.Values) Needs {
	needs := Needs{Routed: d.Routed, MTUOverhead: d.MTUOverhead, Pods: PodRange{
		CIDR: labels.CIDR(customCIDR), CIDRLabel: customCIDR,
		NodeBits: labels.Number(customSubnetLen), NodeBitsLabel: customSubnetLen,
	}}
	for _, text := range d.Ports {
		port, _ := ParsePort(text) // validation has refused a bad one
		needs.Tunnel = append(needs.Tunnel, port)
	}
	return needs
}
