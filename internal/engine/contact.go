package engine

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"
)

// contactTimeout is what an API that is out of reach costs a refresh.
const contactTimeout = 4 * time.Second

// OnContact gives up on an API that takes no connection within seconds. One that does gets
// the time that it needs, as a large cluster is slow to list.
func OnContact(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	silence := time.AfterFunc(contactTimeout, func() { cancel(context.DeadlineExceeded) })
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { silence.Stop() }}
	return httptrace.WithClientTrace(ctx, trace), func() { silence.Stop(); cancel(nil) }
}

// Clock is a cluster's, as its API's replies tell it.
type Clock struct{ last atomic.Value }

// Hear takes in the time of a reply.
func (c *Clock) Hear(reply http.Header) {
	if at, err := http.ParseTime(reply.Get("Date")); err == nil {
		c.last.Store(at)
	}
}

// Last returns the time of the last reply, or the zero one.
func (c *Clock) Last() time.Time {
	at, _ := c.last.Load().(time.Time)
	return at
}
