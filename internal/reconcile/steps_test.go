package reconcile

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/samber/lo"
)

type journal struct {
	sync.Mutex
	ran []Kind
}

func step(kind Kind, err error, after ...Kind) Step[*journal] {
	return Step[*journal]{Changes: Changes{kind.Create("")}, After: lo.Map(after, func(k Kind, _ int) Key { return k.Any() }), Run: func(_ context.Context, j *journal) error {
		j.Lock()
		defer j.Unlock()
		j.ran = append(j.ran, kind)
		return err
	}}
}

func TestOrderComesFromTheChanges(t *testing.T) {
	const port, rule Kind = "port", "rule"
	got := Steps[any]{
		0: {Changes: Changes{port.Create("a"), port.Create("b").Hidden()}},
		1: {Changes: Changes{port.Delete("c")}, After: []Key{rule.Any()}},
		2: {Changes: Changes{rule.Create("r")}, After: []Key{port.Any()}},
		3: {After: []Key{port.Named("b"), port.Named("absent")}},
		4: {After: []Key{port.Every(Delete), port.Update("a").Key}},
		5: {Alone: true},
		6: {After: []Key{port.Any()}},
		7: {Alone: true},
	}.Order()
	if want := [][]int{nil, nil, {0, 1}, {0}, {1}, {0, 1, 2, 3, 4}, {5}, {5, 6}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestStopAllCancelsTheRestAndReportsOnlyTheCause(t *testing.T) {
	cause, started := errors.New("cause"), make(chan struct{})
	err := Steps[any]{
		{Run: func(ctx context.Context, _ any) error { close(started); <-ctx.Done(); return context.Cause(ctx) }},
		{Run: func(context.Context, any) error { <-started; return cause }},
	}.Apply(t.Context(), quiet, nil, StopAll)
	if err == nil || err.Error() != "cause" {
		t.Errorf("got %v", err)
	}
}

func TestStepsOfOneKindTakeTurnsAndHoldNoOtherUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Int64
		release, applied := make(chan struct{}), make(chan error)
		waits := func(kind Kind) Step[any] {
			return Step[any]{Changes: Changes{kind.Create("")}, Run: func(context.Context, any) error { running.Add(1); <-release; return nil }}
		}
		steps := append(slices.Repeat(Steps[any]{waits("server")}, 3*alikeAtOnce), waits("boot"))
		go func() { applied <- steps.Apply(t.Context(), quiet, nil, StopAll) }()
		synctest.Wait()
		atOnce := running.Load()
		close(release)
		if err := <-applied; err != nil || atOnce != alikeAtOnce+1 || int(running.Load()) != len(steps) {
			t.Errorf("%d steps ran at once and %d in all, with the error %v", atOnce, running.Load(), err)
		}
	})
}

func TestKeepGoingHoldsBackOnlyDependants(t *testing.T) {
	var j journal
	cause := errors.New("cause")
	err := Steps[*journal]{step("a", cause), step("b", nil, "a"), step("c", nil, "b"), step("d", nil), step("e", nil, "d")}.Apply(t.Context(), quiet, &j, KeepGoing)
	if slices.Sort(j.ran); !errors.Is(err, cause) || !slices.Equal(j.ran, []Kind{"a", "d", "e"}) {
		t.Errorf("ran %v with %v", j.ran, err)
	}
}

func TestCancelledApplyIsNeverASuccess(t *testing.T) {
	var j journal
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := (Steps[*journal]{step("a", nil)}).Apply(ctx, quiet, &j, KeepGoing); !errors.Is(err, context.Canceled) || len(j.ran) > 0 {
		t.Errorf("ran %v with %v", j.ran, err)
	}
}

func TestInterruptOfManyStepsNamesAFewAndEveryOtherFailure(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var begun sync.WaitGroup
	refused := errors.New("refused")
	wait := Step[any]{Run: func(ctx context.Context, _ any) error { begun.Done(); <-ctx.Done(); return ctx.Err() }}
	begun.Add(50)
	steps := append(slices.Repeat(Steps[any]{wait}, 50), Step[any]{Run: func(context.Context, any) error { begun.Wait(); cancel(); return refused }})
	err := steps.Apply(ctx, quiet, nil, KeepGoing)
	if n := len(err.(interface{ Unwrap() []error }).Unwrap()); n != cutShortShown+1 || !errors.Is(err, refused) {
		t.Errorf("got %d errors: %v", n, err)
	}
}

func TestReportHasHiddenDeletionsAndSkippedStepsDoNotFail(t *testing.T) {
	const server Kind = "server"
	var j journal
	got, pace := map[string]error{}, quiet
	pace.Report = func(changes Changes, err error) {
		for _, change := range changes {
			got[change.Summary()] = err
		}
	}
	skipped, next := step("a", ErrSkipped), step("b", nil, "a")
	skipped.Changes, next.Changes = Changes{Kind("a").Update("x")}, Changes{server.Delete("old").Hidden(), server.Wait("old").Hidden()}
	err := Steps[*journal]{skipped, next}.Apply(t.Context(), pace, &j, StopAll)
	if want := map[string]error{"update a x": ErrSkipped, "delete server old": nil}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("reported %v with %v", got, err)
	}
}
