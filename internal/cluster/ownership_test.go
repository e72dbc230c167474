package cluster

import (
	"net/http"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

// deface empties the mark of every Neutron object and of the worker, and takes the master's tags away.
func (f *fixture) deface() {
	f.Helper()
	seen, c := f.record.Observed, f.manager.Cloud
	for in, o := range map[cloud.Collection]cloud.Object{
		cloud.Networks: seen.Networks.Get(model.RoleNetwork).Object, cloud.Subnets: seen.Subnets.Get(model.RoleSubnet).Object,
		cloud.Routers: seen.Routers.Get(model.RoleRouter).Object, cloud.SecurityGroups: seen.SecurityGroups.Get(model.RoleMasters).Object,
		cloud.Ports: seen.Ports.Get("node/prod-worker-0").Object, cloud.FloatingIPs: seen.FloatingIPs.Get(model.RoleAPI).Object,
	} {
		f.check(c.RestoreOwnerTag(f.Context(), in, cloud.Object{ID: o.ID}))
	}
	f.check(c.DeleteMetadata(f.Context(), seen.Servers.Get("node/prod-worker-0"), "bay_mark"))
	f.ClearServerTags(f.server("prod-master-0").ID)
	f.check(c.UpdatePart(f.Context(), cloud.LoadBalancers, seen.Balancers.Get(model.RoleAPI).ID, cloud.Settings{"description": "ticket 123"}))
	f.check(f.manager.Octavia().Await(f.Context(), seen.Balancers.Get(model.RoleAPI)))
}

func TestEditedMarksAreRestoredAndNothingIsReplaced(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.apply()
	before := f.Objects()
	f.deface()
	f.plan()
	plan := f.plan() // the second look has only the first to go by
	f.equal("restorations, changes, faults", []int{strings.Count(strings.Join(plan.Changes().Lines(), ""), "restore the ownership tag"), len(plan.Changes().Lines()), len(plan.Warnings)}, []int{8, 9, 0})
	f.apply()
	f.equal("objects", f.Objects(), before)
	f.destroy()
}

func TestDestroyLeavesWhatHasLostItsMarkAndSaysSo(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.apply()
	ip := f.record.Observed.FloatingIPs.Get(model.RoleAPI)
	f.check(f.manager.Cloud.RestoreOwnerTag(f.Context(), cloud.FloatingIPs, cloud.Object{ID: ip.ID}))
	f.ClearServerTags(f.server("prod-master-0").ID)
	f.destroy(simcloud.Object{Kind: "floatingip", ID: ip.ID, Name: ip.Address.String()})
	f.equal("warnings", len(f.warnings), 1)
}

func TestServerThatNovaCannotShowIsAnErrorAndNotGone(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.apply()
	// As when its cell is down: left out of the list, and failing when asked for.
	id := f.server("prod-master-0").ID
	f.ClearServerTags(id)
	f.Inject(simcloud.Fault{Status: http.StatusInternalServerError, Match: on(http.MethodGet, id)})
	err := f.manager.Refresh(f.Context(), f.record)
	simtest.WantError(t, err, "reading server "+id)
}

func TestServedClusterIsNeverGivenUpToAnotherHolder(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.apply()
	anchor := f.record.Observed.SecurityGroups.Get(model.RoleMasters).Object
	anchor.OwnerTag.Holder = "other"
	f.check(f.manager.Cloud.RestoreOwnerTag(f.Context(), cloud.SecurityGroups, anchor))
	err := f.manager.Refresh(f.Context(), f.record)
	simtest.WantError(t, err, "set it back to")

	anchor.OwnerTag.Holder = ""
	f.check(f.manager.Cloud.RestoreOwnerTag(f.Context(), cloud.SecurityGroups, anchor))
	simtest.WantError(t, fixtureIn(t, f.World, f.Env()).tryApply(), "already has a cluster")
	f.apply()
}
