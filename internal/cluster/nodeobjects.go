package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// nodeObjects plans the changes to Kubernetes' Nodes that need no new server.
func (c *comparison) nodeObjects() {
	if c.seen.Cluster == nil {
		c.refuseLabelEditsWithoutAPI()
		return
	}
	for _, node := range where(c.nodes, c.mayRunPods) {
		state, registered := c.state(node)
		if edits := state.Edits(c.want.Settings.Group(node.Group).NodeMarks); registered && len(edits) > 0 {
			c.add("mark node "+node.Name+": "+strings.Join(edits, ", "), "", afterAPI, func(ctx context.Context, r *run) error {
				return r.labelNodes(ctx, []spec.Node{node})
			})
		}
		if state.Cordoned && cmp.Or(c.outdated(node), c.sick[node.Name], c.halfRemoved(node)) == "" {
			c.add("uncordon node "+node.Name+", whose drain was interrupted", "", afterAPI, func(ctx context.Context, r *run) error {
				return r.uncordon(ctx, []spec.Node{node})
			})
		}
	}
	for _, node := range where(c.vanished(), func(n spec.Node) bool { return !n.Master() }) {
		c.add(forgetting(node), "", afterAPI, func(ctx context.Context, r *run) error { return r.forget(ctx, []spec.Node{node}) })
	}
}

// vanished lists the nodes that only the API still knows. One that is Ready has a machine, whoever's that is.
func (c *comparison) vanished() (nodes []spec.Node) {
	if c.seen.Cluster == nil {
		return nil
	}
	known := names(slices.Concat(c.present(), c.nodes))
	for _, name := range sortedKeys(c.seen.Cluster.Nodes) {
		node, ours := c.want.Settings.NodeNamed(name)
		if state := c.seen.Cluster.Nodes[name]; ours && !state.Ready && state.BootedServer != "" && !slices.Contains(known, name) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func forgetting(node spec.Node) string { return "forget node " + node.Name + ", which has no server" }

func (c *comparison) refuseLabelEditsWithoutAPI() {
	for _, group := range c.want.Settings.Groups {
		was := c.record.Applied.Settings.Group(group.Name)
		same := maps.Equal(was.NodeLabels, group.NodeLabels) && slices.Equal(was.NodeTaints, group.NodeTaints)
		if !same && slices.ContainsFunc(where(c.nodes, inGroup(group.Name)), c.mayRunPods) {
			c.refuse("change the labels or taints of group "+group.Name, whyNoAPI)
		}
	}
}

func (r *run) labelNodes(ctx context.Context, nodes []spec.Node) error {
	return r.askEach(ctx, nodes, "a node to be labelled", func(api engine.API, n spec.Node) error {
		return api.SetLabelsAndTaints(ctx, n.Name, r.want.Settings.Group(n.Group).NodeMarks)
	})
}
