// Package netdriver holds the pod network drivers. A driver only declares what
// it needs from the cloud and the nodes; no other package knows one by name.
package netdriver

import (
	"bytes"
	"embed"
	"net/netip"
	"path"
	"slices"
	"text/template"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

// MTUPlaceholder stands, in a driver's files, for the MTU of the nodes' network less the driver's overhead.
// A node also fills in @POD_CIDR@, @API_HOST@ and @API_PORT@, and in its CNI configuration @NODE_POD_CIDR@ and @NODE_POD_IPV6_CIDR@.
const MTUPlaceholder = "@MTU@"

// longerHeader is what IPv6's has over IPv4's.
const vxlanOverhead, longerHeader = 50, 20

// Overhead is MTUOverhead for a cluster with or without IPv6, whose tunnels then run over that too.
func (n Needs) Overhead(dualStack bool) int {
	if dualStack && len(n.Tunnel) > 0 {
		return vxlanOverhead + longerHeader
	}
	return n.MTUOverhead
}

var (
	//go:embed */*.tmpl
	templateFiles embed.FS
	// templates are known by their file names alone, so no two drivers may share one.
	templates = template.Must(template.ParseFS(templateFiles, "*/*.tmpl"))
)

// drivers has each engine's default before its others.
var drivers = []Driver{flannel, calico, cilium, neutron, custom(Declaration{}), docker}

// Default is the driver of a template that names none.
func Default(engine string) string { return append(Names(engine), drivers[0].Name)[0] }

// Driver is one way of connecting pods.
type Driver struct {
	Name    string
	Engines []string
	Labels  label.Table
	// Declared means that the user says, in a Declaration, what it needs and installs.
	Declared bool
	// Check, if set, vets how the labels go together, and names one to blame.
	Check func(label.Values) (blamed string, err error)
	// Needs says what the driver asks of the cloud, given the cluster's labels.
	Needs func(label.Values) Needs
	// Install says what to put on the nodes.
	Install func(label.Values, Site) (Install, error)
}

// Needs is what a driver asks of the cloud's network.
type Needs struct {
	Pods PodRange
	// Tunnel is the traffic that nodes exchange on behalf of pods.
	Tunnel []Port
	// Routed means that packets cross the cloud's network with pod addresses on
	// them, so every port must let the pod range in and out.
	Routed bool
	// MTUOverhead is what a tunnel adds to each packet, for a driver that does not work that out itself.
	MTUOverhead int
	// EnforcesPolicies means that NetworkPolicy needs no further controller.
	EnforcesPolicies bool
	// Native, if set, means that pods are ports of the cloud's own network and Services its load balancers.
	Native *Native
	// CarriesIPv6 means that it can serve a dual-stack cluster.
	CarriesIPv6 bool
	// NoKubeProxy leaves kube-proxy out.
	NoKubeProxy bool
}

// Native is what the agent, an add-on, is to do for a driver. Until that runs, no pod has a network.
type Native struct {
	// SubnetBits is the prefix length of each namespace's share of the pod range.
	SubnetBits int
	// PortsPerNode bounds a node's ports for pods, and so its pods. WarmPorts are kept ready for each namespace on it.
	PortsPerNode, WarmPorts int
	// Trunks means that those are sub-ports of the node's own port, and not interfaces of its server.
	Trunks bool
}

// PodRange is where pods get their addresses. It names the labels that set it,
// so that a message can point at them. NodeBits is zero unless each node gets one share.
type PodRange struct {
	CIDR          netip.Prefix
	CIDRLabel     string
	NodeBits      int
	NodeBitsLabel string
}

// Port is a transport port that is open between nodes.
type Port struct {
	Protocol string
	Number   int
}

// Site is what a driver may know of the cluster that it is installed in.
type Site struct {
	// API is the Kubernetes API's address, usable before any Service works.
	API netip.AddrPort
	// ImagePrefix, if set, replaces the registry and path of every image.
	ImagePrefix string
	// AgentImage is that of the agent, if the cluster has one.
	AgentImage string
	// PodMetadata lets pods reach the cloud's metadata service.
	PodMetadata bool
	// IPv6Pods is their second range, in a dual-stack cluster.
	IPv6Pods netip.Prefix
}

// Image returns the reference under which the site has a published image.
func (s Site) Image(published, tag string) string {
	if s.ImagePrefix != "" {
		published = s.ImagePrefix + path.Base(published)
	}
	return published + ":" + tag
}

// Install is what a driver puts on the nodes.
type Install struct {
	// Images are pulled by every node before it joins.
	Images []string
	// Manifest is applied by the first master to boot with these settings.
	Manifest []byte
	// Download, if set, is fetched in its place, and Kustomization is laid over either as manifest.yaml.
	Download      Download
	Kustomization []byte
	// ReadyFile appears on a node when the driver works there. Only then does the
	// node get CNIConfig, and with it pods. A driver may do without either.
	ReadyFile string
	CNIConfig []byte
}

// Download is a file with its checksum.
type Download struct{ URL, SHA256 string }

// Find returns the driver of that name, as the user has declared it if it is of that kind.
func Find(name string, declaration *Declaration) (Driver, bool) {
	i := slices.IndexFunc(drivers, func(d Driver) bool { return d.Name == name })
	if i < 0 {
		return Driver{}, false
	}
	if drivers[i].Declared && declaration != nil {
		return custom(*declaration), true
	}
	return drivers[i], true
}

// Names lists the drivers that work with an engine, or all for an empty engine.
func Names(engine string) []string {
	return lo.FilterMap(drivers, func(d Driver, _ int) (string, bool) {
		return d.Name, engine == "" || slices.Contains(d.Engines, engine)
	})
}

// Labels returns the labels of all drivers.
func Labels() label.Table {
	var table label.Table
	for _, d := range drivers {
		for _, l := range d.Labels {
			l.Driver = d.Name
			if len(d.Engines) == 1 {
				l.Engine = d.Engines[0]
			}
			table = append(table, l)
		}
	}
	return table
}

func podRangeLabel(name string, longestPrefix int, help string) label.Label {
	return label.Label{Name: name, Type: label.CIDR, Default: "10.100.0.0/16", Check: label.PrefixBetween(8, longestPrefix), Effect: label.NewCluster, Help: help}
}

func subnetLenLabel(name, help string) label.Label {
	return label.Label{Name: name, Type: label.Number, Default: "24", Check: label.Between(10, 28), Effect: label.NewCluster, Help: help}
}

func render(name string, data any) ([]byte, error) {
	var text bytes.Buffer
	err := templates.ExecuteTemplate(&text, name, data) // an error names the template
	return text.Bytes(), err
}
