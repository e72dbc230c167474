package machine

import (
	"context"
	"fmt"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/netdriver"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
	"terraform.local/local/terraform-provider-bay/internal/versions"
)

const (
	downloadsAtOnce = 10
	// phaseTimeout has room for slow downloads, and for a node to wait on its programs and undo its change.
	phaseTimeout = 30 * time.Minute
)

// versionSettings are all that an upgrade in place can change.
var versionSettings = []string{spec.KubeTag, spec.EtcdTag, spec.CoreDNSTag, netdriver.CalicoTag}

// Upgradable reports whether an outdated node is to keep its server.
func (in *Inventory) Upgradable(node spec.Node) bool {
	if !in.RolloutOf(node.Group).InPlace || !in.MayRunPods(node) || len(in.otherEdits(node)) > 0 || in.expiring(node) != "" {
		return false
	}
	had, _ := madeFrom(in.Cluster, node)
	_, begun := in.Versions(node)
	others := lo.OmitByKeys(Settings(in.Spec, node), versionSettings).Differences(lo.OmitByKeys(had, versionSettings))
	return had != nil && len(others) == 0 && !spec.Older(release(in.Cluster, node), begun)
}

// Upgrade is the change for an Upgradable node.
func (in *Inventory) Upgrade(node spec.Node) reconcile.Change {
	return UpgradeOf(node).Because(in.Edited(node)).Toward(in.revision(node))
}

// UpgradeOf restarts the node's programs, so a plan must show it.
func UpgradeOf(node spec.Node) reconcile.Change {
	return Kind(node).Update(node.Name).With(reconcile.Destructive).As("upgrade " + node.Kind() + " {name} in place")
}

func release(c *model.Cluster, node spec.Node) string {
	return c.Spec.Settings.LabelsOf(node.Group)[spec.KubeTag]
}

// Download comes before the nodes are touched, so that a version which cannot be had stops none.
// It then has the next of the whole upgrade's nodes begin, as those would otherwise only wait.
func Download(ctx context.Context, e *task.Env, nodes, whole model.Nodes) error {
	fresh := nodes.Except(e.HalfUpgraded)
	if err := e.Ask(ctx, task.HealthTimeout, "the nodes to be Ready", func(api engine.API) error { return CheckReady(ctx, api, fresh) }); err != nil {
		return fmt.Errorf("the upgrade stops, as %w. Fix that, or name the node in rebuild", err)
	}
	if err := each(ctx, fresh, func(ctx context.Context, node spec.Node) error { return runPhase(ctx, e, node, engine.Download) }); err != nil {
		return err
	}
	waiting := whole.Without(nodes...).Where(func(n spec.Node) bool {
		_, begun := e.Versions(n)
		return begun != release(e.Cluster, n) && !e.HalfUpgraded(n)
	})
	api, err := e.API()
	if err != nil {
		return err
	}
	for _, node := range lo.Subset(waiting, 0, uint(len(nodes))) {
		told, own := tell(e.Cluster, node)
		_ = api.(engine.Upgrader).Upgrade(ctx, told, own, engine.Download) // its own turn waits for it, and tells of a failure
	}
	return nil
}

// DrainForUpgrade drains those of the nodes whose kubelets are to change their minor version, as Kubernetes requires.
func DrainForUpgrade(ctx context.Context, e *task.Env, nodes model.Nodes) error {
	if podsMustStay(e, nodes) {
		return nil
	}
	nodes = nodes.Where(func(n spec.Node) bool {
		running, _ := e.Versions(n)
		// One that is still cordoned from an interrupted upgrade was drained before that began.
		return versions.MinorOf(running) != versions.MinorOf(release(e.Cluster, n)) && (!e.HalfUpgraded(n) || !e.Cordoned(n))
	})
	if err := Drain(ctx, e, nodes); err != nil {
		return err
	}
	return StopTraffic(ctx, e, nodes.Workers())
}

// UpgradeInPlace returns when the nodes run their new version and take pods again.
// Their spec hashes change last, so a later apply goes on with any that is unfinished.
func UpgradeInPlace(ctx context.Context, e *task.Env, nodes model.Nodes) error {
	err := each(ctx, nodes, func(ctx context.Context, node spec.Node) error {
		if err := setMetadata(ctx, e, node, map[string]string{model.UpgradingKey: release(e.Cluster, node)}); err != nil {
			return err
		}
		if err := runPhase(ctx, e, node, engine.Install); err != nil {
			return err
		}
		return e.Ask(ctx, task.HealthTimeout, node.Name+" to run its new version", func(api engine.API) error {
			return api.(engine.Upgrader).CheckUpgraded(ctx, node.Name, release(e.Cluster, node))
		})
	})
	if err != nil {
		return fmt.Errorf("%w\n\nThe upgrade stops at %s. Remove the cause and apply again, or name the node in rebuild", err, phrase.Some(nodes.Names()))
	}
	if err := Uncordon(ctx, e, nodes...); err != nil {
		return err
	}
	if err := resumeTraffic(ctx, e, nodes); err != nil {
		return err
	}
	return each(ctx, nodes, func(ctx context.Context, node spec.Node) error {
		return setMetadata(ctx, e, node, lo.PickByKeys(metadataOf(e.Cluster, node, e.Now()), []string{model.SpecHashKey, model.VersionKey}))
	})
}

func runPhase(ctx context.Context, e *task.Env, node spec.Node, phase engine.Phase) error {
	told, own := tell(e.Cluster, node)
	what := fmt.Sprintf("%s to %s %s", node.Name, phase, release(e.Cluster, node))
	if err := e.Ask(ctx, phaseTimeout, what, func(api engine.API) error { return api.(engine.Upgrader).Upgrade(ctx, told, own, phase) }); err != nil {
		return fmt.Errorf("waiting for %s: %w", what, err)
	}
	return nil
}

func setMetadata(ctx context.Context, e *task.Env, node spec.Node, items map[string]string) error {
	server := e.Server(node)
	server.Metadata = lo.Assign(server.Metadata, items)
	return e.Observed.Servers.Keep(server, e.Cloud.SetMetadata(ctx, server, items))
}

func each(ctx context.Context, nodes model.Nodes, do func(context.Context, spec.Node) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(downloadsAtOnce)
	for _, node := range nodes {
		group.Go(func() error { return do(ctx, node) })
	}
	return group.Wait()
}
