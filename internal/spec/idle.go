package spec

import (
	"maps"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/addon"
)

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
	if len(s.Balancers()) == 0 && !s.Labels.Bool(addon.CloudProviderLabel) && !s.HasAddon(addon.AgentName) {
		idle[OctaviaProvider] = "the cluster has no load balancer"
	}
	if s.DriverNeeds().NoKubeProxy {
		idle[KubeProxyOptions] = "the cluster has no kube-proxy"
	}
	if s.BareMetal {
		idle[ServerGroupPolicy] = "bare-metal masters are in no server group"
	}
	for _, l := range Labels {
		switch {
		case !l.IsFor(s.Engine):
			idle[l.Name] = ""
		case l.Driver != "" && l.Driver != s.Driver:
			idle[l.Name] = "it belongs to the network driver " + l.Driver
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
		if value, _ := l.Parse(given); at != nil && value != "" && value != "false" && idle[name] != "" && v.Known(IdlingPaths[name]...) {
			v.Warnf(at, "Label "+name+" has no effect", "%s does nothing here: %s. Remove the label.", name, idle[name])
		}
	}
}
