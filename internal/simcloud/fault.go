package simcloud

import (
	"cmp"
	"net/http"
	"slices"
)

// Call is one API request.
type Call struct {
	// Service is identity, image, network, compute, volume, load-balancer or key-manager.
	Service string
	Method  string
	// Path starts at the API's version, as in "/v2.0/ports" or "/v2.1/servers".
	Path string
	// Query is the encoded query. It has a "marker" on every page but the first, or for Barbican an "offset".
	Query string
	// Status is zero in Fault.Match, and for a call that stalled.
	Status int
	// Body is the request's. Reply is empty in Fault.Match.
	Body, Reply string
	Token       string
}

// Calls returns every request so far, in the order that they took effect.
func (c *Cloud) Calls() []Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.calls)
}

// Fault makes some calls fail.
type Fault struct {
	// Match picks the calls; nil picks all. It runs for one call at a time,
	// before that call takes effect, and may use the Cloud's methods but not its APIs.
	Match func(Call) bool
	// Times is how many calls fail. Zero means all.
	Times int
	// Status is answered without acting.
	Status int
	// LoseReply acts, and then answers 500, or Status if that is set.
	LoseReply bool
	// Stall holds the call until the client goes away. It acts only with LoseReply.
	Stall bool
	// Until delays the call, which then goes through, until the channel is closed.
	Until <-chan struct{}
	// Reply is answered, with Status or else 200, without acting.
	Reply string
}

func (f Fault) status() int {
	if f.LoseReply {
		return cmp.Or(f.Status, http.StatusInternalServerError)
	}
	return f.Status
}

type armedFault struct {
	Fault
	fired int
}

// Inject adds a fault. Where several match a call, the oldest applies.
func (c *Cloud) Inject(f Fault) (remove func()) {
	armed := &armedFault{Fault: f}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = append(c.faults, armed)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.faults = without(c.faults, armed)
	}
}

// faultFor returns the zero Fault for a call that is to go through.
func (c *Cloud) faultFor(call Call) Fault {
	c.matching.Lock()
	defer c.matching.Unlock()

	c.mu.Lock()
	faults := slices.Clone(c.faults)
	c.mu.Unlock()

	for _, f := range faults {
		if (f.Times == 0 || f.fired < f.Times) && (f.Match == nil || f.Match(call)) {
			f.fired++
			return f.Fault
		}
	}
	return Fault{}
}
