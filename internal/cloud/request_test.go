package cloud_test

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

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
				_, err = cloud.List[cloud.Router](t.Context(), client, cloud.Routers)
			} else {
				_, err = client.CreateNetwork(t.Context(), cloud.OwnerTag{}, "n")
			}
			if calls := len(world.Calls()) - from; calls != test.calls || (err != nil) != test.unclear || cloud.Ambiguous(err) != test.unclear {
				t.Errorf("made %d calls and got %v", calls, err)
			}
		})
	}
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
			if _, err := client.CreateNetwork(ctx, cloud.OwnerTag{}, "net"); err == nil {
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
