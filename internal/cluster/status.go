package cluster

import (
	"cmp"
	"net/netip"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Health is Magnum's health_status.
type Health string

// A cluster is healthy if all its nodes are Ready. It is unknown if its servers
// run and its API is out of reach.
const (
	Healthy   Health = "HEALTHY"
	Unhealthy Health = "UNHEALTHY"
	Unknown   Health = "UNKNOWN"
)

// Health is that of the cluster as last seen.
func (r *Record) Health() Health {
	v := r.view()
	nodes := where(v.present(), func(n spec.Node) bool { return !n.Temporary })
	down := func(n spec.Node) bool {
		return slices.Contains([]string{"", cloud.ServerStopped, cloud.ServerFailed}, v.server(n).Status) || v.notReady(n)
	}
	switch {
	case len(nodes) < r.Applied.Settings.NodeCount() || slices.ContainsFunc(nodes, down):
		return Unhealthy
	case r.Seen.Cluster == nil:
		return Unknown
	default:
		return Healthy
	}
}

func (r *Record) view() view { return view{record: r, seen: r.Seen, want: r.Applied} }

// apiURL is the API's address for clients, or empty if it has none yet.
func (v view) apiURL() string {
	address := v.endpoints().API
	if v.want.Settings.PublicAPI {
		address = v.endpoints().PublicAPI
	}
	return v.urlOf(address, v.want.Settings.APIPort)
}

func (v view) urlOf(address netip.Addr, port int) string {
	if !address.IsValid() {
		return ""
	}
	return v.want.traits().Scheme + "://" + netip.AddrPortFrom(address, uint16(port)).String()
}

// Summary is what a cluster shows of itself. What it lacks is empty.
type Summary struct {
	APIURL, EtcdURL               string
	NetworkID, SubnetID, RouterID string
	MasterGroupID, WorkerGroupID  string
	Nodes                         []NodeSummary
}

// NodeSummary is a node that has at least its port.
type NodeSummary struct {
	spec.Node
	ServerID          string
	Private, Floating netip.Addr
}

// Summary describes the cluster as last seen.
func (r *Record) Summary() Summary {
	v := r.view()
	s := Summary{
		APIURL:        v.apiURL(),
		EtcdURL:       v.urlOf(v.endpoints().Etcd, v.want.traits().Store.First),
		NetworkID:     v.networkID(),
		SubnetID:      v.subnetID(),
		RouterID:      cmp.Or(append([]string{v.seen.Routers.Get(roleRouter).ID}, v.seen.AttachedRouters...)...),
		MasterGroupID: v.seen.SecurityGroups.Get(roleMasters).ID,
		WorkerGroupID: v.seen.SecurityGroups.Get(roleWorkers).ID,
	}
	for _, node := range v.present() {
		if !node.Temporary && v.seen.Ports.Has(nodeRole(node)) {
			s.Nodes = append(s.Nodes, v.summarize(node))
		}
	}
	return s
}

// NodeOutlook is a node as an apply will leave it. What is new is not known yet.
type NodeOutlook struct {
	NodeSummary
	NewServer, NewPort, NewFloatingIP bool
}

// Outlook lists the nodes that the plan leaves, in the order of a Summary. The record of a new cluster is nil.
func (p Plan) Outlook(record *Record, want Desired) []NodeOutlook {
	v := view{record: cmp.Or(record, &Record{Seen: &Inventory{}}), want: want}
	v.seen = v.record.Seen
	nodes := where(v.present(), func(n spec.Node) bool { return !n.Temporary && v.seen.Ports.Has(nodeRole(n)) })
	if !p.holdsRepairs {
		nodes = append(nodes, without(p.nodes, nodes)...)
	}
	for _, pair := range p.successors {
		nodes = append(without(nodes, pair[:]), pair[1])
	}
	nodes = without(nodes, p.departing)
	slices.SortFunc(nodes, inOrder)
	renewed, outlook := nameSet(p.newNodes), make([]NodeOutlook, len(nodes))
	for i, node := range nodes {
		n := NodeOutlook{NodeSummary: v.summarize(node), NewServer: renewed[node.Name], NewPort: !v.seen.Ports.Has(nodeRole(node))}
		if !v.hasOwnFloatingIP(node) && !v.hasAPIFloatingIP(node) {
			n.Floating = netip.Addr{}
		} else {
			n.NewFloatingIP = !n.Floating.IsValid()
		}
		outlook[i] = n
	}
	return outlook
}

func (v view) summarize(node spec.Node) NodeSummary {
	role := nodeRole(node)
	ip := v.seen.FloatingIPs.Get(role)
	if v.hasAPIFloatingIP(node) {
		ip = v.apiIP()
	}
	return NodeSummary{Node: node, ServerID: v.seen.Servers.Get(role).ID, Private: v.seen.Ports.Get(role).Address(), Floating: ip.Address}
}
