package graph

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
)

type journal struct {
	sync.Mutex
	ran []string
}

func (j *journal) step(key string, err error, after ...string) Step {
	return Step{Key: key, After: after, Do: func(context.Context) error {
		j.Lock()
		defer j.Unlock()
		j.ran = append(j.ran, key)
		return err
	}}
}

func TestStepWaitsForEveryEarlierStepOfAKeyAndForNoAbsentOne(t *testing.T) {
	var j journal
	err := Run(t.Context(), []Step{j.step("a", nil), j.step("b", nil, "a"), j.step("b", nil, "a"), j.step("c", nil, "b", "absent")}, StopAll)
	if err != nil || !slices.Equal(j.ran, []string{"a", "b", "b", "c"}) {
		t.Errorf("ran %v with %v", j.ran, err)
	}
}

func TestStopAllCancelsTheRestAndReportsOnlyTheCause(t *testing.T) {
	cause, started := errors.New("cause"), make(chan struct{})
	err := Run(t.Context(), []Step{
		{Do: func(ctx context.Context) error { close(started); <-ctx.Done(); return context.Cause(ctx) }},
		{Do: func(context.Context) error { <-started; return cause }},
	}, StopAll)
	if err == nil || err.Error() != "cause" {
		t.Errorf("got %v", err)
	}
}

func TestKeepGoingHoldsBackOnlyDependants(t *testing.T) {
	var j journal
	cause := errors.New("cause")
	err := Run(t.Context(), []Step{j.step("a", cause), j.step("b", nil, "a"), j.step("c", nil, "b"), j.step("d", nil), j.step("e", nil, "d")}, KeepGoing)
	if slices.Sort(j.ran); !errors.Is(err, cause) || !slices.Equal(j.ran, []string{"a", "d", "e"}) {
		t.Errorf("ran %v with %v", j.ran, err)
	}
}

func TestCancelledRunIsNeverASuccess(t *testing.T) {
	var j journal
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Run(ctx, []Step{j.step("a", nil)}, KeepGoing); !errors.Is(err, context.Canceled) || len(j.ran) > 0 {
		t.Errorf("ran %v with %v", j.ran, err)
	}
}

func TestInterruptOfManyStepsNamesAFewAndEveryOtherFailure(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var begun sync.WaitGroup
	refused := errors.New("refused")
	wait := Step{Do: func(ctx context.Context) error { begun.Done(); <-ctx.Done(); return ctx.Err() }}
	begun.Add(100)
	err := Run(ctx, append(slices.Repeat([]Step{wait}, 100), Step{Do: func(context.Context) error { begun.Wait(); cancel(); return refused }}), KeepGoing)
	if n := len(err.(interface{ Unwrap() []error }).Unwrap()); n != cutShortShown+1 || !errors.Is(err, refused) {
		t.Errorf("got %d errors: %v", n, err)
	}
}
