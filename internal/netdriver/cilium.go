package netdriver

import (
	_ "embed"
	"fmt"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

const (
	ciliumPool      = "cilium_ipv4pool"
	ciliumSubnetLen = "cilium_ipv4pool_subnetlen"
	ciliumTag       = "cilium_tag"
	ciliumL7Proxy   = "cilium_l7_proxy_enabled"

	// ciliumMinor is what the manifest is written for. Each minor version has its own flags, and kinds to have rights to.
	ciliumMinor = "v1.20"

	ciliumVXLANPort  = 8472
	ciliumHealthPort = 4240
)

//go:embed cilium/cni.json
var ciliumCNIConfig []byte

var cilium = Driver{
	Name:    "cilium",
	Engines: []string{"kubernetes"},
	Labels: label.Table{
		podRangeLabel(ciliumPool, 26, "Range from which pods get their addresses."),
		subnetLenLabel(ciliumSubnetLen, "Prefix length of each node's share of the pod range."),
		{
			Name: ciliumTag, Type: label.String, Default: ciliumMinor + ".6", Check: checkCiliumTag, Effect: label.NewNodes,
			Help: "Tag of the images `cilium` and `operator-generic`. It must be a " + ciliumMinor + " release.",
		},
		{
			Name: ciliumL7Proxy, Type: label.Bool, Default: "false", Effect: label.NewNodes,
			Help: "Run the proxies that HTTP, DNS and `toFQDNs` rules in Cilium's own policies need. An HTTP rule can then let pods reach the metadata service.",
		},
		{
			Name: "cilium_hubble_ui_enabled",
			Refusal: "Hubble's relay and UI have no login, and would show every pod the whole cluster's traffic; " +
				"remove the label, and run `hubble observe` in a node's cilium pod",
		},
	},
	Needs:   ciliumNeeds,
	Install: ciliumInstall,
}

func checkCiliumTag(tag string) error {
	if err := label.ImageTag(tag); err != nil || strings.HasPrefix(tag, ciliumMinor+".") {
		return err
	}
	return fmt.Errorf("the provider's manifest is for Cilium %s, not %s; give a %[1]s release, remove the label, or declare a custom driver", ciliumMinor, tag)
}

// ciliumNeeds has no MTUOverhead, as Cilium is told the network's MTU and takes off the tunnel's share itself.
func ciliumNeeds(labels label.Values) Needs {
	return Needs{
		Pods: PodRange{
			CIDR: labels.CIDR(ciliumPool), CIDRLabel: ciliumPool,
			NodeBits: labels.Number(ciliumSubnetLen), NodeBitsLabel: ciliumSubnetLen,
		},
		Tunnel:           []Port{{Protocol: "udp", Number: ciliumVXLANPort}, {Protocol: "tcp", Number: ciliumHealthPort}},
		EnforcesPolicies: true,
	}
}

func ciliumInstall(labels label.Values, site Site) (Install, error) {
	agent := site.Image("quay.io/cilium/cilium", labels[ciliumTag])
	operator := site.Image("quay.io/cilium/operator-generic", labels[ciliumTag])

	manifest, err := render("cilium.yaml.tmpl", map[string]any{
		"API":           site.API,
		"Port":          ciliumVXLANPort,
		"L7Proxy":       labels.Bool(ciliumL7Proxy),
		"AgentImage":    agent,
		"OperatorImage": operator,
	})
	return Install{
		Images:   []string{agent, operator},
		Manifest: manifest,
		// The plugin asks the agent for each pod's network through this socket.
		ReadyFile: "/run/cilium/cilium.sock",
		CNIConfig: ciliumCNIConfig,
	}, err
}
