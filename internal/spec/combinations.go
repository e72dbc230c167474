package spec

import (
	"maps"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/versions"
)

// combinations checks how a cluster's arguments, each valid alone, go together.
func (v *validator) combinations(c Cluster) {
	s := c.Settle(nil)
	v.nodeNames(s)
	v.namedNodes(s)
	v.upgradeStrategy(c, s)
	if n := s.MostNodes(); n > MaxNodes {
		v.Errorf(Path{"node_count"}, "Too many nodes", "The groups add up to %d nodes, and Kubernetes supports %d. Split the cluster.", n, MaxNodes)
		return
	}
	if !s.LoadBalancer && s.Groups[0].Count > 1 && v.Known(BalancerPaths...) {
		v.Errorf(Path{"master_count"}, "Several masters need a load balancer",
			"With master_lb_enabled = false the API is one master's address. Set master_lb_enabled = true, or master_count = 1.")
	}
	if s.Proxy.Credentials != "" && !s.Proxy.Enabled() && v.Known(Path{"template", "http_proxy"}, Path{"template", "https_proxy"}) {
		v.Errorf(Path{"proxy_credentials"}, "Credentials without a proxy", "The template sets no proxy. Set its http_proxy or https_proxy, or remove proxy_credentials.")
	}
	if !v.Known(LabelPaths...) {
		return
	}
	if s.APIFloatingIP != "" && !s.PublicAPI {
		v.Errorf(Path{"api_floating_ip"}, "Floating IP for a private API", "The label %s is false. Remove the label or api_floating_ip.", PublicAPILabel)
	}
	v.warnOfIdleLabels(c, s)
	v.groupVersions(c)
	v.groupSubnets(s)
	v.volumes(c, s)
	v.addons(c, s)
	v.profile(c, s)
	v.authentication(c, s)
	v.agent(c, s)
	v.autoscaling(c, s)
	if check := s.NetworkDriver().Check; check != nil {
		if blamed, err := check(s.Labels); err != nil {
			v.Errorf(c.LabelPath(blamed), "Invalid label", "%s: %s.", blamed, err)
		}
	}

	// Until the subnet is known to be the cluster's own, its range is not.
	ranges := s.Ranges()
	if s.ExistingNetwork() || !v.Known(ExistingNetworkPaths...) {
		ranges = slices.DeleteFunc(ranges, func(r Range) bool { return r.Label == SubnetRange })
	} else if v.Known(BalancerPaths...) {
		v.Problems = append(v.Problems, s.checkSubnetSize(s.Labels.CIDR(SubnetRange), c.LabelPath(SubnetRange))...)
	}
	v.Problems = slices.Concat(v.Problems, c.checkOverlaps(ranges), c.checkPodRange(s))
}

func (v *validator) nodeNames(s Settings) {
	for _, g := range s.Groups {
		// The longest name that the group can ever have, so that growing never fails on it.
		if name := s.NodeName(g.Name, MaxNodes-1); len(name) > maxNodeName {
			v.Errorf(Path{"name"}, "Name too long",
				"Nodes get host names such as %s, which is over %d characters. Shorten the name of the cluster or of the node group.", name, maxNodeName)
			return
		}
	}
}

// CheckAdmissionPlugins returns a problem for each plugin that the cluster's version lacks.
func (c Cluster) CheckAdmissionPlugins(s Settings) (problems Problems) {
	minor, known := versions.Of(s.Labels[KubeTag])
	for _, name := range s.Labels.List(AdmissionPlugins) {
		if plugins := minor.AdmissionPlugins(); known && !slices.Contains(plugins, name) {
			nearest, _ := label.Nearest(name, plugins)
			problems.Errorf(c.LabelPath(AdmissionPlugins), "Unknown admission plugin",
				"Kubernetes %s has no plugin %s, and its API server would not start. Remove it from %s; the nearest that it has is %s.", minor.Name, name, AdmissionPlugins, nearest)
		}
	}
	return problems
}

// idleLabels returns the labels that other settings leave with nothing to act on, and why.
func (s Settings) idleLabels() map[string]string {
	idle := map[string]string{}
	if s.ExistingNetwork() {
		idle[SubnetRange] = "the cluster is on a subnet that exists already"
	}
	if !s.anyHasVolume(BootVolume) {
		idle[BootVolumeType] = "nodes boot from local disk unless " + BootVolumeSize + " is set"
	}
	if !s.anyHasVolume(ContainerVolume) {
		idle[DockerVolumeType] = "containers are kept on the root disk unless " + DockerVolumeSize + " is set"
	}
	if !s.anyHasVolume(EtcdVolume) {
		idle[EtcdVolumeSize], idle[EtcdVolumeType] = "", "etcd is kept on the root disk unless "+EtcdVolumeSize+" is set"
	}
	if !s.UsesOctavia() {
		idle[OctaviaProvider] = "the cluster has no load balancer"
	}
	if len(s.Balancers()) == 0 {
		idle[BalancerFlavor], idle[BalancerZone] = "the API has no load balancer", "the API has no load balancer"
	}
	if s.DriverNeeds().NoKubeProxy {
		idle[KubeProxyOptions] = "the cluster has no kube-proxy"
	}
	if s.BareMetal {
		idle[ServerGroupPolicy], idle[WorkerGroupPolicy] = "bare-metal masters are in no server group", "bare-metal workers are in no server group"
	}
	if s.KeyStorage != KeysInState {
		idle[addon.AdminLifetimeLabel] = "only keys in the state can renew a short-lived kubeconfig"
	}
	s.idleOIDCLabels(idle)
	s.idleIPv6Labels(idle)
	s.idleAutoscalingLabels(idle)
	for _, l := range Labels {
		switch {
		case !l.IsFor(s.Engine):
			idle[l.Name] = ""
		case l.Driver != "" && l.Driver != s.Driver:
			idle[l.Name] = "it belongs to the network driver " + l.Driver
		case l.Name == addon.MetricsServerLabel && !s.Production():
			idle[l.Name] = "" // CheckProfile says why
		case slices.Contains(addon.AgentImageLabels, l.Name) && s.HasAddon(addon.NodesName):
		case l.Addon != "" && !s.HasAddon(l.Addon):
			idle[l.Name] = "the add-on " + l.Addon + " is switched off"
		}
	}
	return idle
}

// warnOfIdleLabels passes over a label that itself switches something off, or that has no reason given.
func (v *validator) warnOfIdleLabels(c Cluster, s Settings) {
	idle := s.idleLabels()
	for _, name := range slices.Sorted(maps.Keys(idle)) {
		l, _ := Labels.Find(name)
		given, at := c.lookUp(name)
		if value, _ := l.Parse(given); at != nil && !slices.Contains([]string{"", "false", label.None}, value) && idle[name] != "" && v.Known(IdlingPaths[name]...) {
			v.Warnf(at, "Label "+name+" has no effect", "%s does nothing here: %s. Remove the label.", name, idle[name])
		}
	}
}
