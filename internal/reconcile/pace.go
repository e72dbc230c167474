package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// PollInterval is the pause between two looks at something slow.
const PollInterval = 2 * time.Second

const (
	objectsPerSecond  = 3
	longestPause      = 15 * time.Second
	afterwardsTimeout = time.Minute
)

// Pace is how an operation waits, and says what it is doing.
type Pace struct {
	// Second is how long a second of waiting lasts. Tests shorten it.
	Second time.Duration
	Log    func(ctx context.Context, message string, fields ...map[string]any)
	// Report, if set, is told how each step has ended. Steps may end side by side.
	Report func(Changes, error)
}

// Did reports how changes have ended, and returns the error unless it is ErrSkipped.
func (p Pace) Did(changes Changes, err error) error {
	if p.Report != nil {
		p.Report(changes, err)
	}
	if errors.Is(err, ErrSkipped) {
		return nil
	}
	return err
}

// Scale returns how long a wait lasts at this pace.
func (p Pace) Scale(d time.Duration) time.Duration {
	return time.Duration(d.Seconds() * float64(p.Second))
}

// Sleep waits, unless the operation ends first.
func (p Pace) Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(p.Scale(d)):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Retry repeats what is safe to repeat, while its errors are transient.
func (p Pace) Retry(ctx context.Context, try func(context.Context) error) error {
	for n := 1; ; n++ {
		err := try(ctx)
		if err == nil || ctx.Err() != nil || !Transient(err) || n == MaxStalls {
			return err
		}
		if err := p.BackOff(ctx, n, err); err != nil {
			return err
		}
	}
}

// BackOff waits after the nth failure, whose call may still be at work in the cloud.
func (p Pace) BackOff(ctx context.Context, n int, failure error) error {
	p.Log(ctx, "Looking again", map[string]any{"after": failure.Error()})
	if err := p.Sleep(ctx, time.Duration(n)*PollInterval); err != nil {
		return errors.Join(failure, err)
	}
	return nil
}

// Poll asks until there is nothing left to wait for. check says, in words, what that is.
func (p Pace) Poll(ctx context.Context, check func() (waitingFor string, err error)) error {
	return p.PollEvery(ctx, func() time.Duration { return PollInterval }, check)
}

// ByBacklog paces the looks at many objects. While many are left the end is far, and a look is
// costly and slows the cloud that is being waited for. The first pauses are short, for a fast cloud.
func ByBacklog(left func() int) func() time.Duration {
	var pause time.Duration
	return func() time.Duration {
		pause = min(2*pause+time.Second, time.Duration(1+left()/objectsPerSecond)*time.Second, longestPause)
		return pause
	}
}

// PollEvery is Poll with a pause that is asked for after each look.
func (p Pace) PollEvery(ctx context.Context, pause func() time.Duration, check func() (waitingFor string, err error)) error {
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
