package main

import (
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"sync"
	"time"
)

// meter is the HTTP proxy through which every contender reaches the lab.
type meter struct {
	*httptest.Server
	// trace prints each call of an operation.
	trace bool
	mu    sync.Mutex
	calls []call
}

type call struct {
	at           time.Time
	took         time.Duration
	method, path string
}

func newMeter(trace bool) *meter {
	m := &meter{trace: trace}
	// The lab's servers close idle connections without a word, which would fail a POST.
	onward := &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: &http.Transport{DisableKeepAlives: true}}
	m.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.mu.Lock()
		i := len(m.calls)
		m.calls = append(m.calls, call{at: time.Now(), method: r.Method, path: r.URL.Path})
		m.mu.Unlock()
		onward.ServeHTTP(w, r)
		m.mu.Lock()
		m.calls[i].took = time.Since(m.calls[i].at)
		m.mu.Unlock()
	}))
	return m
}

func (m *meter) since(start time.Time) []call {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.calls), func(c call) bool { return c.at.Before(start) })
}

// figures are those of one operation.
type figures struct {
	start time.Time
	// seconds passed, and busy were spent by all the machine's cores together.
	seconds, busy float64
	calls         int
	usage
	profile profile
}

// usage is the provider's, if there is a provider: its peak of memory, and its processor time.
type usage struct{ megabytes, processor float64 }

type operation func() (usage, error)

// measure waits for the lab to be calm first.
func (m *meter) measure(do operation) (figures, error) {
	awaitCalm()
	before := takeProfile()
	f, err := m.time(do)
	f.profile = takeProfile().since(before)
	if m.trace {
		for _, c := range m.since(f.start) {
			log.Printf("%7.2f s  +%.2f  %s %s", c.at.Sub(f.start).Seconds(), c.took.Seconds(), c.method, c.path)
		}
	}
	return f, err
}

func (m *meter) time(do operation) (f figures, err error) {
	f.start, f.busy = time.Now(), busySeconds()
	f.usage, err = do()
	f.seconds, f.busy, f.calls = time.Since(f.start).Seconds(), busySeconds()-f.busy, len(m.since(f.start))
	return f, err
}
