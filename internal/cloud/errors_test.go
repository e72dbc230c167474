package cloud_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"strings"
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

func TestOctaviasFailureOnASharedPortHasItsOwnRemedy(t *testing.T) {
	err := &cloud.Error{Doing: "creating listener dns", Service: "Octavia", Status: 500, Message: "'NoneType' object has no attribute 'ip_address'"}
	simtest.WantError(t, err, "a port that another protocol has", "-replace")
}

func TestStalledReplyEndsWithTheTimeoutsCause(t *testing.T) {
	world := simtest.Start(t, simcloud.Config{})
	client := simtest.Connect(t, world.Env())
	world.Inject(simcloud.Fault{Stall: true, Match: func(simcloud.Call) bool { return true }})
	ctx, cancel := context.WithTimeoutCause(t.Context(), 50*time.Millisecond, errors.New("time is up"))
	defer cancel()
	_, err := cloud.List[cloud.Network](ctx, client, cloud.Networks)
	simtest.WantError(t, err, "listing networks", "time is up")
}

func TestCallOutlastsRefusedTokensButNotALastingRefusal(t *testing.T) {
	world := simtest.Start(t, simcloud.Config{})
	client := simtest.Connect(t, world.Env())
	creates := func(call simcloud.Call) bool {
		return strings.HasSuffix(call.Path, "/networks") && call.Method == http.MethodPost
	}

	world.Inject(simcloud.Fault{Status: http.StatusUnauthorized, Times: 5, Match: creates})
	simtest.Must(client.CreateNetwork(t.Context(), cloud.OwnerTag{}, "once"))(t)
	networks := simtest.Must(cloud.List[cloud.Network](t.Context(), client, cloud.Networks))(t)
	if len(networks) != 1 {
		t.Errorf("the project has the networks %v, want one", networks)
	}

	world.Inject(simcloud.Fault{Status: http.StatusUnauthorized, Match: creates})
	_, err := client.CreateNetwork(t.Context(), cloud.OwnerTag{}, "never")
	simtest.WantError(t, err, "Neutron answered 401", "access rules")
}
