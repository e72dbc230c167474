package machine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/infra"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const nodeObject reconcile.Kind = "node"

// PlanNodeObjects plans the changes to Kubernetes' Nodes that need no new server.
func PlanNodeObjects(p *task.Plan, in *Inventory) {
	running, after := in.Staying.Where(p.MayRunPods), infra.AfterAPI(p)
	if p.Observed.API == nil {
		for _, group := range p.Spec.Settings.Groups {
			was := p.State.Applied.Settings.Group(group.Name)
			same := maps.Equal(was.NodeLabels, group.NodeLabels) && slices.Equal(was.NodeTaints, group.NodeTaints)
			if !same && len(running.InGroup(group.Name)) > 0 {
				p.Refuse("change the labels or taints of group "+group.Name, task.WhyNoAPI)
			}
		}
		return
	}
	for _, node := range running {
		state, registered := p.NodeState(node)
		if edits := state.Edits(labelsOf(p.Cluster, node)); registered && len(edits) > 0 {
			change := nodeObject.Update(node.Name).To(strings.Join(edits, ", ")).As("update node {name}: {value}")
			// A node that no apply has seen come up lacks its host's label. That alone is not worth one.
			if len(state.Edits(p.Spec.Settings.Group(node.Group).LabelsAndTaints)) == 0 {
				change = change.Hidden()
			}
			p.Add(change, after, func(ctx context.Context, e *task.Env) error { return setLabels(ctx, e, node) })
		}
		if state.Cordoned && cmp.Or(in.Outdated(node), in.Unhealthy[node.Name], in.HalfRemoved(node)) == "" {
			change := nodeObject.Update(node.Name).To("schedulable").As("uncordon node {name}, whose drain was interrupted")
			p.Add(change, after, func(ctx context.Context, e *task.Env) error { return Uncordon(ctx, e, node) })
		}
	}
	for _, node := range in.Vanished().Workers() {
		p.Add(Forgetting(node, ""), after, func(ctx context.Context, e *task.Env) error { return Forget(ctx, e, node) })
	}
}

// Forgetting is the change that deletes the Node of a node that has vanished. also is what else that takes.
func Forgetting(node spec.Node, also string) reconcile.Change {
	return nodeObject.Delete(node.Name).With(reconcile.Harmless).As("forget node {name}, which has no server" + also)
}

// Forget deletes the Nodes of nodes without a server. That frees their pods, and
// their names: kubeadm does not join under that of a Node which still looks Ready.
func Forget(ctx context.Context, e *task.Env, nodes ...spec.Node) error {
	if !e.ReachesAPI {
		return nil
	}
	return e.AskEach(ctx, nodes, "a Node to be deleted", engine.API.Forget)
}

// Discard deletes the servers of drained nodes, and then their Nodes.
func Discard(ctx context.Context, e *task.Env, nodes ...spec.Node) error {
	named := model.Nodes(nodes).NameSet()
	doomed := slices.DeleteFunc(e.Observed.Servers.All(), func(s cloud.Server) bool { return !named[model.NodeName(s)] })
	if err := infra.DeleteServers(ctx, e, doomed...); err != nil {
		return err
	}
	return Forget(ctx, e, nodes...)
}

// Uncordon lets the nodes take pods again.
func Uncordon(ctx context.Context, e *task.Env, nodes ...spec.Node) error {
	return e.AskEach(ctx, nodes, "a node to be uncordoned", engine.API.Uncordon)
}

func setLabels(ctx context.Context, e *task.Env, nodes ...spec.Node) error {
	return e.AskEach(ctx, nodes, "a node to be labelled", func(api engine.API, ctx context.Context, name string) error {
		node, _ := e.Spec.Settings.NodeNamed(name)
		return api.SetLabelsAndTaints(ctx, name, labelsOf(e.Cluster, node))
	})
}

// hostLabel is the Sovereign Cloud Stack's. A node cannot know its host, and a migration changes that.
const hostLabel = "topology.scs.community/host-id"

func labelsOf(c *model.Cluster, node spec.Node) spec.LabelsAndTaints {
	want := c.Spec.Settings.Group(node.Group).LabelsAndTaints
	if host := c.Server(node).HostID; host != "" && c.Spec.Settings.Production() {
		want.NodeLabels = lo.Assign(map[string]string{hostLabel: host}, want.NodeLabels)
	}
	return want
}

// learnHosts is for new servers, which were last read before Nova had placed them.
func learnHosts(ctx context.Context, e *task.Env, nodes model.Nodes) error {
	var reading errgroup.Group
	for _, node := range nodes {
		if server := e.Server(node); server.HostID == "" && e.Spec.Settings.Production() {
			reading.Go(func() error {
				now, err := e.Cloud.GetServer(ctx, server.ID)
				server.HostID = now.HostID
				return e.Observed.Servers.Keep(server, err)
			})
		}
	}
	return reading.Wait()
}
