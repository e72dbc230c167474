package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/samber/lo"
)

// OnFailure is what a failed step does to the others.
type OnFailure int

const (
	// StopAll cancels the other steps.
	StopAll OnFailure = iota
	// KeepGoing holds back only the steps that wait for the failed one.
	KeepGoing
)

// cutShortShown bounds the errors that only say of a step that the apply was ended.
const cutShortShown = 5

// alikeAtOnce bounds the steps of one kind that run. It is more than the cloud is asked at once, and keeps thousands from
// waiting for that deep in their stacks.
const alikeAtOnce = 100

var errOtherStepFailed = errors.New("another step failed")

// ErrSkipped ends a step that has warned of its changes and left them unmade. It is no failure.
var ErrSkipped = errors.New("skipped")

type outcome struct {
	done chan struct{}
	ok   bool
	err  error
}

// Apply runs the steps side by side, each as soon as those that it waits for are done.
// It returns when none is running any more, with the errors of those that failed.
func (s Steps[E]) Apply(ctx context.Context, pace Pace, env E, onFailure OnFailure) error {
	stepCtx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	var running sync.WaitGroup
	var begun atomic.Int64
	outcomes, total := lo.Times(len(s), func(int) *outcome { return &outcome{done: make(chan struct{})} }), len(s.Changes())
	failed := func(i int) bool { <-outcomes[i].done; return !outcomes[i].ok }
	run := func(step Step[E]) error {
		if step.Run == nil {
			return nil // a later pass makes the change
		}
		for _, change := range step.Shown() {
			pace.Log(stepCtx, fmt.Sprintf("[%d/%d] %s", begun.Add(1), total, change))
		}
		return pace.Did(step.Changes.Where(Change.reported), step.Run(stepCtx, env))
	}
	turns := map[Kind]chan struct{}{}
	for i, before := range s.Order() {
		kind := lo.FirstOrEmpty(s[i].Changes).Kind
		if turns[kind] == nil {
			turns[kind] = make(chan struct{}, alikeAtOnce)
		}
		turn := turns[kind]
		running.Go(func() {
			step, own := s[i], outcomes[i]
			defer close(own.done)
			if slices.ContainsFunc(before, failed) {
				return
			}
			turn <- struct{}{}
			defer func() { <-turn }()
			if stepCtx.Err() != nil {
				return
			}
			own.err = run(step)
			if own.ok = own.err == nil; !own.ok && onFailure == StopAll {
				stop(errOtherStepFailed)
			}
		})
	}
	running.Wait()

	var errs []error
	cutShort := 0
	for _, o := range outcomes {
		if ctx.Err() != nil && errors.Is(o.err, context.Cause(ctx)) {
			if cutShort++; cutShort > cutShortShown {
				continue
			}
		}
		if o.err != nil && !errors.Is(o.err, errOtherStepFailed) {
			errs = append(errs, o.err)
		}
	}
	if len(errs) == 0 && slices.ContainsFunc(outcomes, func(o *outcome) bool { return !o.ok }) {
		return context.Cause(stepCtx)
	}
	return errors.Join(errs...)
}
