package swarm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/engine"
)

// The provider makes six kinds of call, for which Docker's own client would bring in OpenTelemetry.

const requestTimeout = 20 * time.Second

// api is the managers' Docker API, as an administrator.
type api struct {
	host      string
	transport *http.Transport
	clock     engine.Clock
}

// Connect implements engine.Engine.
func (Engine) Connect(server string, keys engine.Keys, proxy *url.URL) (engine.API, error) {
	address, err := url.Parse(server)
	if err != nil || address.Host == "" {
		return nil, errors.New("the cluster's API has no address")
	}
	credential, err := keys.Operator(time.Now())
	if err != nil {
		return nil, err
	}
	config, err := credential.ClientTLS(keys.Bundle())
	if err != nil {
		return nil, fmt.Errorf("preparing a client for %s: %w", server, err)
	}
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		TLSHandshakeTimeout: requestTimeout,
		TLSClientConfig:     config,
	}
	if proxy != nil {
		transport.Proxy = http.ProxyURL(proxy)
	}
	return &api{host: address.Host, transport: transport}, nil
}

// call has a connection of its own, as one that is kept would lead to the same manager after that
// has gone. It asks on that connection which version to speak: during a rolling update, the managers can differ.
func (a *api) call(ctx context.Context, method, path string, body, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	connection := a.transport.Clone()
	defer connection.CloseIdleConnections()
	connection.MaxConnsPerHost = 1

	header, err := a.exchange(ctx, connection, http.MethodGet, "/_ping", nil, nil)
	if err != nil {
		return err
	}
	version := header.Get("Api-Version")
	if version == "" {
		return fmt.Errorf("what answers at %s names no version of Docker's API", a.host)
	}
	_, err = a.exchange(ctx, connection, method, "/v"+version+path, body, reply)
	return err
}

func (a *api) exchange(ctx context.Context, connection http.RoundTripper, method, path string, body, reply any) (http.Header, error) {
	var text []byte
	if body != nil {
		text, _ = json.Marshal(body) // plain data cannot fail
	}
	request, err := http.NewRequestWithContext(ctx, method, "https://"+a.host+path, bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "terraform-provider-bay")
	response, err := connection.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		a.clock.Hear(response.Header)
		text, err = io.ReadAll(response.Body)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("calling Docker at %s: %w", a.host, err)
	case response.StatusCode >= http.StatusMultipleChoices:
		refused := &refusal{status: response.StatusCode}
		_ = json.Unmarshal(text, refused) // the status says enough without it
		return nil, refused
	case reply != nil:
		err = json.Unmarshal(text, reply)
	}
	return response.Header, err
}

// refusal is an error that Docker has answered with.
type refusal struct {
	status  int
	Message string `json:"message"`
}

func (r *refusal) Error() string {
	return fmt.Sprintf("Docker answers %d: %s", r.status, cmp.Or(r.Message, http.StatusText(r.status)))
}

// await returns nil once check does, or else check's last error when ctx ends.
func await(ctx context.Context, pause time.Duration, check func() error) error {
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}
