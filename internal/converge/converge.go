// Package converge is the loop that every resource runs: compare, act, observe,
// until nothing is left to do. It also paces the waiting in between.
package converge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

const (
	// MaxPasses bounds the loop. A pass that succeeds is followed by one that finds
	// nothing to do; the others are for calls whose outcome was unclear.
	MaxPasses = 8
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
	Changes []string
	Act     func(context.Context) error
}

// Loop starts from an observation that has been made already.
func (p Pace) Loop(ctx context.Context, compare func() (Pass, error), observe func(context.Context) error) error {
	var unclear error
	for n := 1; ; n++ {
		pass, err := compare()
		switch {
		case err != nil || pass.Act == nil:
			return err
		case n > MaxPasses && unclear != nil:
			return unclear
		case n > MaxPasses:
			return fmt.Errorf("the cloud accepts these changes and does not keep them: %s. Look for another tool that undoes them, and apply again", strings.Join(pass.Changes, "; "))
		}
		if unclear = pass.Act(ctx); unclear != nil {
			if ctx.Err() != nil || !passing(unclear) {
				return unclear
			}
			if err := p.Settle(ctx, n, unclear); err != nil {
				return err
			}
		}
		if err := observe(ctx); err != nil {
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

// passing reports whether another pass may get past every one of the errors.
func passing(err error) bool {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return !slices.ContainsFunc(joined.Unwrap(), func(err error) bool { return !passing(err) })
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

// CheckApproved fails if the changes would destroy something that the user was not shown.
func CheckApproved(changes, approved []string) error {
	surprises := slices.DeleteFunc(slices.Clone(changes), func(words string) bool {
		verb, _, _ := strings.Cut(words, " ")
		what, _, _ := strings.Cut(words, ":") // the reason may differ
		return !slices.Contains([]string{"replace", "delete", "release", "remove"}, verb) ||
			slices.ContainsFunc(approved, func(shown string) bool { return strings.HasPrefix(shown+":", what+":") })
	})
	if len(surprises) > 0 {
		return fmt.Errorf("the cloud has changed since the plan, and the apply would now also %s. Plan again", strings.Join(surprises, "; "))
	}
	return nil
}
