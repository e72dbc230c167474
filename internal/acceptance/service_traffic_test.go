package acceptance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// askTimeout only keeps a request from hanging.
const askTimeout = 15 * time.Second

// asker makes one request from this machine, never through a proxy, and returns who answered.
type asker func(context.Context) (string, error)

func (b balanced) at(port int) string { return net.JoinHostPort(b["floating_ip"], strconv.Itoa(port)) }

// http opens a connection for each request, so that each is balanced.
func (b balanced) http(port int, path string) asker {
	return b.httpOver(&http.Transport{DisableKeepAlives: true}, port, path)
}

func (b balanced) httpOver(transport *http.Transport, port int, path string) asker {
	client := http.Client{Timeout: askTimeout, Transport: transport}
	return func(ctx context.Context) (string, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+b.at(port)+path, nil)
		if err != nil {
			return "", err
		}
		response, err := client.Do(request)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return "", errors.New(response.Status)
		}
		body, err := io.ReadAll(response.Body)
		return strings.TrimSpace(string(body)), err
	}
}

// held makes every request over one connection, and fails if that is cut.
func (b balanced) held(port int) asker {
	dialled := false
	return b.httpOver(&http.Transport{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		if dialled {
			return nil, errors.New("the held connection was cut")
		}
		dialled = true
		return new(net.Dialer).DialContext(ctx, network, address)
	}}, port, "/name")
}

func (b balanced) udp(port int) asker {
	return func(ctx context.Context) (string, error) {
		connection, err := new(net.Dialer).DialContext(ctx, "udp", b.at(port))
		if err != nil {
			return "", err
		}
		defer connection.Close()
		if _, err := connection.Write([]byte("who?")); err != nil {
			return "", err
		}
		answer, err := make([]byte, 256), connection.SetDeadline(time.Now().Add(askTimeout))
		n, readErr := connection.Read(answer)
		return string(answer[:n]), errors.Join(err, readErr)
	}
}

// tally counts the answers to a round of requests, all of which must succeed.
func tally(t *testing.T, ask asker) (map[string]int, error) {
	const round = 30
	counts := map[string]int{}
	for range round {
		answer, err := ask(t.Context())
		if err != nil {
			return nil, err
		}
		counts[answer]++
	}
	return counts, nil
}

// checkAnswers waits for a round that is spread over exactly those answers.
func checkAnswers(t *testing.T, ask asker, want []string) {
	t.Helper()
	eventually(t, fmt.Sprint("answers from ", want), func() error {
		counts, err := tally(t, ask)
		if err == nil && !slices.Equal(slices.Sorted(maps.Keys(counts)), want) {
			err = fmt.Errorf("got %v", counts)
		} else if err == nil {
			t.Logf("answers: %v", counts)
		}
		return err
	})
}

// keepAsking makes requests until stop is called, which fails the test if any of them failed.
func keepAsking(t *testing.T, askers ...asker) (stop func()) {
	const pause = 20 * time.Millisecond
	var clients sync.WaitGroup
	running, end := context.WithCancel(t.Context())
	answered, failures := make([]int, len(askers)), make([][]error, len(askers))
	for i, ask := range askers {
		clients.Go(func() {
			for ; running.Err() == nil; time.Sleep(pause) {
				if _, err := ask(t.Context()); err != nil {
					failures[i] = append(failures[i], fmt.Errorf("at %s: %w", time.Now().Format(time.TimeOnly), err))
				} else {
					answered[i]++
				}
			}
		})
	}
	return func() {
		t.Helper()
		end()
		clients.Wait()
		failed := slices.Concat(failures...)
		t.Logf("requests answered, by client: %v; failed: %d", answered, len(failed))
		if len(failed) > 0 || slices.Contains(answered, 0) {
			t.Errorf("traffic was cut: %v", failed[:min(len(failed), 5)])
		}
	}
}
