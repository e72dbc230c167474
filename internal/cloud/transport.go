package cloud

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const maxTries = 6

// repeatableKey is in the context of a POST that is safe to repeat.
type repeatableKey struct{}

// callerKey has the run's own context, in that of a create call which may outlast it.
type callerKey struct{}

var errNotSent = errors.New("the run ended while the call was waiting its turn")

// transport rides out transient errors, where a request is safe to repeat.
type transport struct {
	*Throttle
	next http.RoundTripper
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.Multiplier = t.firstPause, 2
	for try := 1; ; try++ {
		pause := pauses.NextBackOff()
		response, err := t.try(request, pause)
		if try == maxTries || !worthRepeating(request, response, err) {
			return response, err
		}
		select {
		case <-time.After(max(pause, retryAfter(response))):
		case <-request.Context().Done():
			return response, err
		}
	}
}

// try reads the whole reply, so that its slot and its timeout cover the body.
// A 429 holds all other requests back too.
func (t transport) try(original *http.Request, pause time.Duration) (*http.Response, error) {
	select {
	case t.slots <- struct{}{}:
		defer func() { <-t.slots }()
	case <-original.Context().Done():
		return nil, context.Cause(original.Context())
	}
	if err := t.awaitQuiet(original.Context()); err != nil {
		return nil, err
	}
	if caller, ok := original.Context().Value(callerKey{}).(context.Context); ok && caller.Err() != nil {
		return nil, errNotSent
	}
	ctx, cancel := context.WithTimeout(original.Context(), t.TryTimeout)
	defer cancel()
	request := original.Clone(ctx)
	if original.GetBody != nil {
		var err error
		if request.Body, err = original.GetBody(); err != nil {
			return nil, err
		}
	}

	start := time.Now()
	response, err := t.next.RoundTrip(request)
	fields := map[string]any{"method": request.Method, "url": request.URL.Redacted(), "took": time.Since(start).String()}
	defer t.log(ctx, "OpenStack request", fields)
	if err != nil {
		fields["error"] = err.Error()
		return nil, err
	}
	fields["status"], fields["request_id"] = response.StatusCode, requestID(response.Header)
	if response.StatusCode == http.StatusTooManyRequests {
		t.keepQuiet(max(pause, retryAfter(response)))
	}
	body, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

func worthRepeating(request *http.Request, response *http.Response, err error) bool {
	if response != nil && response.StatusCode == http.StatusTooManyRequests {
		return true
	}
	// A POST may have made its object although the reply says otherwise. A sign-in makes none,
	// and cannot be marked so: gophercloud sends it, in the context of whichever call found the token expired.
	if request.Method == http.MethodPost && request.Context().Value(repeatableKey{}) == nil && !strings.HasSuffix(request.URL.Path, "/auth/tokens") {
		return false
	}
	if err != nil {
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		return !untrusted
	}
	return transientStatus(response.StatusCode)
}

func transientStatus(status int) bool {
	return status >= http.StatusInternalServerError && status != http.StatusNotImplemented
}

func retryAfter(response *http.Response) time.Duration {
	if response == nil {
		return 0
	}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return time.Duration(seconds) * time.Second
}

func requestID(header http.Header) string {
	return header.Get("X-Openstack-Request-Id")
}
