package simcloud_test

import (
	"context"
	"net/http"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
)

var newNetwork = object{"network": object{"name": "net"}}

func isPost(c simcloud.Call) bool { return c.Method == http.MethodPost }

func TestStatusFaultAnswersWithoutActing(t *testing.T) {
	m := start(t, simcloud.Config{})
	m.Inject(simcloud.Fault{Match: isPost, Times: 1, Status: http.StatusServiceUnavailable})
	m.ok("GET", networksPath+"?name=net", nil)
	m.refused(m.call("POST", networksPath, newNetwork), http.StatusServiceUnavailable, "NeutronError")
	m.ok("POST", networksPath, newNetwork)

	equal(t, "objects", m.owned(), []string{"network net"})
	calls := m.Calls()[1:]
	for i := range calls {
		calls[i].Body, calls[i].Reply, calls[i].Token = "", "", ""
	}
	equal(t, "calls after signing in", calls, []simcloud.Call{
		{Service: "network", Method: "GET", Path: "/v2.0/networks", Query: "name=net", Status: 200},
		{Service: "network", Method: "POST", Path: "/v2.0/networks", Status: 503},
		{Service: "network", Method: "POST", Path: "/v2.0/networks", Status: 201},
	})
}

func TestLostRepliesActUntilRemoved(t *testing.T) {
	m := start(t, simcloud.Config{})
	remove := m.Inject(simcloud.Fault{LoseReply: true})
	for range 2 {
		m.refused(m.call("POST", networksPath, newNetwork), http.StatusInternalServerError, "injected")
	}
	remove()
	m.ok("POST", networksPath, newNetwork)
	equal(t, "objects", len(m.Objects()), 3)
}

func TestStallHoldsOneCall(t *testing.T) {
	for name, tc := range map[string]struct {
		loseReply, closeCloud bool
		want                  []string
	}{
		"until the client goes":  {},
		"until the cloud closes": {closeCloud: true},
		"after acting":           {loseReply: true, want: []string{"network net"}},
	} {
		t.Run(name, func(t *testing.T) {
			m := start(t, simcloud.Config{})
			m.Inject(simcloud.Fault{Match: isPost, Stall: true, LoseReply: tc.loseReply})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			failed := make(chan bool)
			go func() {
				_, err := m.try(ctx, "POST", networksPath, newNetwork)
				failed <- err != nil
			}()
			await(t, "the call to arrive", func() bool { return len(m.Calls()) == 2 })
			m.ok("GET", networksPath, nil)

			if tc.closeCloud {
				m.Close()
			} else {
				cancel()
			}
			equal(t, "failed", <-failed, true)
			equal(t, "status", m.Calls()[1].Status, 0)
			equal(t, "objects", m.owned(), tc.want)
		})
	}
}
