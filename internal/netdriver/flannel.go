package netdriver

import (
	_ "embed"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

const (
	flannelCIDR      = "flannel_network_cidr"
	flannelSubnetLen = "flannel_network_subnetlen"
	flannelBackend   = "flannel_backend"
	flannelTag       = "flannel_tag"
	flannelCNITag    = "flannel_cni_tag"
)

var (
	//go:embed flannel/cni.json
	flannelCNIConfig []byte
	// This one goes to the bridge itself, as flannel's plugin would pass on an MTU that is too large for a tunnel over IPv6.
	//go:embed flannel/cni-dual-stack.json
	flannelDualStackConfig []byte

	// flannelPorts has the UDP port of each backend that tunnels.
	flannelPorts = map[string]int{"vxlan": 8472, "udp": 8285}
)

var flannel = Driver{
	Name:    "flannel",
	Engines: []string{"kubernetes"},
	Labels: label.Table{
		podRangeLabel(flannelCIDR, 26, "Range from which pods get their addresses."),
		subnetLenLabel(flannelSubnetLen, "Prefix length of each node's share of the pod range."),
		{
			Name: flannelBackend, Type: label.String, Default: "vxlan", Check: label.OneOf("vxlan", "host-gw", "udp"), Effect: label.NewCluster,
			Help: "`vxlan` tunnels in the kernel, `host-gw` routes without a tunnel, `udp` tunnels in user space (slow, x86-64 only).",
		},
		{
			Name: flannelTag, Type: label.String, Default: "v0.28.11", Check: label.ImageTag, Effect: label.NewNodes,
			Help: "Tag of the `flannel` image.",
		},
		{
			Name: flannelCNITag, Type: label.String, Default: "v1.10.0-flannel1", Check: label.ImageTag, Effect: label.NewNodes,
			Help: "Tag of the `flannel-cni-plugin` image.",
		},
	},
	Needs:   flannelNeeds,
	Install: flannelInstall,
}

func flannelNeeds(labels label.Values) Needs {
	needs := Needs{Pods: PodRange{
		CIDR: labels.CIDR(flannelCIDR), CIDRLabel: flannelCIDR,
		NodeBits: labels.Number(flannelSubnetLen), NodeBitsLabel: flannelSubnetLen,
	}}
	// An older one finds no IPv6 address on the interface that it is told to use.
	tag, err := version.ParseGeneric(labels[flannelTag])
	needs.CarriesIPv6 = labels[flannelBackend] != "udp" && (err != nil || tag.AtLeast(version.MustParseGeneric("0.27.4")))
	if port, tunnels := flannelPorts[labels[flannelBackend]]; tunnels {
		needs.Tunnel = []Port{{Protocol: "udp", Number: port}}
	} else {
		needs.Routed = true
	}
	return needs
}

func flannelInstall(labels label.Values, site Site) (Install, error) {
	daemon := site.Image("ghcr.io/flannel-io/flannel", labels[flannelTag])
	plugin := site.Image("ghcr.io/flannel-io/flannel-cni-plugin", labels[flannelCNITag])

	manifest, err := render("manifest.yaml.tmpl", map[string]any{
		"Pods":        flannelNeeds(labels).Pods,
		"Backend":     labels[flannelBackend],
		"Port":        flannelPorts[labels[flannelBackend]],
		"IPv6Pods":    site.IPv6Pods,
		"API":         site.API,
		"DaemonImage": daemon,
		"PluginImage": plugin,
	})
	return Install{
		Images:    []string{daemon, plugin},
		Manifest:  manifest,
		ReadyFile: "/run/flannel/subnet.env",
		CNIConfig: lo.Ternary(site.IPv6Pods.IsValid(), flannelDualStackConfig, flannelCNIConfig),
	}, err
}
