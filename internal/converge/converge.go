// Package converge is the loop that every resource runs: compare, act, observe,
// until nothing is left to do. It also paces the waiting in between.
package converge

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

const (
	// MaxStalls is how often in a row the loop may get no further.
	MaxStalls = 8
	// PollTicks is the pause between two looks at something slow.
	PollTicks = 2

	objectsPerTick   = 3
	longestPollTicks = 15

	afterwardsTimeout = time.Minute
)

// ErrLookAgain ends a pass that has learnt something which changes the plan.
var ErrLookAgain = errors.New("the plan is out of date")

// Pace is how an operation waits and says what it is doing.
type Pace struct {
	// Tick is the unit of every wait: a second, except in tests.
	Tick time.Duration
	Log  func(ctx context.Context, message string, fields ...map[string]any)
}

// Pass is what one comparison has found to do. Act is nil if that is nothing.
type Pass struct {
	Changes Changes
	Act     func(context.Context) error
}

// Loop starts from an observation that has been made already. It outlasts any number of passing
// faults, as long as it gets further: as long as it is rid of a change, and has not met before what is left.
func (p Pace) Loop(ctx context.Context, compare func() (Pass, error), observe func(context.Context) error) error {
	var unclear error
	var last Changes
	met, stalls := map[[sha256.Size]byte]bool{}, 0
	for {
		pass, err := compare()
		if err != nil || pass.Act == nil {
			return err
		}
		left := strings.Join(pass.Changes.Lines(), "; ")
		sum := sha256.Sum256([]byte(left))
		if stalls++; !met[sum] && (len(met) == 0 || len(last.Beyond(pass.Changes.Names())) > 0) {
			stalls = 0
		}
		met[sum], last = true, pass.Changes
		if stalls == MaxStalls {
			return cmp.Or(unclear, fmt.Errorf("the cloud accepts these changes and does not keep them: %s. Look for another tool that undoes them, and apply again", left))
		}
		if unclear = pass.Act(ctx); unclear != nil {
			if ctx.Err() != nil || !Passing(unclear) {
				return unclear
			}
			if err := p.Settle(ctx, stalls+1, unclear); err != nil {
				return err
			}
		}
		if err := p.Retry(ctx, observe); err != nil {
			return err
		}
	}
}

// Retry repeats what is safe to repeat, while it fails in passing.
func (p Pace) Retry(ctx context.Context, try func(context.Context) error) error {
	for n := 1; ; n++ {
		err := try(ctx)
		if err == nil || ctx.Err() != nil || !Passing(err) || n == MaxStalls {
			return err
		}
		if err := p.Settle(ctx, n, err); err != nil {
			return err
		}
	}
}

// Settle waits after the nth unclear call, which may still be at work in the cloud.
func (p Pace) Settle(ctx context.Context, n int, unclear error) error {
	p.Log(ctx, "Looking again", map[string]any{"after": unclear.Error()})
	if err := p.Sleep(ctx, n*PollTicks); err != nil {
		return errors.Join(unclear, err)
	}
	return nil
}

// Passing reports whether another pass may get past every one of the errors.
func Passing(err error) bool {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return !slices.ContainsFunc(joined.Unwrap(), func(err error) bool { return !Passing(err) })
	}
	return cloud.Unclear(err) || errors.Is(err, ErrLookAgain)
}

// Sleep waits, unless the operation ends first.
func (p Pace) Sleep(ctx context.Context, ticks int) error {
	select {
	case <-time.After(time.Duration(ticks) * p.Tick):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Poll asks until there is nothing left to wait for. check says, in words, what that is.
func (p Pace) Poll(ctx context.Context, check func() (waitingFor string, err error)) error {
	return p.PollEvery(ctx, func() int { return PollTicks }, check)
}

// ByBacklog paces the looks at many objects. While many are left the end is far, and a look is
// dear and slows the cloud that is being waited for. The first pauses are short, for a fast cloud.
func ByBacklog(left func() int) (pause func() int) {
	ticks := 0
	return func() int {
		ticks = min(2*ticks+1, 1+left()/objectsPerTick, longestPollTicks)
		return ticks
	}
}

// PollEvery is Poll with a pause, in ticks, that is asked for after each look.
func (p Pace) PollEvery(ctx context.Context, pause func() int, check func() (waitingFor string, err error)) error {
	for last := ""; ; {
		waitingFor, err := check()
		if ctx.Err() != nil && last != "" {
			return fmt.Errorf("waiting for %s: %w", last, context.Cause(ctx))
		}
		if err != nil || waitingFor == "" {
			return err
		}
		if waitingFor != last {
			p.Log(ctx, "Waiting for "+waitingFor)
		}
		last = waitingFor
		if err := p.Sleep(ctx, pause()); err != nil {
			return fmt.Errorf("waiting for %s: %w", last, err)
		}
	}
}

// Afterwards is the context for the little that is still done after a timeout or an interrupt.
func Afterwards(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), afterwardsTimeout)
}
