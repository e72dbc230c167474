package cloud

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// slowAPI takes a second of the test's own clock for each reply.
type slowAPI struct {
	mu            sync.Mutex
	now, most     int
	arrivals      []time.Time
	limitedBefore time.Time
}

func (a *slowAPI) RoundTrip(*http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.arrivals = append(a.arrivals, time.Now())
	if time.Now().Before(a.limitedBefore) {
		reply.Header().Set("Retry-After", "30")
		reply.WriteHeader(http.StatusTooManyRequests)
	}
	a.now++
	a.most = max(a.most, a.now)
	a.mu.Unlock()
	time.Sleep(time.Second)
	a.mu.Lock()
	a.now--
	return reply.Result(), nil
}

// flood sends a hundred requests at once, each through a client of its own.
func (a *slowAPI) flood(t *testing.T) {
	throttle := NewThrottle(time.Second, func(context.Context, string, ...map[string]any) {})
	var calls sync.WaitGroup
	for range 100 {
		calls.Go(func() {
			response, err := transport{throttle, a}.RoundTrip(httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/servers", nil))
			if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK {
				t.Errorf("got %v and %v, want success", response, err)
			}
		})
	}
	calls.Wait()
}

func TestClientsShareOneBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := &slowAPI{}
		if api.flood(t); api.most != maxInFlight {
			t.Errorf("%d requests were in flight at once, want %d", api.most, maxInFlight)
		}
	})
}

func TestRateLimitHoldsEveryRequestBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := &slowAPI{limitedBefore: time.Now().Add(30 * time.Second)}
		api.flood(t)
		if refused := len(api.arrivals) - 100; refused != 3*maxInFlight {
			t.Errorf("%d requests met the limit, want %d in each %s", refused, maxInFlight, longestQuiet)
		}
	})
}
