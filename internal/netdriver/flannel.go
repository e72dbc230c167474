package netdriver

import (
	"bytes"
	_ "embed"
	"fmt"
	"text/template"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

const (
	flannelName = "flannel"

	flannelCIDR      = "flannel_network_cidr"
	flannelSubnetLen = "flannel_network_subnetlen"
	flannelBackend   = "flannel_backend"
	flannelTag       = "flannel_tag"
	flannelCNITag    = "flannel_cni_tag"
)

var (
	//go:embed flannel/manifest.yaml.tmpl
	flannelManifestText string
	flannelManifest     = template.Must(template.New(flannelName).Parse(flannelManifestText))

	//go:embed flannel/cni.json
	flannelCNIConfig []byte

	// flannelPorts has the UDP port of each backend that tunnels.
	flannelPorts = map[string]int{"vxlan": 8472, "udp": 8285}
)

var flannel = Driver{
	Name:    flannelName,
	Engines: []string{"kubernetes"},
	Labels: label.Table{
		{
			Name: flannelCIDR, Type: label.CIDR, Default: "10.100.0.0/16", Check: label.PrefixBetween(8, 26), Effect: label.NewCluster,
			Help: "Range from which pods get their addresses.",
		},
		{
			Name: flannelSubnetLen, Type: label.Number, Default: "24", Check: label.Between(10, 28), Effect: label.NewCluster,
			Help: "Prefix length of each node's share of the pod range.",
		},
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

	var manifest bytes.Buffer
	err := flannelManifest.Execute(&manifest, map[string]any{
		"Pods":        flannelNeeds(labels).Pods,
		"Backend":     labels[flannelBackend],
		"Port":        flannelPorts[labels[flannelBackend]],
		"API":         site.API,
		"DaemonImage": daemon,
		"PluginImage": plugin,
	})
	if err != nil {
		return Install{}, fmt.Errorf("rendering flannel's manifest: %w", err)
	}
	return Install{
		Images:    []string{daemon, plugin},
		Manifest:  manifest.Bytes(),
		ReadyFile: "/run/flannel/subnet.env",
		CNIConfig: flannelCNIConfig,
	}, nil
}
