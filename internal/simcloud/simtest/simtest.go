// Package simtest has what tests on the simulated cloud share.
package simtest

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cloud/signin"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simnode"
)

// Tick stands in for the provider's second.
const Tick = 10 * time.Millisecond

// Pace waits in those ticks, and logs nothing.
var Pace = reconcile.Pace{Second: Tick, Log: Discard}

// Main runs a package's tests cut off from the developer's own cloud. A private
// cluster's API is sent to a proxy that is not there, so nothing leaves the machine.
func Main(m *testing.M) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if simcloud.LeadsElsewhere(name) {
			must(os.Unsetenv(name))
		}
	}
	must(os.Setenv("HTTPS_PROXY", "http://127.0.0.1:1"))
	must(os.Setenv("CHECKPOINT_DISABLE", "1"))
	// OpenTofu refuses the address that terraform-plugin-testing would make up.
	must(os.Setenv("TF_ACC_PROVIDER_HOST", "terraform.local"))
	must(os.Setenv("TF_ACC_PROVIDER_NAMESPACE", "local"))
	os.Exit(m.Run())
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// Start starts a cloud that lasts as long as the test.
func Start(t testing.TB, cfg simcloud.Config) *simnode.World {
	t.Helper()
	world, err := simnode.Start(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(world.Close)
	return world
}

// Options signs in as the user of those openrc variables.
func Options(env map[string]string) signin.Options {
	return signin.Options{
		AuthURL: env["OS_AUTH_URL"], UserName: env["OS_USERNAME"], Password: env["OS_PASSWORD"], ProjectName: env["OS_PROJECT_NAME"],
		UserDomainName: env["OS_USER_DOMAIN_NAME"], ProjectDomainName: env["OS_PROJECT_DOMAIN_NAME"],
		ApplicationCredentialID: env["OS_APPLICATION_CREDENTIAL_ID"], ApplicationCredentialSecret: env["OS_APPLICATION_CREDENTIAL_SECRET"],
	}
}

// Connect returns a client for the user of those openrc variables.
func Connect(t testing.TB, env map[string]string) *cloud.Client {
	t.Helper()
	client, err := cloud.Connect(t.Context(), Options(env), cloud.NewThrottle(time.Millisecond, Discard))
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// Discard is a log that keeps nothing.
func Discard(context.Context, string, ...map[string]any) {}

// Census counts the cloud's objects by kind.
func Census(world *simnode.World) map[string]int {
	counts := map[string]int{}
	for _, object := range world.Objects() {
		counts[object.Kind]++
	}
	return counts
}

// Must fails the test on an error, and otherwise returns the value.
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// WantError fails the test unless err mentions all the phrases.
func WantError(t testing.TB, err error, phrases ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one with %q", phrases)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("the error lacks %q:\n%v", phrase, err)
		}
	}
}
