package cloud_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

func TestMain(m *testing.M) { simtest.Main(m) }

func TestErrorNeverRepeatsUserData(t *testing.T) {
	client := simtest.Connect(t, simtest.Start(t, simcloud.Config{}).Env())
	userData := bytes.Repeat([]byte("secret"), 9000)
	_, err := client.CreateServer(t.Context(), cloud.NewServer{Name: "n", ImageID: "i", FlavorID: "f", PortID: "p", UserData: userData})
	simtest.WantError(t, err, "creating server n", "Nova answered 400", "user_data", "request req-")
	if strings.Contains(err.Error(), base64.StdEncoding.EncodeToString(userData[:6])) {
		t.Errorf("the error has the user-data: %.200s", err)
	}
}

func TestOnlyWhatIsSafeIsRepeated(t *testing.T) {
	for name, test := range map[string]struct {
		method        string
		status, calls int
		unclear       bool
	}{
		"a read after 503":       {http.MethodGet, 503, 3, false},
		"a create after 429":     {http.MethodPost, 429, 3, false},
		"not a create after 503": {http.MethodPost, 503, 1, true},
	} {
		t.Run(name, func(t *testing.T) {
			world := simtest.Start(t, simcloud.Config{})
			client := simtest.Connect(t, world.Env())
			from := len(world.Calls())
			world.Inject(simcloud.Fault{Status: test.status, Times: 2, Match: func(simcloud.Call) bool { return true }})
			var err error
			if test.method == http.MethodGet {
				_, err = client.ListRouters(t.Context())
			} else {
				_, err = client.CreateNetwork(t.Context(), cloud.Mark{}, "n")
			}
			if calls := len(world.Calls()) - from; calls != test.calls || (err != nil) != test.unclear || cloud.Unclear(err) != test.unclear {
				t.Errorf("made %d calls and got %v", calls, err)
			}
		})
	}
}

func TestStalledReplyEndsWithTheTimeoutsCause(t *testing.T) {
	world := simtest.Start(t, simcloud.Config{})
	client := simtest.Connect(t, world.Env())
	world.Inject(simcloud.Fault{Stall: true, Match: func(simcloud.Call) bool { return true }})
	ctx, cancel := context.WithTimeoutCause(t.Context(), 50*time.Millisecond, errors.New("time is up"))
	defer cancel()
	_, err := client.ListNetworks(ctx)
	simtest.WantError(t, err, "listing networks", "time is up")
}

func TestListsFollowEveryServicesPages(t *testing.T) {
	world := simtest.Start(t, simcloud.Config{PageSize: 1})
	client := simtest.Connect(t, world.Env())
	world.AddImage("node")
	world.AddExternalNetwork("other")
	_, err := client.FindImage(t.Context(), "node")
	simtest.WantError(t, err, "ambiguous")
	flavors, networks := simtest.Must(client.Flavors(t.Context()))(t), simtest.Must(client.ExternalNetworks(t.Context()))(t)
	if types := simtest.Must(client.VolumeTypes(t.Context()))(t); len(flavors) != 5 || len(networks) != 2 || len(types) != 2 {
		t.Errorf("got %d flavors, %d networks and %d volume types, want 5, 2 and 2", len(flavors), len(networks), len(types))
	}
}

func TestCreateCallThatWaitsItsTurnIsNotSentAfterAnInterrupt(t *testing.T) {
	const inFlight, calls = 8, 20
	world := simtest.Start(t, simcloud.Config{})
	client := simtest.Connect(t, world.Env())
	ctx, cancel := context.WithCancel(t.Context())
	// No call is answered before the interrupt.
	world.Inject(simcloud.Fault{Match: func(simcloud.Call) bool { time.Sleep(simtest.Tick); cancel(); return false }})
	var creating sync.WaitGroup
	var made atomic.Int32
	for range calls {
		creating.Go(func() {
			if _, err := client.CreateNetwork(ctx, cloud.Mark{}, "net"); err == nil {
				made.Add(1)
			} else if !errors.Is(err, context.Canceled) {
				t.Error(err)
			}
		})
	}
	creating.Wait()
	if n := simtest.Census(world)["network"]; n == 0 || n > inFlight || n != int(made.Load()) {
		t.Errorf("there are %d networks, and %d calls have succeeded", n, made.Load())
	}
}

func TestUnreadableQuotaIsNotCalledUsedUp(t *testing.T) {
	world := simtest.Start(t, simcloud.Config{})
	client := simtest.Connect(t, world.Env())
	world.Inject(simcloud.Fault{Status: http.StatusForbidden, Reply: `{"NeutronError": {"message": "rule:get_quota is disallowed by policy"}}`})
	simtest.WantError(t, client.CheckQuotas(t.Context(), cloud.Amounts{cloud.PortQuota: 1}).Unread, "get_quota", "the role member")
}
