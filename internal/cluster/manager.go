package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"terraform.local/local/terraform-provider-bay/internal/balancer"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/converge"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/graph"
)

// apiGraceTicks is the wait for an API that should answer.
const apiGraceTicks = 30

// Manager carries out one Terraform operation on a cluster.
type Manager struct {
	Cloud *cloud.Client
	converge.Pace
	// WaitForReady makes an apply wait for new nodes, and not only for their servers.
	WaitForReady bool
	// APIProxy, if set, is the way to the Kubernetes API.
	APIProxy *url.URL
	// Warn tells the user of something once the operation is over.
	Warn func(summary, detail string)
	// Arguments are those that an import is to find if the apply is killed.
	Arguments json.RawMessage
	// DeleteVolumes makes a destroy take the volumes that the cluster has made for its claims.
	DeleteVolumes bool
	// Now is the clock, if not the machine's.
	Now func() time.Time

	// destroying makes an observation look even where the state knows of nothing.
	destroying bool
	// check, in a Create, says in the plan's place whether changes may go ahead.
	check func(Plan) error
}

func (m Manager) now() time.Time {
	if m.Now != nil {
		return m.Now()
	}
	return time.Now()
}

// run is one pass's changes at work.
type run struct {
	Manager
	view
	// reachesAPI is false if the changes must do without the Kubernetes API.
	reachesAPI bool
	// mu guards record.Boots.
	mu sync.Mutex
	// keyName is the keypair to name in Nova, if any.
	keyName func() (string, error)
	// creatingServers is held from the making of a server's user-data until Nova has it.
	creatingServers *semaphore.Weighted
}

// Apply brings a cluster to what is wanted: it builds, resumes, changes and mends. Of what disrupts, it does
// only what a plan from the record's observation shows. The record is kept up to date, also when it fails.
func (m Manager) Apply(ctx context.Context, record *Record, want Desired) error {
	shown, anchor := Compare(record, want), record.Seen.SecurityGroups.Get(roleMasters).Mark
	record.promise(shown, want)
	// What an unfinished cluster lacks may be the way to its API.
	if record.Served && record.Creating && m.mayReach(want) {
		record.promised.withoutAPI, record.promised.expectsAPI = false, true
	}
	if err := m.Retry(ctx, func(ctx context.Context) error { return m.lookAgain(ctx, record) }); err != nil {
		return err
	}
	plan := Compare(record, want)
	if err := m.vet(plan, shown); err != nil {
		return fmt.Errorf("nothing was changed. %w", err)
	}
	want, err := m.repin(ctx, record, want, plan.newNodes)
	if err == nil && !record.promised.quotasChecked {
		err = m.needQuotas(ctx, Compare(record, want)) // a flavor may have a new size
	}
	if err != nil {
		return err
	}

	// Midway overrides repair = false, so a plan that was empty for that reason must not be made again.
	if record.Created() && len(plan.changes) == 0 {
		record.begin(plan, want)
	} else if err := m.carryOut(ctx, record, anchor, func(ctx context.Context) error {
		record.begin(plan, want)
		return m.reconcile(ctx, record, plan.obstacles, shown)
	}); err != nil {
		return err
	}
	record.Midway = false
	if len(plan.obstacles) == 0 {
		record.Previous, record.PreviousDefaults = nil, nil
	}
	if record.promised.withoutAPI {
		record.heard(m.look(ctx, record.view(), m.WaitForReady && m.mayReach(record.Applied)))
	}
	if warning := record.view().oldRuntimes(); warning != "" {
		m.Warn("Nodes have an unsupported containerd", warning)
	}
	record.spendSnapshot()
	return nil
}

// promise notes what the plan that the user was shown has settled.
func (r *Record) promise(shown Plan, want Desired) {
	r.Applied.Brought = want.Brought
	r.promised.leaving, r.promised.renewed, r.promised.withoutAPI = names(shown.leaving), shown.Renewed, !shown.reachesAPI
	r.promised.expectsAPI = r.Seen.Cluster != nil
	r.promised.braked, r.promised.existing = shown.spared != nil, map[string]bool{}
	for _, port := range r.Seen.Ports.All() {
		r.promised.existing[port.ID] = true
	}
	for _, credential := range r.view().revocable(engine.Credential{}) {
		r.promised.existing[credential.ID] = true
	}
	for _, secret := range r.Seen.Secrets {
		r.promised.existing[secret.ID] = true
	}
}

func (r *Record) begin(plan Plan, want Desired) {
	if r.Served {
		r.Previous, r.Midway, r.promised.holdsRepairs = new(r.baseline()), true, plan.holdsRepairs
	}
	r.Adopt(want)
}

// carryOut runs work with the cluster's lock, and finishes a Create.
func (m Manager) carryOut(ctx context.Context, record *Record, anchor cloud.Mark, work func(context.Context) error) error {
	began := false
	err := m.locked(ctx, record, anchor, func(ctx context.Context, disturbed bool) error {
		if disturbed {
			if err := m.lookAgain(ctx, record); err != nil {
				return err
			}
		}
		began = true
		if err := work(ctx); err != nil || record.Created() {
			return err
		}
		return m.finish(ctx, record)
	})
	if err != nil && began {
		// The state should show what was made, even after a timeout or an interrupt.
		interrupted := ctx.Err() != nil
		ctx, cancel := converge.Afterwards(ctx)
		defer cancel()
		if m.Refresh(ctx, record) == nil { // or else the next refresh looks again
			(&run{Manager: m, view: record.view()}).unsealRest(ctx, !interrupted)
		}
	}
	return err
}

// lookAgain gives an API that has answered before the time to do so again. One that
// the plan has not seen is left to the next, or the apply would do what was not shown.
func (m Manager) lookAgain(ctx context.Context, record *Record) (err error) {
	if record.promised.withoutAPI {
		return m.observe(ctx, record)
	}
	answered := record.promised.expectsAPI || record.Seen.Cluster != nil
	if err := m.Refresh(ctx, record); err != nil || !answered || record.Seen.Cluster != nil {
		return err
	}
	// If it stays silent, the comparison says what that stands in the way of.
	_ = m.insist(ctx, apiGraceTicks, "the cluster's API", func() error {
		if record.heard(m.look(ctx, record.view(), false)); record.Seen.Cluster == nil {
			return errors.New("no answer")
		}
		return nil
	})
	return nil
}

// Adopt makes want what the cluster is held to from now on.
func (r *Record) Adopt(want Desired) {
	r.keepDefaults(want)
	r.Applied = want
	r.AddedGroups = sortedSet(slices.AppendSeq(r.AddedGroups, maps.Values(want.SecurityGroups)))
	r.spendSnapshot()
}

// reconcile fails at any obstacle but those that the plan has warned of.
func (m Manager) reconcile(ctx context.Context, record *Record, known []obstacle, shown Plan) error {
	if !m.WaitForReady {
		maps.DeleteFunc(record.Boots, func(_ string, boot Boot) bool { return boot == bootRunning })
	}
	held, editDone := record.promised.holdsRepairs, false
	return m.loop(ctx, record, graph.StopAll, func(failure error) (Plan, error) {
		// What a pass that has succeeded leaves to do is no part of the edit, except the add-ons after a restore.
		record.promised.holdsRepairs = held || (editDone && failure == nil && record.Created())
		plan := Compare(record, record.Applied)
		editDone = !plan.restoring
		// The first master may have come up since the last look.
		if plan.startOver {
			if m.settleServed(ctx, record); record.Served {
				plan = Compare(record, record.Applied)
			}
		}
		plan.judge(Plan{obstacles: known})
		// A fault may have ended the last pass while it rebuilt the API's load balancer.
		if record.promised.expectsAPI && record.Seen.Cluster == nil {
			plan, editDone = plan.mendingTheWayIn(), false
		}
		return plan, m.vet(plan, shown)
	}, m.lookAgain)
}

// loop acts and observes until compare finds nothing to do in record.Seen. It tells compare how the last pass has ended.
func (m Manager) loop(ctx context.Context, record *Record, policy graph.Policy, compare func(failure error) (Plan, error), observe func(context.Context, *Record) error) error {
	var failure error
	return m.Loop(ctx, func() (converge.Pass, error) {
		plan, err := compare(failure)
		pass := converge.Pass{Changes: plan.Changes()}
		if len(plan.changes) > 0 {
			pass.Act = func(ctx context.Context) error { failure = m.act(ctx, record, plan, policy); return failure }
		}
		return pass, err
	}, func(ctx context.Context) error { return observe(ctx, record) })
}

func (m Manager) act(ctx context.Context, record *Record, plan Plan, policy graph.Policy) error {
	// Nothing is taken away on the strength of a node that has not come up.
	m.WaitForReady = m.WaitForReady || plan.planned(keyStep)
	r := &run{Manager: m, view: record.view(), reachesAPI: plan.reachesAPI, creatingServers: semaphore.NewWeighted(serversAtOnce)}
	r.keyName = sync.OnceValues(func() (string, error) { return r.usableKeypair(ctx) })
	steps, total := make([]graph.Step, len(plan.changes)), len(plan.Changes())
	var begun atomic.Int64
	for i, c := range plan.changes {
		steps[i] = graph.Step{Key: c.key, After: c.after, Do: func(ctx context.Context) error {
			for _, line := range c.lines {
				m.Log(ctx, fmt.Sprintf("[%d/%d] %s", begun.Add(1), total, line))
			}
			return c.do(ctx, r)
		}}
	}
	err := graph.Run(ctx, steps, policy)
	// The security groups' rules must then change with the load balancer.
	record.OnOVN = record.OnOVN || errors.Is(err, balancer.ErrDefaultIsOVN)
	return err
}

// vet stops a plan that must not be carried out.
func (m Manager) vet(plan, shown Plan) error {
	if len(plan.Refusals) > 0 {
		return errors.New(strings.Join(plan.Refusals, "\n\n"))
	}
	if m.check != nil {
		return m.check(plan)
	}
	return converge.CheckApproved(plan.Changes(), shown.Changes())
}

func (m Manager) balancers() balancer.Operator {
	return balancer.Operator{Cloud: m.Cloud, Pace: m.Pace}
}
