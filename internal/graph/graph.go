// Package graph runs steps side by side, each as soon as those before it are done.
package graph

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// Step is one piece of work.
type Step struct {
	Key string
	// After has the keys of earlier steps to wait for. A key that no earlier step
	// has is passed over: that work was not needed. So there can be no cycle.
	After []string
	Do    func(context.Context) error
}

// Policy is what a failure does to the other steps.
type Policy int

const (
	// StopAll cancels the other steps.
	StopAll Policy = iota
	// KeepGoing holds back only the steps that wait for the failed one.
	KeepGoing
)

// cutShortShown bounds the errors that only say of a step that the run was ended.
const cutShortShown = 5

var errOtherStepFailed = errors.New("another step failed")

type outcome struct {
	done chan struct{}
	ok   bool
	err  error
}

// Run returns when no step is running any more, with the errors of those that failed.
func Run(ctx context.Context, steps []Step, policy Policy) error {
	stepCtx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	var running sync.WaitGroup
	outcomes := make([]*outcome, len(steps))
	byKey := map[string][]*outcome{}
	for i, step := range steps {
		var before []*outcome
		for _, key := range step.After {
			before = append(before, byKey[key]...)
		}
		own := &outcome{done: make(chan struct{})}
		outcomes[i], byKey[step.Key] = own, append(byKey[step.Key], own)

		running.Go(func() {
			defer close(own.done)
			failed := func(o *outcome) bool { <-o.done; return !o.ok }
			if slices.ContainsFunc(before, failed) || stepCtx.Err() != nil {
				return
			}
			own.err = step.Do(stepCtx)
			own.ok = own.err == nil
			if !own.ok && policy == StopAll {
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
