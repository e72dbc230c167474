package netdriver

import (
	"fmt"

	"terraform.local/local/terraform-provider-bay/internal/label"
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
			// A master has up to seven pods of the cluster's own, and CoreDNS.
			Name: neutronPorts, Type: label.Number, Default: "20", Check: label.Between(10, 110), Effect: label.NewNodes,
			Help: "How many ports a server can attach in addition to its own. It is also the most pods on a node.",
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
	if warm, most := labels.Number(neutronWarmPorts), labels.Number(neutronPorts); warm > most {
		return neutronWarmPorts, fmt.Errorf("a node has only %d ports; lower the label, or raise %s", most, neutronPorts)
	}
	return "", nil
}

func neutronNeeds(labels label.Values) Needs {
	return Needs{
		Pods:             PodRange{CIDR: labels.CIDR(neutronCIDR), CIDRLabel: neutronCIDR},
		EnforcesPolicies: true,
		NoKubeProxy:      !labels.Bool(neutronKubeProxy),
		Native:           &Native{SubnetBits: labels.Number(neutronSubnetLen), PortsPerNode: labels.Number(neutronPorts), WarmPorts: labels.Number(neutronWarmPorts)},
	}
}

func neutronInstall(_ label.Values, site Site) (Install, error) {
	// It names CNI 1.0 alone. With 1.1, containerd 2 keeps a node from being Ready until the plugin is there, which the agent brings only then.
	config, err := render("cni.json.tmpl", site)
	return Install{Images: []string{site.AgentImage}, CNIConfig: config}, err
}
