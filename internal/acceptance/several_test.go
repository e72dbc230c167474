package acceptance

import (
	"cmp"
	"os"
	"testing"

	"github.com/samber/lo"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
)

// TestAccSeveralInOneState has refreshes that share their lists. Each must see its own drift, and no other's.
func TestAccSeveralInOneState(t *testing.T) {
	d := newDesk(newScenario(t, "several.tf"))
	d.set(vars{"image": cmp.Or(os.Getenv("BAY_TEST_NOOP_IMAGE"), need(t, "BAY_TEST_IMAGE"))})
	d.succeed("init")
	d.footprint.begin(t)
	defer d.footprint.checkGone(t)
	defer d.succeed("destroy", "-auto-approve")
	d.succeed("apply", "-auto-approve")
	contains(t, "the next plan", d.succeed("plan"), "No changes.")

	worker := d.footprint.anyPresent(t, "servers", "name:"+d.name+"-c-worker-0")
	noError(t, servers.Stop(t.Context(), d.cloud.nova, worker).Err)
	checks := must(monitors.ExtractMonitors(must(monitors.List(d.cloud.octavia, monitors.ListOpts{Name: d.name + "-b-80"}).AllPages(t.Context()))(t)))(t)
	noError(t, monitors.Delete(t.Context(), d.cloud.octavia, checks[0].ID).Err)
	eventually(t, "the server to stop", func() error {
		return lo.Validate(must(servers.Get(t.Context(), d.cloud.nova, worker).Extract())(t).Status == "SHUTOFF", "it has not")
	})
	contains(t, "the plan after drift", d.succeed("plan"), d.name+"-c-worker-0", "monitor of pool "+d.name+"-b-80", "2 to change")
}
