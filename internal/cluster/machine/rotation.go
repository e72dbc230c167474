package machine

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const otherCAs = "the CAs change"

// Rotatable reports whether an outdated node is to keep its server, as nothing changes but the CAs.
// One that is down could run no pod for that, unless it is only restarting for it.
func (in *Inventory) Rotatable(node spec.Node) bool {
	return in.Spec.Settings.Engine == spec.Kubernetes && in.MayRunPods(node) && in.Edited(node) == otherCAs && in.expiring(node) == "" &&
		(in.HalfRotated(node) || !in.NotReady(node))
}

// Rotation is the change for a Rotatable node. It restarts every pod there, so a plan must show it.
func (in *Inventory) Rotation(node spec.Node) reconcile.Change {
	change := Kind(node).Update(node.Name).To("certificates").With(reconcile.Destructive).As("restart " + node.Kind() + " {name} with new certificates")
	return change.Because(otherCAs).Toward(in.revision(node))
}

// Rotation is that of a batch of nodes.
type Rotation struct {
	nodes model.Nodes
	// recipients has, by node, the key that its secrets are sealed for.
	recipients sync.Map
}

// BeginRotation drains the nodes, once they have shown that they can follow.
func BeginRotation(ctx context.Context, e *task.Env, nodes model.Nodes) (*Rotation, error) {
	r := &Rotation{nodes: nodes}
	err := each(ctx, nodes, func(ctx context.Context, node spec.Node) error {
		told, own := tell(e.Cluster, node)
		return e.Ask(ctx, task.HealthTimeout, node.Name+" to make a key for its secrets", func(api engine.API) error {
			recipient, err := api.(engine.Rotator).PrepareRotation(ctx, told, own)
			r.recipients.Store(node.Name, recipient)
			return err
		})
	})
	if err != nil {
		return nil, r.stopped(err)
	}
	// A master that is cordoned and has no such mark is taken for one whose removal was interrupted.
	if err := each(ctx, nodes.Masters(), func(ctx context.Context, node spec.Node) error { return markRotating(ctx, e, node) }); err != nil {
		return nil, err
	}
	if podsMustStay(e, nodes) {
		return r, nil
	}
	if err := Drain(ctx, e, nodes); err != nil {
		return nil, err
	}
	return r, StopTraffic(ctx, e, nodes.Workers())
}

// Finish returns when the nodes and their pods have the cluster's CAs, and take traffic again.
// What they trust is noted last, so a later apply goes on with any that is unfinished.
func (r *Rotation) Finish(ctx context.Context, e *task.Env) error {
	trust := model.Trust(e.State.Keys)
	err := each(ctx, r.nodes, func(ctx context.Context, node spec.Node) error {
		if err := r.rotate(ctx, e, node, trust); err != nil {
			return err
		}
		return restartPods(ctx, e, node)
	})
	if err != nil {
		return r.stopped(err)
	}
	if err := resumeTraffic(ctx, e, r.nodes); err != nil {
		return err
	}
	return each(ctx, r.nodes, func(ctx context.Context, node spec.Node) error {
		return setMetadata(ctx, e, node, map[string]string{model.TrustKey: trust, model.RotatingKey: trust})
	})
}

func (r *Rotation) stopped(err error) error {
	return fmt.Errorf("%w\n\nThe rotation stops at %s. Remove the cause and apply again, or name the node in rebuild", err, phrase.Some(r.nodes.Names()))
}

func markRotating(ctx context.Context, e *task.Env, node spec.Node) error {
	trust := model.Trust(e.State.Keys)
	// On the way back from an unfinished one, the mark of that must last.
	if slices.Contains(model.Trusts(e.Server(node)), trust) {
		return nil
	}
	return setMetadata(ctx, e, node, map[string]string{model.RotatingKey: trust})
}

func (r *Rotation) rotate(ctx context.Context, e *task.Env, node spec.Node, trust string) error {
	if err := markRotating(ctx, e, node); err != nil {
		return err
	}
	told, own := tell(e.Cluster, node)
	recipient, _ := r.recipients.Load(node.Name)
	err := e.Ask(ctx, phaseTimeout, node.Name+" to restart with its new certificates", func(api engine.API) error {
		return api.(engine.Rotator).Rotate(ctx, told, own, recipient.(string), e.Now())
	})
	// Any master may be the one that publishes them.
	if err != nil || e.Present().Masters().Without(node).Any(func(master spec.Node) bool { return !e.TrustsOnly(master, trust) }) {
		return err
	}
	return e.Ask(ctx, task.HealthTimeout, "pods to get the new CAs", func(api engine.API) error { return api.(engine.Rotator).CheckCAsPublished(ctx, told) })
}

// restartPods is for those that a drain leaves. The node takes pods first, as a daemon may need one that has nowhere else to go.
func restartPods(ctx context.Context, e *task.Env, node spec.Node) error {
	var old []engine.Pod
	err := e.Ask(ctx, task.APITimeout, "the pods of "+node.Name, func(api engine.API) (err error) {
		old, err = api.(engine.Rotator).PodsOn(ctx, node.Name)
		return err
	})
	if err != nil {
		return err
	}
	if err := Uncordon(ctx, e, node); err != nil {
		return err
	}
	return e.Ask(ctx, task.HealthTimeout, "the daemons of "+node.Name+" to restart", func(api engine.API) error {
		return api.(engine.Rotator).RestartPods(ctx, node.Name, old)
	})
}
