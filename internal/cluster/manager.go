package cluster

import (
	"context"
	"crypto/rand"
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

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"

	"terraform.local/local/terraform-provider-bay/internal/balancer"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/converge"
	"terraform.local/local/terraform-provider-bay/internal/graph"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Waits, in ticks.
const (
	heartbeatTicks = 15
	lapseTicks     = 45
	apiGraceTicks  = 30
)

// Manager carries out one Terraform operation on a cluster.
type Manager struct {
	Cloud *cloud.Client
	converge.Pace
	// WaitForReady makes an apply wait for new nodes, and not only for their servers.
	WaitForReady bool
	// APIProxy, if set, is the way to the Kubernetes API.
	APIProxy *url.URL
	// Approved has the changes that the user was shown.
	Approved []string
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
	// creating is held from the making of a server's user-data until Nova has it.
	creating *semaphore.Weighted
}

// Create builds a cluster. Once anything may have been made, it returns a record
// even with an error, so that the cluster can be destroyed or finished.
func (m Manager) Create(ctx context.Context, want Desired) (*Record, error) {
	keys, err := view{want: want}.firstKeys(m.now())
	if err != nil {
		return nil, err
	}
	record := &Record{
		Format:        RecordFormat,
		Owner:         cloud.Owner{Kind: Kind, Name: want.Settings.Name, ID: uuid.NewString()},
		ProjectID:     m.Cloud.ProjectID,
		Region:        m.Cloud.Region,
		Holder:        rand.Text(),
		Keys:          keys,
		LabelDefaults: spec.DefaultsAt(spec.Labels.Defaults(), want.Settings.Labels[spec.KubeTag]),
		Applied:       want,
		Seen:          &Inventory{},
	}
	if wrote, err := m.claim(ctx, record); err != nil {
		if !wrote {
			record = nil
		}
		return record, err
	}
	return record, m.Apply(ctx, record, want)
}

// Apply brings a cluster to what is wanted: it builds, resumes, changes and mends.
// The record is kept up to date, also when it fails.
func (m Manager) Apply(ctx context.Context, record *Record, want Desired) error {
	shown := Compare(record, want)
	record.Applied.Brought = want.Brought
	record.promised.leaving = names(shown.leaving)
	record.promised.renewed = shown.Renewed
	record.promised.withoutAPI = !shown.reachesAPI
	if err := m.lookAgain(ctx, record); err != nil {
		return err
	}
	plan := Compare(record, want)
	if err := m.vet(record, plan); err != nil {
		return fmt.Errorf("nothing was changed. %w", err)
	}
	want, err := m.repin(ctx, record, want, plan.newNodes)
	if err == nil && !record.promised.quotasChecked {
		err = m.needQuotas(ctx, Compare(record, want)) // a flavor may have a new size
	}
	if err != nil {
		return err
	}

	if record.Served {
		record.Previous, record.Midway = new(record.baseline()), true
		record.Adopt(want)
		// Midway overrides repair = false, so a plan that was empty for that reason must not be made again.
		if len(plan.changes) > 0 {
			err = m.reconcile(ctx, record, plan.obstacles)
		}
	} else {
		record.Adopt(want)
		err = m.whileBeating(ctx, record, func(ctx context.Context) error { return m.reconcile(ctx, record, nil) })
		if err == nil {
			err = m.markServed(ctx, record)
		}
	}
	if err != nil {
		// The state should show what was made, even after a timeout or an interrupt.
		interrupted := ctx.Err() != nil
		ctx, cancel := converge.Afterwards(ctx)
		defer cancel()
		if m.Refresh(ctx, record) == nil { // or else the next refresh looks again
			(&run{Manager: m, view: record.view()}).unsealRest(ctx, !interrupted)
		}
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

// lookAgain gives an API that has answered before the time to do so again. One that
// the plan has not seen is left to the next, or the apply would do what was not shown.
func (m Manager) lookAgain(ctx context.Context, record *Record) (err error) {
	if record.promised.withoutAPI {
		return m.observe(ctx, record)
	}
	answered := record.Seen.Cluster != nil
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
func (m Manager) reconcile(ctx context.Context, record *Record, known []obstacle) error {
	if !m.WaitForReady {
		maps.DeleteFunc(record.Boots, func(_ string, boot Boot) bool { return boot == bootRunning })
	}
	return m.loop(ctx, record, graph.StopAll, func() (Plan, error) {
		plan := Compare(record, record.Applied)
		plan.judge(Plan{obstacles: known})
		return plan, m.vet(record, plan)
	}, m.lookAgain)
}

// loop acts and observes until compare finds nothing to do in record.Seen.
func (m Manager) loop(ctx context.Context, record *Record, policy graph.Policy, compare func() (Plan, error), observe func(context.Context, *Record) error) error {
	return m.Loop(ctx, func() (converge.Pass, error) {
		plan, err := compare()
		pass := converge.Pass{Changes: plan.Changes()}
		if len(plan.changes) > 0 {
			pass.Act = func(ctx context.Context) error { return m.act(ctx, record, plan, policy) }
		}
		return pass, err
	}, func(ctx context.Context) error { return observe(ctx, record) })
}

func (m Manager) act(ctx context.Context, record *Record, plan Plan, policy graph.Policy) error {
	// Nothing is taken away on the strength of a node that has not come up.
	m.WaitForReady = m.WaitForReady || plan.planned(keyStep)
	r := &run{Manager: m, view: record.view(), reachesAPI: plan.reachesAPI, creating: semaphore.NewWeighted(serversAtOnce)}
	r.keyName = sync.OnceValues(func() (string, error) { return r.usableKeypair(ctx) })
	steps, total := make([]graph.Step, len(plan.changes)), len(plan.Changes())
	var begun atomic.Int64
	for i, c := range plan.changes {
		steps[i] = graph.Step{Key: c.key, After: c.after, Do: func(ctx context.Context) error {
			for words := range strings.Lines(c.words) {
				m.Log(ctx, fmt.Sprintf("[%d/%d] %s", begun.Add(1), total, strings.TrimSpace(words)))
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
func (m Manager) vet(record *Record, plan Plan) error {
	if len(plan.Refusals) > 0 {
		return errors.New(strings.Join(plan.Refusals, "\n\n"))
	}
	if !record.Served {
		return nil
	}
	return converge.CheckApproved(plan.Changes(), m.Approved)
}

func (m Manager) balancers() balancer.Operator {
	return balancer.Operator{Cloud: m.Cloud, Pace: m.Pace}
}
