package planner

import (
	"net/netip"

	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
)

// NodeOutlook is a node as an apply will leave it. What is new is not known yet.
type NodeOutlook struct {
	model.NodeSummary
	NewServer, NewPort, NewFloatingIP bool
}

// Outlook lists the nodes that the plan leaves, in the order of a Summary.
func (r Result) Outlook() (outlook []NodeOutlook) {
	nodes := r.Listed()
	if !r.HoldsRepairs {
		nodes = append(nodes, r.Staying.Without(nodes...)...)
	}
	for _, pair := range r.Successions {
		nodes = append(nodes.Without(pair[:]...), pair[1])
	}
	renewed := r.NewServers.NameSet()
	for _, node := range nodes.Without(r.Departing...).Sorted() {
		n := NodeOutlook{NodeSummary: r.Summarize(node), NewServer: renewed[node.Name], NewPort: !r.HasPort(node)}
		if r.Spec.HasOwnFloatingIP(node) || r.Spec.HasAPIFloatingIP(node) {
			n.NewFloatingIP = !n.Floating.IsValid()
		} else {
			n.Floating = netip.Addr{}
		}
		outlook = append(outlook, n)
	}
	return outlook
}
