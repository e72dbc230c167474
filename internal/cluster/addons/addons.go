// Package addons installs, updates and removes a cluster's add-ons, and keeps their cloud credential.
package addons

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/balancer"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/machine"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	addonKind reconcile.Kind = "add-on"

	// addonTimeout bounds the wait for add-ons' pods. One that does not come up is a warning, as the cluster works without.
	addonTimeout = 5 * time.Minute
	// agentTimeout is for an agent without which no pod works. It waits for amphorae to boot.
	agentTimeout = 20 * time.Minute
)

// Plan comes last, when every node that the add-ons are to run on is there.
func Plan(p *task.Plan) {
	s, installed := p.Spec.Settings, p.State.Installed
	warnOfBackups(p)
	warnOfUnfilteredNodes(p)
	if p.StartingOver {
		installed = engine.Installed{}
	}
	if p.Restoring {
		for _, old := range Revocable(p.Cluster) {
			p.Announce(revocation(p, old).Because("unless it is the snapshot's"))
		}
	}
	if p.Restoring || p.InFlight.SkipsAddons {
		return
	}
	var changes reconcile.Changes
	var steps []task.Run
	step := func(change reconcile.Change, run task.Run) {
		if !p.State.Provisioned || p.Can(change, p.NeedsAPI(task.WhyNoAPI)) {
			changes, steps = append(changes, change), append(steps, run)
		}
	}

	var renewed []engine.Holder
	for _, holder := range holders(s) {
		if change, needed := credentialChange(p.Cluster, holder, *installed.CredentialOf(holder)); needed {
			renewed = append(renewed, holder)
			step(change, func(ctx context.Context, e *task.Env) error { return renewCredential(ctx, e, holder) })
		}
	}
	var started []addon.Addon
	leftToMaster := !p.State.Provisioned && p.NewServers.Has(s.Node(spec.MasterGroup, 0))
	for _, a := range s.Addons() {
		if a.AtBoot && leftToMaster {
			started, changes = append(started, a), append(changes, switchOn(a))
		} else if change, needed := installation(p.Cluster, a, installed, slices.Contains(renewed, holderOf(a))); needed && !p.Has(addonKind.Named(a.Title)) {
			started = append(started, a)
			step(change, func(ctx context.Context, e *task.Env) error { return install(ctx, e, a) })
		}
	}
	for _, name := range slices.Sorted(maps.Keys(installed.Addons)) {
		// One that this release does not know is a later one's.
		if a, known := addon.Find(name); known && !s.HasAddon(name) {
			step(addonKind.Delete(a.Title).As("switch off {name}"), func(ctx context.Context, e *task.Env) error { return uninstall(ctx, e, a) })
		}
	}
	for _, holder := range lo.Without(engine.Holders, holders(s)...) {
		if change, needed := credentialChange(p.Cluster, holder, *installed.CredentialOf(holder)); needed {
			renewed = append(renewed, holder)
			step(change, func(ctx context.Context, e *task.Env) error {
				return keepCredential(ctx, e, holder, engine.Credential{})
			})
		}
	}
	if len(steps) == 0 {
		if len(started) > 0 {
			p.AddAll(changes, machine.AfterBoot, func(ctx context.Context, e *task.Env) error { return awaitIfAsked(ctx, e, started) })
		}
		if p.ReachesAPI || !p.State.Provisioned {
			PlanRevocations(p, inUse(installed)...)
		}
		return
	}
	p.Then(changes, func(ctx context.Context, e *task.Env) error { return changeAddons(ctx, e, steps, started) })
	for _, old := range Revocable(p.Cluster, inUse(installed, renewed...)...) {
		p.Announce(revocation(p, old))
	}
}

// PlanRevocationOfAdmins comes before the nodes' changes. If one of those fails, the new kubeconfig must work, and the old ones not.
func PlanRevocationOfAdmins(p *task.Plan) {
	a, _ := addon.Find(addon.AdministratorsName)
	if _, there := p.State.Installed.Addons[a.Name]; !there || !p.Spec.Settings.HasAddon(a.Name) || p.Observed.API == nil {
		return
	}
	if change, needed := installation(p.Cluster, a, p.State.Installed, false); needed {
		p.Then(reconcile.Changes{change}, func(ctx context.Context, e *task.Env) error { return install(ctx, e, a) })
	}
}

func switchOn(a addon.Addon) reconcile.Change {
	return addonKind.Create(a.Title).As("switch on {name}")
}

// installation reports whether an add-on's objects must be applied.
func installation(c *model.Cluster, a addon.Addon, installed engine.Installed, newCredential bool) (change reconcile.Change, needed bool) {
	switch hash, there := installed.Addons[a.Name]; {
	case !there:
		return switchOn(a), true
	case hash == "":
		return addonKind.Update(a.Title).To("complete").As("repair {name}, which is incomplete"), true
	default:
		return addonKind.Update(a.Title).As("update {name}"), (a.Credential && newCredential) || hash != c.AddonHash(a, *installed.CredentialOf(holderOf(a)))
	}
}

func changeAddons(ctx context.Context, e *task.Env, steps []task.Run, started []addon.Addon) error {
	if !e.State.Provisioned && e.AwaitAPI(ctx) != nil {
		Skip(e)
		return cmp.Or(context.Cause(ctx), reconcile.ErrSkipped)
	}
	if slices.ContainsFunc(started, func(a addon.Addon) bool { return a.CloudService == addon.Octavia }) {
		if err := learnProvider(ctx, e); err != nil {
			return err
		}
	}
	for _, run := range steps {
		if err := run(ctx, e); err != nil {
			return err
		}
	}
	return awaitAll(ctx, e, started)
}

// awaitIfAsked is for those that the first master installs, which need neither an apply that waits nor the API.
func awaitIfAsked(ctx context.Context, e *task.Env, started []addon.Addon) error {
	if !e.WaitForReady || !e.MayReach() || e.AwaitAPI(ctx) != nil {
		return context.Cause(ctx)
	}
	return awaitAll(ctx, e, started)
}

func awaitAll(ctx context.Context, e *task.Env, started []addon.Addon) error {
	for _, a := range started {
		if err := await(ctx, e, a); err != nil {
			return err
		}
	}
	return nil
}

// learnProvider finds out for the add-ons whether the default is OVN, unless a load balancer of the cluster's has shown it.
func learnProvider(ctx context.Context, e *task.Env) error {
	s := e.Spec.Settings
	if s.Labels[spec.OctaviaProvider] != "" || e.DefaultIsOVN() || (len(s.Balancers()) > 0 && e.Spec.BalancerFlavorID == "") {
		return nil
	}
	err := e.Octavia().RuleOutOVN(ctx, e.SubnetID())
	if errors.Is(err, balancer.ErrDefaultIsOVN) && !s.NativePods() && s.Labels[spec.NodePortSources] == "" {
		e.Warn("Services will have OVN's load balancers", "Those keep each client's address, and the NodePorts admit only the nodes' subnet. Name the clients in the label "+spec.NodePortSources+".")
	}
	return lo.Ternary(cloud.Refused(err), nil, err) // the add-ons may have a role or quota that the user lacks
}

// Skip is for a new cluster whose API is out of reach. An error would taint one that is sound.
func Skip(e *task.Env) {
	e.InFlight.SkipsAddons = true
	if lo.EveryBy(e.Spec.Settings.Addons(), func(a addon.Addon) bool { return e.State.Installed.Addons[a.Name] != "" }) {
		return // the first master has seen to them
	}
	summary := "The add-ons are not installed"
	if e.Spec.Settings.NativePods() {
		summary = "The agent is not installed, so no pod has a network"
	}
	e.Warn(summary, "That is done through the cluster's API, which does not answer here. "+task.BringInReach+" Then apply again, without repair = false.")
}

// ask is Env.Ask for an engine with add-ons. Validation lets no other have any.
func ask(ctx context.Context, e *task.Env, what string, call func(engine.Installer) error) error {
	err := e.Ask(ctx, task.APITimeout, what, func(api engine.API) error {
		installer, ok := api.(engine.Installer)
		if !ok {
			return engine.Permanent{Err: errors.New("this engine has no add-ons")}
		}
		return call(installer)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
}

func install(ctx context.Context, e *task.Env, a addon.Addon) error {
	return ask(ctx, e, "installing "+a.Title, func(installer engine.Installer) (err error) {
		var credential engine.Credential
		if a.Credential {
			if credential, err = installer.Credential(ctx, holderOf(a)); err != nil {
				return err
			}
		}
		rendered, err := e.RenderAddon(a, credential)
		if err != nil {
			return engine.Permanent{Err: err}
		}
		if err := installer.Install(ctx, rendered); err != nil {
			return err
		}
		e.State.Installed.Addons = lo.Assign(e.State.Installed.Addons, map[string]string{a.Name: rendered.SpecHash})
		return nil
	})
}

func uninstall(ctx context.Context, e *task.Env, a addon.Addon) error {
	err := ask(ctx, e, "switching off "+a.Title, func(installer engine.Installer) error { return installer.Uninstall(ctx, a.Name) })
	if err == nil {
		delete(e.State.Installed.Addons, a.Name)
	}
	return err
}

func await(ctx context.Context, e *task.Env, a addon.Addon) error {
	essential, timeout := a.Name == addon.AgentName && e.Spec.Settings.NativePods(), addonTimeout
	if essential {
		timeout = agentTimeout
	}
	err := e.AwaitAddon(ctx, timeout, a.Name, a.Title)
	if err != nil && essential {
		return fmt.Errorf("new pods and Services get no network: %w\n\nFor the cause, run: kubectl --namespace kube-system logs --selector k8s-app=bay-agent", err)
	}
	if err != nil && ctx.Err() == nil {
		e.Warn("An add-on does not work yet", fmt.Sprintf("The objects of %s are installed, but %s. See its pods in kube-system.", a.Title, err))
	}
	return context.Cause(ctx)
}
