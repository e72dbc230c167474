package spec

import (
	"fmt"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/netdriver"
)

// The two groups that every cluster has.
const (
	MasterGroup  = "master"
	DefaultGroup = "worker"
)

// Settings is a cluster with every override applied and every default filled
// in. References to the cloud are still as the user wrote them. It is stored in
// Terraform's state.
type Settings struct {
	Name   string       `json:"name"`
	Engine string       `json:"engine"`
	Driver string       `json:"driver"`
	Labels label.Values `json:"labels"`
	// Groups begins with the masters.
	Groups           []Group  `json:"groups"`
	Keypair          string   `json:"keypair,omitempty"`
	BareMetal        bool     `json:"bare_metal,omitempty"`
	ExternalNetwork  string   `json:"external_network,omitempty"`
	FixedNetwork     string   `json:"fixed_network,omitempty"`
	FixedSubnet      string   `json:"fixed_subnet,omitempty"`
	DNSServers       []string `json:"dns_servers,omitempty"`
	SecurityGroups   []string `json:"security_groups,omitempty"`
	NodeFloatingIPs  bool     `json:"node_floating_ips,omitempty"`
	LoadBalancer     bool     `json:"load_balancer,omitempty"`
	PublicAPI        bool     `json:"public_api,omitempty"`
	APIFloatingIP    string   `json:"api_floating_ip,omitempty"`
	APIPort          int      `json:"api_port"`
	Proxy            Proxy    `json:"proxy,omitzero"`
	InsecureRegistry string   `json:"insecure_registry,omitempty"`
	CABundle         string   `json:"ca_bundle,omitempty"`
	Files            []File   `json:"files,omitempty"`
	PreJoinCommands  []string `json:"pre_join_commands,omitempty"`
	PostJoinCommands []string `json:"post_join_commands,omitempty"`
}

// Proxy is how nodes reach the outside.
type Proxy struct {
	HTTP        string   `json:"http,omitempty"`
	HTTPS       string   `json:"https,omitempty"`
	Bypass      []string `json:"bypass,omitempty"`
	Credentials string   `json:"credentials,omitempty"`
}

// Enabled reports whether there is a proxy.
func (p Proxy) Enabled() bool { return p.HTTP != "" || p.HTTPS != "" }

// Group is a set of like nodes.
type Group struct {
	Name   string   `json:"name"`
	Count  int      `json:"count"`
	Image  string   `json:"image"`
	Flavor string   `json:"flavor"`
	Zones  []string `json:"zones,omitempty"`
}

// Node is one machine of a cluster.
type Node struct {
	Name   string
	Group  string
	Index  int
	Image  string
	Flavor string
	// Zone is empty where Nova chooses.
	Zone string
}

// Master reports whether the node runs the control plane.
func (n Node) Master() bool { return n.Group == MasterGroup }

// Nodes lists all nodes, masters first.
func (s Settings) Nodes() []Node {
	nodes := make([]Node, 0, s.NodeCount())
	for _, g := range s.Groups {
		for i := range g.Count {
			nodes = append(nodes, s.node(g, i))
		}
	}
	return nodes
}

// Node returns one node of a group, if there is such a node.
func (s Settings) Node(group string, index int) (Node, bool) {
	for _, g := range s.Groups {
		if g.Name == group && index < g.Count {
			return s.node(g, index), true
		}
	}
	return Node{}, false
}

func (s Settings) node(g Group, index int) Node {
	node := Node{Name: s.NodeName(g.Name, index), Group: g.Name, Index: index, Image: g.Image, Flavor: g.Flavor}
	if len(g.Zones) > 0 {
		node.Zone = g.Zones[index%len(g.Zones)]
	}
	return node
}

// NodeCount counts masters and workers.
func (s Settings) NodeCount() int {
	n := 0
	for _, g := range s.Groups {
		n += g.Count
	}
	return n
}

// Magnum allows more in a cluster's name than a host name may have.
var hostNameReplacer = strings.NewReplacer("_", "-", ".", "-")

// NodeName returns the name of a node and of its server.
func (s Settings) NodeName(group string, index int) string {
	return fmt.Sprintf("%s-%s-%d", hostNameReplacer.Replace(strings.ToLower(s.Name)), group, index)
}

// LentNetwork reports whether the cluster lives on a network that it does not own.
func (s Settings) LentNetwork() bool { return s.FixedNetwork != "" || s.FixedSubnet != "" }

// ServerType returns the value of server_type.
func (s Settings) ServerType() string {
	if s.BareMetal {
		return bareMetal
	}
	return virtualMachine
}

// Balancers counts the cluster's load balancers.
func (s Settings) Balancers() int {
	n := 0
	if s.LoadBalancer {
		n++
	}
	if s.Labels.Bool(EtcdBalancer) {
		n++
	}
	return n
}

// NetworkDriver returns the cluster's network driver.
func (s Settings) NetworkDriver() netdriver.Driver {
	driver, _ := netdriver.Find(s.Driver) // validation has refused any other
	return driver
}

// DriverNeeds returns what the network driver asks of the cloud.
func (s Settings) DriverNeeds() netdriver.Needs { return s.NetworkDriver().Needs(s.Labels) }

// NodePorts returns the range of ports that Services of type NodePort use.
func (s Settings) NodePorts() (first, last int) {
	first, last, _ = nodePorts(s.Labels.Flags(APIServerOptions)) // validation has refused a bad one
	return first, last
}
