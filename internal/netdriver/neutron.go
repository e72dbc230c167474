package netdriver

import (
	"cmp"
	"fmt"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

// NeutronBinding is the label for how a pod's port reaches its node. A cluster that has no default for it was made before there were trunks.
const NeutronBinding = "neutron_binding"

// Its values.
const (
	TrunkBinding     = "trunk"
	InterfaceBinding = "interface"
)

const (
	neutronCIDR      = "neutron_network_cidr"
	neutronSubnetLen = "neutron_network_subnetlen"
	neutronPorts     = "neutron_ports_per_node"
	neutronWarmPorts = "neutron_warm_ports"
	neutronKubeProxy = "neutron_kube_proxy_enabled"
)

var neutron = Driver{
	Name:    "neutron",
	Engines: []string{"kubernetes"},
	Labels: label.Table{
		podRangeLabel(neutronCIDR, 26, "Range of the subnet pool from which pods get their addresses."),
		subnetLenLabel(neutronSubnetLen, "Prefix length of each namespace's subnet."),
		{
			Name: NeutronBinding, Type: label.String, Default: TrunkBinding, Check: label.OneOf(TrunkBinding, InterfaceBinding), Effect: label.NewNodes,
			Help: "`trunk` makes each pod a VLAN on its node's port. `interface` plugs one in for each, and is the default on a cloud without trunks.",
		},
		{
			// A master has up to seven pods of the cluster's own, and CoreDNS.
			Name: neutronPorts, Type: label.Number, Check: label.Between(10, 110), Effect: label.NewNodes,
			Help: "The most pods on a node: by default 110 with trunks, and otherwise 20, as a server can attach only so many interfaces.",
		},
		{
			Name: neutronWarmPorts, Type: label.Number, Default: "3", Check: label.Between(0, 110), Effect: label.InPlace,
			Help: "Idle ports that a node keeps attached for each namespace that has pods on it.",
		},
		{
			Name: neutronKubeProxy, Type: label.Bool, Default: "true", Effect: label.NewCluster,
			Help: "Run kube-proxy, which only NodePorts need under this driver.",
		},
	},
	Check:   checkNeutron,
	Needs:   neutronNeeds,
	Install: neutronInstall,
}

func checkNeutron(labels label.Values) (blamed string, err error) {
	if cidr, bits := labels.CIDR(neutronCIDR), labels.Number(neutronSubnetLen); bits <= cidr.Bits() {
		return neutronSubnetLen, fmt.Errorf("%s has no room for two namespaces of /%d; raise the label, or widen %s", cidr, bits, neutronCIDR)
	}
	if warm, most := labels.Number(neutronWarmPorts), neutronNeeds(labels).Native.PortsPerNode; warm > most {
		return neutronWarmPorts, fmt.Errorf("a node has only %d ports; lower the label, or raise %s", most, neutronPorts)
	}
	return "", nil
}

func neutronNeeds(labels label.Values) Needs {
	native := &Native{SubnetBits: labels.Number(neutronSubnetLen), WarmPorts: labels.Number(neutronWarmPorts), Trunks: labels[NeutronBinding] == TrunkBinding}
	native.PortsPerNode = cmp.Or(labels.Number(neutronPorts), lo.Ternary(native.Trunks, 110, 20))
	return Needs{
		CarriesIPv6:      true,
		Pods:             PodRange{CIDR: labels.CIDR(neutronCIDR), CIDRLabel: neutronCIDR},
		EnforcesPolicies: true,
		NoKubeProxy:      !labels.Bool(neutronKubeProxy),
		Native:           native,
	}
}

func neutronInstall(_ label.Values, site Site) (Install, error) {
	// It names CNI 1.0 alone. With 1.1, containerd 2 keeps a node from being Ready until the plugin is there, which the agent brings only then.
	config, err := render("cni.json.tmpl", site)
	return Install{Images: []string{site.AgentImage}, CNIConfig: config}, err
}
