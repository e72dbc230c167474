package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/engine/kubernetes"
	"terraform.local/local/terraform-provider-bay/internal/graph"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	// maxPasses bounds the loop. A pass that succeeds is followed by one that finds
	// nothing to do; the others are for calls whose outcome was unclear.
	maxPasses = 8

	// lastLookTimeout bounds what is still done after a failure or an interrupt.
	lastLookTimeout = 30 * time.Second

	// Every wait, in ticks.
	pollTicks      = 2
	heartbeatTicks = 15
	lapseTicks     = 45
	apiGraceTicks  = 30
)

// errDefaultIsOVN ends a pass, since the security groups' rules must change with the load balancer.
var errDefaultIsOVN = errors.New("the cloud's default Octavia provider is OVN")

// Manager carries out one Terraform operation on a cluster.
type Manager struct {
	Cloud *cloud.Client
	// Tick is the unit of every wait: a second, except in tests.
	Tick time.Duration
	// WaitForReady makes an apply wait for new nodes, and not only for their servers.
	WaitForReady bool
	// APIProxy, if set, is the way to the Kubernetes API.
	APIProxy *url.URL
	// Log reports progress. Warn tells the user of something once the operation is over.
	Log  func(ctx context.Context, message string, fields ...map[string]any)
	Warn func(summary, detail string)
}

// run is one pass's changes at work.
type run struct {
	Manager
	view
	// mu guards record.Boots.
	mu sync.Mutex
	// keyName is the keypair to name in Nova, if any.
	keyName func() (string, error)
}

// Create builds a cluster. Once anything may have been made, it returns a record
// even with an error, so that the cluster can be destroyed or finished.
func (m Manager) Create(ctx context.Context, want Desired) (*Record, error) {
	keys, err := kubernetes.NewKeys(time.Now())
	if err != nil {
		return nil, err
	}
	record := &Record{
		Format:        recordFormat,
		Owner:         cloud.Owner{Kind: ownerKind, Name: want.Settings.Name, ID: uuid.NewString()},
		ProjectID:     m.Cloud.ProjectID,
		Region:        m.Cloud.Region,
		Holder:        rand.Text(),
		Keys:          keys,
		LabelDefaults: spec.Labels.Defaults(),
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

// Apply brings a cluster to what is wanted: it builds, resumes, grows and mends.
// The record is kept up to date, also when it fails.
func (m Manager) Apply(ctx context.Context, record *Record, want Desired) error {
	if err := m.observe(ctx, record); err != nil {
		return err
	}
	if refusals := Compare(record, want).Refusals; len(refusals) > 0 {
		return refusalError(refusals)
	}
	record.Adopt(want)

	var err error
	if record.Served {
		err = m.converge(ctx, record)
	} else {
		err = m.whileBeating(ctx, record, func(ctx context.Context) error { return m.converge(ctx, record) })
		if err == nil {
			err = m.markServed(ctx, record)
		}
	}
	if err != nil {
		// The state should show what was made, even after a timeout or an interrupt.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastLookTimeout)
		defer cancel()
		_ = m.observe(ctx, record) // the next refresh looks again
	}
	return err
}

// Adopt makes want what the cluster is held to from now on.
func (r *Record) Adopt(want Desired) {
	r.Applied = want
	r.AddedGroups = sortedSet(slices.AppendSeq(r.AddedGroups, maps.Values(want.SecurityGroups)))
}

func (m Manager) converge(ctx context.Context, record *Record) error {
	if !m.WaitForReady {
		maps.DeleteFunc(record.Boots, func(_ string, boot Boot) bool { return boot == bootRunning })
	}
	return m.loop(ctx, record, graph.StopAll, func() Plan { return Compare(record, record.Applied) })
}

// loop acts and observes until compare finds nothing to do in record.Seen.
func (m Manager) loop(ctx context.Context, record *Record, policy graph.Policy, compare func() Plan) error {
	var unclear error
	for pass := 1; ; pass++ {
		plan := compare()
		switch {
		case len(plan.Refusals) > 0:
			return refusalError(plan.Refusals)
		case len(plan.changes) == 0:
			return nil
		case pass > maxPasses && unclear != nil:
			return unclear
		case pass > maxPasses:
			return fmt.Errorf("the cloud accepts these changes and does not keep them: %s", strings.Join(plan.Changes(), "; "))
		}
		if unclear = m.act(ctx, record, plan, policy); unclear != nil {
			if ctx.Err() != nil || !passing(unclear) {
				return unclear
			}
			record.OnOVN = record.OnOVN || errors.Is(unclear, errDefaultIsOVN)
			m.Log(ctx, "Looking again", map[string]any{"after": unclear.Error()})
			// A call that failed may still be at work in the cloud.
			if err := m.sleep(ctx, pass*pollTicks); err != nil {
				return errors.Join(unclear, err)
			}
		}
		if err := m.observe(ctx, record); err != nil {
			return err
		}
	}
}

// passing reports whether another pass may get past every one of the errors.
func passing(err error) bool {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return !slices.ContainsFunc(joined.Unwrap(), func(err error) bool { return !passing(err) })
	}
	return cloud.Unclear(err) || errors.Is(err, errDefaultIsOVN)
}

func (m Manager) act(ctx context.Context, record *Record, plan Plan, policy graph.Policy) error {
	r := &run{Manager: m, view: view{record: record, seen: record.Seen, want: record.Applied}}
	r.keyName = sync.OnceValues(func() (string, error) { return r.usableKeypair(ctx) })
	steps := make([]graph.Step, len(plan.changes))
	for i, c := range plan.changes {
		steps[i] = graph.Step{Key: c.key, After: c.after, Do: func(ctx context.Context) error {
			if c.words != "" {
				m.Log(ctx, c.words)
			}
			return c.do(ctx, r)
		}}
	}
	return graph.Run(ctx, steps, policy)
}

func refusalError(refusals []string) error {
	return fmt.Errorf("nothing was changed, because the provider cannot safely %s", strings.Join(refusals, "; "))
}

func (m Manager) sleep(ctx context.Context, ticks int) error {
	select {
	case <-time.After(time.Duration(ticks) * m.Tick):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// poll asks until there is nothing left to wait for. check says, in words, what that is.
func (m Manager) poll(ctx context.Context, check func() (waitingFor string, err error)) error {
	for last := ""; ; {
		waitingFor, err := check()
		if ctx.Err() != nil && last != "" {
			return fmt.Errorf("waiting for %s: %w", last, context.Cause(ctx))
		}
		if err != nil || waitingFor == "" {
			return err
		}
		if waitingFor != last {
			m.Log(ctx, "Waiting for "+waitingFor)
		}
		last = waitingFor
		if err := m.sleep(ctx, pollTicks); err != nil {
			return fmt.Errorf("waiting for %s: %w", last, err)
		}
	}
}
