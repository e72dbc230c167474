// Package addon holds the optional programs that run inside a Kubernetes cluster.
// An add-on only declares its labels, its objects and what it needs of the cloud;
// nothing here applies them.
package addon

import (
	"net/netip"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

// addons is in the order of installation: pods have a network, and policies hold, before anything else listens.
var addons = []Addon{administrators, agent, networkPolicy, metricsServer, cloudController, cinderCSI, keystoneAuth, dnsAutoscaler, ingress, monitoring, dashboard, registry, backup, nodeController}

// Octavia is the CloudService of the add-ons that make load balancers.
const Octavia = "load-balancer"

// Addon is a set of objects that is switched on and off as one.
type Addon struct {
	// Name is stable, and fit to be the value of a Kubernetes label.
	Name string
	// Title names the add-on in a plan.
	Title string
	// Labels begins with the add-on's switch, if that is a label.
	Labels label.Table
	// AtBoot means that a new cluster's first master installs it. It must need neither a secret nor the cloud.
	AtBoot bool
	// Credential means that it needs the site's application credential.
	Credential bool
	// CloudService is the type, in the catalog, of the service that it works with, if any.
	CloudService string
	// Dependents keep it from being switched off.
	Dependents Dependents
	// Password means that it reads the site's GrafanaPassword.
	Password bool
	// PublicPorts are TCP ports that workers must open to the ranges in the label PublicCIDRsLabel.
	PublicPorts      []int
	PublicCIDRsLabel string
	// HostPorts means that its pods are reached through their nodes' addresses.
	HostPorts bool
	// PeerPorts are TCP ports that every node must open to every other.
	PeerPorts []int

	wanted func(label.Values, Arguments) bool
	// adapt, if set, fills in what depends on the labels.
	adapt func(*Addon, label.Values)
}

// Dependents are those of the user's objects that would be stranded without an add-on.
type Dependents struct {
	// Path lists them, among others.
	Path string
	// Has picks them.
	Has   func(object map[string]any) bool
	Words string
}

// Arguments are the switches that are not labels.
type Arguments struct {
	VolumeDriver    string
	RegistryEnabled bool
	// NativePods means that the network driver makes ports of pods.
	NativePods bool
	// TrustedKubelets means that kubelets serve certificates of the cluster's CA.
	TrustedKubelets bool
	// OwnAdmins means that the administrator has a group which is not kubeadm's.
	OwnAdmins bool
	// NodeController means that workers are scaled or healed between applies.
	NodeController bool
}

// Site is what an add-on may know of the cluster that it is installed in.
type Site struct {
	ClusterID, ClusterName string
	APIPort                int
	// ImagePrefix, if set, replaces the registry and path of every image.
	ImagePrefix string
	// Domain is the cluster's DNS domain.
	Domain string
	// Services is the range of the cluster IPs.
	Services netip.Prefix
	// IPv6Services is their second range, in a dual-stack cluster.
	IPv6Services netip.Prefix
	// TrustedKubelets is that of Arguments.
	TrustedKubelets bool
	// GrafanaPassword is a secret. Without it there is no Grafana.
	GrafanaPassword string
	AdminGroup      string
	Cloud           Cloud
	Backup          Backup
	// State is a secret: all that the node controller knows of the cluster.
	State string
	// Pods is set where they are ports.
	Pods *PodNetwork
}

// PodNetwork is what the provider has made for pods that are ports, and how the agent is to use it.
type PodNetwork struct {
	RouterID, SubnetPoolID, ServiceSubnetID string
	// Range, Nodes and Services are those of the subnet pool and of the two subnets.
	Range, Nodes, Services  netip.Prefix
	PortsPerNode, WarmPorts int
	// MTU bounds that of the pods' networks, unless it is zero.
	MTU int
	// IPv6 is set in a dual-stack cluster.
	IPv6 *PodRanges
}

// PodRanges is the part of a PodNetwork that each address family has.
type PodRanges struct {
	SubnetPoolID           string
	Range, Nodes, Services netip.Prefix
}

// Cloud is how programs in the cluster reach OpenStack.
type Cloud struct {
	// AuthURL is Keystone's address, with or without /v3.
	AuthURL string
	Region  string
	// CABundle, if set, is PEM text that is trusted beside an image's own CAs.
	CABundle string
	SubnetID string
	// ExternalNetworkID, if empty, makes every load balancer internal.
	ExternalNetworkID string
	// OctaviaProvider, if empty, leaves the choice to the cloud.
	OctaviaProvider string
	// CinderLacksZones means that a volume cannot be made in every worker's zone.
	CinderLacksZones bool
	CredentialID     string
	// CredentialSecret is a secret.
	CredentialSecret string
}

// Wanted returns the add-ons that are switched on, in the order of installation.
func Wanted(labels label.Values, a Arguments) []Addon {
	return lo.FilterMap(addons, func(addon Addon, _ int) (Addon, bool) {
		if addon.adapt != nil {
			addon.adapt(&addon, labels)
		}
		return addon, addon.wanted(labels, a)
	})
}

// Find returns the add-on of that name.
func Find(name string) (Addon, bool) {
	return lo.Find(addons, func(a Addon) bool { return a.Name == name })
}

// Labels returns the labels of all add-ons.
func Labels() label.Table {
	table := label.Table{TuningLabel}
	for _, a := range addons {
		for _, l := range a.Labels {
			l.Addon = a.Name
			table = append(table, l)
		}
	}
	return table
}

func whenTrue(name string) func(label.Values, Arguments) bool {
	return func(labels label.Values, _ Arguments) bool { return labels.Bool(name) }
}

func whenSet(name string) func(label.Values, Arguments) bool {
	return func(labels label.Values, _ Arguments) bool { return labels[name] != "" }
}

func switchLabel(name, help string) label.Label {
	return label.Label{Name: name, Type: label.Bool, Default: "false", Effect: label.InPlace, Help: help}
}

func tagLabel(name, image, tag string) label.Label {
	return label.Label{
		Name: name, Type: label.String, Default: tag, Check: label.ImageTag, Effect: label.InPlace,
		Help: "Tag of the `" + image + "` image.",
	}
}

func sidecarTagLabel(name, image, tag, purpose string) label.Label {
	l := tagLabel(name, image, tag)
	l.Help = "Tag of the `" + image + "` image that " + purpose + "."
	return l
}
