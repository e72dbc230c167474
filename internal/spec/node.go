package spec

import (
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

// replacementOffset separates the two numbers that a master's place has. A new master joins
// before the old one leaves, so they take turns: master-1, master-11, master-1.
const replacementOffset = 10

// Group is a set of like nodes.
type Group struct {
	Name             string   `json:"name"`
	Count            int      `json:"count"`
	Image            string   `json:"image"`
	Flavor           string   `json:"flavor"`
	Zones            []string `json:"zones,omitempty"`
	DockerVolumeSize int      `json:"docker_volume_size,omitempty"`
	// Labels are laid over the cluster's.
	Labels label.Values `json:"labels,omitempty"`
	LabelsAndTaints
	ServerMetadata map[string]string `json:"server_metadata,omitempty"`
	ServerTags     []string          `json:"server_tags,omitempty"`
	Volumes        []DataVolume      `json:"volumes,omitempty"`
	Networks       []Attachment      `json:"networks,omitempty"`
	// With Autoscaling, Count is only what a new group, or an edit of it, brings the group up to.
	Autoscaling *Autoscaling `json:"autoscaling,omitempty"`
	// Subnet and Rollout are unset for the cluster's.
	Rollout *Rollout `json:"rollout,omitempty"`
	Subnet  string   `json:"subnet,omitempty"`

	// ForGroup adds these to the cluster's.
	SecurityGroups   []string `json:"security_groups,omitempty"`
	Files            []File   `json:"files,omitempty"`
	PreJoinCommands  []string `json:"pre_join_commands,omitempty"`
	PostJoinCommands []string `json:"post_join_commands,omitempty"`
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
	// Surge marks the surge capacity of a rolling update.
	Surge bool
}

// Master reports whether the node runs the control plane.
func (n Node) Master() bool { return n.Group == MasterGroup }

// Kind is "master" or "worker".
func (n Node) Kind() string {
	if n.Master() {
		return MasterGroup
	}
	return DefaultGroup
}

// Place is what a node shares with the one that replaces it.
func (n Node) Place() int {
	if n.Master() {
		return n.Index % replacementOffset
	}
	return n.Index
}

// Group returns the group of that name. One that the cluster lacks has no nodes.
func (s Settings) Group(name string) Group {
	return lo.FindOrElse(s.Groups, Group{Name: name}, func(g Group) bool { return g.Name == name })
}

// LabelsOf returns the labels that hold for a group's nodes.
func (s Settings) LabelsOf(group string) label.Values {
	own := s.Group(group).Labels
	if len(own) == 0 {
		return s.Labels
	}
	labels := maps.Clone(s.Labels)
	maps.Copy(labels, own)
	return labels
}

// Nodes lists the nodes of a new cluster, masters first. Later on, numbers can have gaps.
func (s Settings) Nodes() []Node {
	nodes := make([]Node, 0, s.NodeCount())
	for _, g := range s.Groups {
		for i := range g.Count {
			nodes = append(nodes, s.Node(g.Name, i))
		}
	}
	return nodes
}

// Node returns the node with that number in a group.
func (s Settings) Node(group string, index int) Node {
	g := s.Group(group)
	node := Node{Name: s.NodeName(group, index), Group: group, Index: index, Image: g.Image, Flavor: g.Flavor}
	if len(g.Zones) > 0 {
		node.Zone = g.Zones[node.Place()%len(g.Zones)]
	}
	return node
}

// PossibleMasters lists every master that there can be.
func (s Settings) PossibleMasters() []Node {
	return lo.Times(2*replacementOffset, func(index int) Node { return s.Node(MasterGroup, index) })
}

// Replacement returns the master that replaces one.
func (s Settings) Replacement(master Node) Node {
	return s.Node(MasterGroup, (master.Index+replacementOffset)%(2*replacementOffset))
}

// SurgeNode returns a surge node of a group.
func (s Settings) SurgeNode(group string, index int) Node {
	node := s.Node(group, index)
	node.Name, node.Surge = fmt.Sprintf("%s%s-t%d", s.namePrefix(), group, index), true
	return node
}

var nodeSuffix = regexp.MustCompile(`^(` + dnsLabel + `)-(t?)(0|[1-9]\d{0,3})$`)

// NodeNamed returns the node that would have that name in this cluster.
func (s Settings) NodeNamed(name string) (Node, bool) {
	rest, ours := strings.CutPrefix(name, s.namePrefix())
	parts := nodeSuffix.FindStringSubmatch(rest)
	if !ours || parts == nil {
		return Node{}, false
	}
	index, _ := strconv.Atoi(parts[4]) // the pattern admits only digits
	if parts[3] != "" {
		return s.SurgeNode(parts[1], index), true
	}
	return s.Node(parts[1], index), true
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

func (s Settings) namePrefix() string { return hostNameReplacer.Replace(strings.ToLower(s.Name)) + "-" }

// NodeName returns the name of a node and of its server.
func (s Settings) NodeName(group string, index int) string {
	return fmt.Sprintf("%s%s-%d", s.namePrefix(), group, index)
}
