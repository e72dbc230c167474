package cloud

import (
	"context"
	"sync"
	"time"
)

const (
	maxInFlight = 8
	// tryTimeout is long because Neutron takes about a second for each port of a bulk request.
	tryTimeout = 3 * time.Minute
	// longestQuiet lets a lock's renewal through, however long one service asks for.
	longestQuiet = 10 * time.Second
)

// Throttle bounds and paces the requests of all a provider's resources.
type Throttle struct {
	// TryTimeout is how long a reply may take before it counts as lost.
	TryTimeout time.Duration

	slots chan struct{}
	// quietUntil holds every request back after a 429, whose limit is on them all.
	mu         sync.Mutex
	quietUntil time.Time

	firstPause time.Duration
	log        func(ctx context.Context, message string, fields ...map[string]any)
}

// NewThrottle returns a throttle whose retries wait firstPause, then ever longer.
// Every request is logged, without its headers or body.
func NewThrottle(firstPause time.Duration, log func(context.Context, string, ...map[string]any)) *Throttle {
	return &Throttle{TryTimeout: tryTimeout, slots: make(chan struct{}, maxInFlight), firstPause: firstPause, log: log}
}

func (t *Throttle) keepQuiet(pause time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if until := time.Now().Add(min(pause, longestQuiet)); until.After(t.quietUntil) {
		t.quietUntil = until
	}
}

func (t *Throttle) awaitQuiet(ctx context.Context) error {
	t.mu.Lock()
	left := time.Until(t.quietUntil)
	t.mu.Unlock()
	if left <= 0 {
		return nil
	}
	select {
	case <-time.After(left):
		return t.awaitQuiet(ctx)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
