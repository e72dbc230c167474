package model

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/samber/lo"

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

// Health is that of the cluster as last observed.
func (c *Cluster) Health() Health {
	nodes := c.Present().Except(func(n spec.Node) bool { return n.Surge })
	down := func(n spec.Node) bool {
		return slices.Contains([]string{"", cloud.ServerStopped, cloud.ServerFailed}, c.Server(n).Status) || c.NotReady(n)
	}
	switch {
	case len(nodes) < lo.SumBy(c.Spec.Settings.Groups, spec.Group.Least) || nodes.Any(down):
		return Unhealthy
	case c.Observed.API == nil:
		return Unknown
	default:
		return Healthy
	}
}

// Version is the Kubernetes of the oldest master that works, or else the one that is wanted.
func (c *Cluster) Version() (oldest string) {
	for _, master := range c.Present().Masters().Where(c.MayRunPods) {
		if version := c.Server(master).Metadata[VersionKey]; version != "" && (oldest == "" || spec.Older(version, oldest)) {
			oldest = version
		}
	}
	return cmp.Or(oldest, c.Spec.Settings.Labels[spec.KubeTag])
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

// Summary describes the cluster as last observed.
func (c *Cluster) Summary() Summary {
	s := Summary{
		APIURL:        c.APIURL(),
		EtcdURL:       c.Spec.urlOf(c.Endpoints().Etcd, c.Spec.Traits().Store.First),
		NetworkID:     c.NetworkID(),
		SubnetID:      c.SubnetID(),
		RouterID:      cmp.Or(append([]string{c.Observed.Routers.Get(RoleRouter).ID}, c.Observed.AttachedRouters...)...),
		MasterGroupID: c.Observed.SecurityGroups.Get(RoleMasters).ID,
		WorkerGroupID: c.Observed.SecurityGroups.Get(RoleWorkers).ID,
	}
	for _, node := range c.Listed() {
		s.Nodes = append(s.Nodes, c.Summarize(node))
	}
	return s
}

// Listed returns the nodes of a Summary.
func (c *Cluster) Listed() Nodes {
	return c.Present().Where(func(n spec.Node) bool { return !n.Surge && c.HasPort(n) })
}

// Summarize describes one node.
func (c *Cluster) Summarize(node spec.Node) NodeSummary {
	ip := c.Observed.FloatingIPs.Get(NodeRole(node))
	if c.Spec.HasAPIFloatingIP(node) {
		ip = c.APIFloatingIP()
	}
	return NodeSummary{Node: node, ServerID: c.Server(node).ID, Private: c.Port(node).Address(), Floating: ip.Address}
}
