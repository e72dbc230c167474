package service

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

func TestCreateIsOneCallAndAChangeOneBatchForEachPool(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	before := f.Objects()
	equal(t, "writes of the create, of which the second takes a tag off", f.apply(), []string{"POST loadbalancers", "PUT loadbalancers"})
	equal(t, "objects", []int{f.count("loadbalancer"), f.count("listener"), f.count("pool"), f.count("member")}, []int{1, 2, 2, 4})

	f.args.Endpoints = []string{"10.0.0.102", "10.0.0.103", "10.0.0.104"}
	equal(t, "the plan", f.plan().Changes().Lines(), []string{
		"set the members of pool web-8888: add 10.0.0.103:8000, 10.0.0.104:8000; remove 10.0.0.101:8000",
		"set the members of pool web-9999: add 10.0.0.103:9000, 10.0.0.104:9000; remove 10.0.0.101:9000",
	})
	equal(t, "writes of the change", f.apply(), []string{"PUT members", "PUT members"})
	f.destroy(before)
}

func TestNoMonitorAsksTheNewPortForTheOldPath(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.args.Ports, f.args.HealthCheck = f.args.Ports[:1], &ProbeArgument{Type: "HTTP"}
	f.apply()
	f.args.HealthCheck.Path = "/up"
	equal(t, "writes for a new path", f.apply(), []string{"PUT healthmonitors"})
	f.args.HealthCheck.Path, f.args.HealthCheck.Port = "/healthz", new(81)
	equal(t, "writes for a new path and port", f.apply(), []string{"DELETE healthmonitors", "PUT members", "POST healthmonitors"})
}

func TestALostReplyToACreateLeavesOneObject(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.args.ExternalNetwork = "public"
	f.Inject(simcloud.Fault{Match: on(http.MethodPost, "loadbalancers"), LoseReply: true, Times: 1})
	f.Inject(simcloud.Fault{Match: on(http.MethodPost, "floatingips"), LoseReply: true, Times: 1})
	equal(t, "writes", f.apply(), []string{"POST loadbalancers", "POST floatingips", "PUT loadbalancers"})
}

func TestTenServicesAreCreatedThoughTheProjectIsBusy(t *testing.T) {
	f := newFixture(t, simcloud.Config{PageSize: 100})
	f.Inject(simcloud.Fault{Match: on(http.MethodPost, "loadbalancers"), Status: http.StatusServiceUnavailable, Times: 7})
	var creates sync.WaitGroup
	failures := make([]error, 10)
	for i := range failures {
		f.args.Name = fmt.Sprint("web", i)
		request := simtest.Must(f.resolve())(t)
		creates.Go(func() { _, failures[i] = f.manager.Create(t.Context(), request) })
	}
	creates.Wait()
	f.check(errors.Join(failures...))
	equal(t, "load balancers", f.count("loadbalancer"), 10)
}

func TestANameIsTakenOnlyByImport(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.apply()
	second := f.another()
	second.refused(`already has a service named "web"`, "import it by its ID, "+f.record.Owner.ID)
	second.args.Name = "shop"
	second.apply()
	second.args.Name = "web"
	second.refused(`already has a service named "web"`)
}

func TestOfTwoCreatesThatBothFindTheNameFreeOneIsUndone(t *testing.T) {
	f := newFixture(t, simcloud.Config{BalancerBuild: time.Second})
	request := simtest.Must(f.resolve())(t)
	// Neither can create until both have looked.
	release := simtest.Must(f.manager.Cloud.BalancerTurn(t.Context()))(t)
	var creates sync.WaitGroup
	records, failures := make([]*Record, 2), make([]error, 2)
	for i := range records {
		creates.Go(func() { records[i], failures[i] = f.manager.Create(t.Context(), request) })
	}
	looks := on(http.MethodGet, "loadbalancers")
	for len(slices.DeleteFunc(f.Calls(), func(c simcloud.Call) bool { return !looks(c) })) < 2 {
		time.Sleep(simtest.Tick)
	}
	release()
	creates.Wait()
	simtest.WantError(t, errors.Join(failures...), "already has a service")
	equal(t, "records", len(slices.DeleteFunc(records, func(r *Record) bool { return r == nil })), 1)
	equal(t, "load balancers", f.count("loadbalancer"), 1)
}

func TestACreateAtWorkIsNotCleared(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.Inject(simcloud.Fault{Match: on(http.MethodPut, "loadbalancers"), Status: http.StatusForbidden, Times: 1})
	simtest.WantError(t, f.tryApply(), "403")
	second := f.another()
	second.manager.Log = func(context.Context, string, ...map[string]any) { f.apply() } // as it begins to watch
	simtest.WantError(t, second.tryApply(), "already has a service")
	equal(t, "the first one's plan", f.plan().Changes().Lines(), nil)
}

func TestEachQuotaIsCheckedBeforeTheFirstWrite(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.args.ExternalNetwork, f.args.HealthCheck = "public", &ProbeArgument{Type: TCP}
	for name, need := range map[string]int{"load_balancer": 1, "listener": 2, "pool": 2, "member": 4, "health_monitor": 2, "floatingip": 1} {
		f.SetQuota(name, need-1)
		f.refused(fmt.Sprintf("%s: %d needed, 0 in use, and the limit is %d", name, need, need-1))
		f.SetQuota(name, need)
	}
	f.apply()
	f.args.Endpoints = append(f.args.Endpoints, "10.0.0.103")
	f.refused("Octavia's member: 2 needed, 4 in use, and the limit is 4")
	f.args.Endpoints, f.args.Flavor = f.args.Endpoints[1:], "ha"
	f.apply()
}

func TestImportFinishesACreateThatWasKilled(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.args.ExternalNetwork = "public"
	f.Inject(simcloud.Fault{Match: on(http.MethodPost, "floatingips"), Status: http.StatusForbidden, Times: 1})
	simtest.WantError(t, f.tryApply(), "403")
	var err error
	f.record, _, err = f.manager.Import(t.Context(), "web")
	f.check(err)
	equal(t, "writes", f.apply(), []string{"POST floatingips", "PUT loadbalancers"})
}

func TestImportRecoversEveryArgument(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.args = Arguments{
		Name: "web", Subnet: f.subnet["id"].(string), Endpoints: f.args.Endpoints, FloatingIP: f.hand.FloatingIP(), Zone: "lb-zone",
		Ports:           []PortArgument{{Protocol: UDP, Port: new(53)}, {Name: "http", Port: new(80), TargetPort: new(8080)}},
		SessionAffinity: affinityOn, SourceRanges: []string{"192.0.2.0/24"}, Algorithm: sourceIP, ProxyProtocol: "v1", ConnectionLimit: new(9),
		ClientIdle: "1s", MemberIdle: "2s", MemberConnection: "3s",
		HealthCheck: &ProbeArgument{Type: "HTTP", Path: "/up", ExpectedCodes: "204", Port: new(81), Interval: new(7), Timeout: new(6), HealthyThreshold: new(2)},
	}
	f.apply()
	f.hand.Create(simtest.Octavia+"loadbalancers", fields{"name": "web", "vip_subnet_id": f.subnet["id"]}) // a look-alike
	for _, reference := range []string{"web", f.record.Owner.ID, f.record.Observed.Balancer().ID} {
		record, args, err := f.manager.Import(t.Context(), reference)
		f.check(err)
		equal(t, "arguments", args, f.args)
		equal(t, "same service", record.Holds(f.record.Applied), true)
	}
	_, _, err := f.manager.Import(t.Context(), "shop")
	simtest.WantError(t, err, `"shop"`)
}

func TestACreateThatFailsLeavesNothingOrARecord(t *testing.T) {
	f := newFixture(t, simcloud.Config{Quotas: map[string]int{"member": 3}})
	before := f.Objects()
	f.Inject(simcloud.Fault{Match: on(http.MethodGet, "quotas"), Status: http.StatusForbidden})
	simtest.WantError(t, f.tryApply(), "quota is used up")
	equal(t, "the record of a refused create", f.record, nil)
	equal(t, "objects", f.Objects(), before)

	f.SetQuota("member", -1)
	f.FailBalancers(true)
	simtest.WantError(t, f.tryApply(), "went to ERROR")
	f.record.Observed = Observed{} // as for a tainted resource
	f.destroy(before)
}

func TestARebuildKeepsTheAddressesOrDoesNotBegin(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.args.ExternalNetwork = "public"
	f.apply()
	addresses := f.addresses()
	f.args.Flavor, f.args.Zone = "ha", "lb-zone"
	if plan := f.plan(); plan.Outage == "" || !plan.NewBalancer || plan.NewVIP || plan.NewFloatingIP {
		t.Errorf("the plan is %+v", plan)
	}
	equal(t, "writes", f.apply(), []string{"POST loadbalancers", "DELETE loadbalancers", "POST loadbalancers", "PUT floatingips"})
	equal(t, "addresses", f.addresses(), addresses)

	f.args.VIP = "10.0.0.1" // the router's
	f.refused("has the address 10.0.0.1", "vip_address")
	f.args.VIP = "10.0.0.200"
	f.apply()
	equal(t, "addresses", f.addresses(), [2]any{"10.0.0.200", addresses[1]})
}

func TestAnApplyDestroysNothingThatThePlanDidNotShow(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.apply()
	f.args.Endpoints = f.args.Endpoints[:1]
	f.plan()
	f.BreakBalancer(f.record.Observed.Balancer().ID)
	from := len(f.Calls())
	simtest.WantError(t, f.manager.Apply(t.Context(), f.record, simtest.Must(f.resolve())(t)), "Plan again")
	equal(t, "writes", f.writes(from), nil)
}

func TestAHeadlessServiceCallsNothing(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	before, from := f.Objects(), len(f.Calls())
	f.args.Headless = true
	f.apply()
	equal(t, "calls", f.Calls()[from:], nil)

	f.args.Headless, f.args.ExternalNetwork = false, "public"
	f.apply()
	f.args.Headless, f.args.ExternalNetwork = true, ""
	f.apply()
	equal(t, "objects", f.Objects(), before)
	equal(t, "has a VIP", f.record.VIP.IsValid(), false)
}

func TestAServiceThatWasHeadlessGetsTheFlavorThatItHadNamed(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.args.Headless, f.args.Flavor = true, "ha"
	f.apply()
	f.args.Headless = false
	f.apply()
	equal(t, "whether the load balancer has a flavor", f.record.Observed.Balancer().FlavorID != "", true)
}

func TestAFailedLookIsNeverTakenForGone(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.apply()
	remove := f.Inject(simcloud.Fault{Match: on(http.MethodGet, "members"), Status: http.StatusBadGateway})
	simtest.WantError(t, f.manager.Refresh(t.Context(), f.record), "listing members")
	remove()
	f.manager.Cloud = simtest.Connect(t, f.AddUser("eve", "other"))
	simtest.WantError(t, f.manager.Refresh(t.Context(), f.record), "use credentials for the former")
}

func TestDestroyReadsNoParts(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	before := f.Objects()
	f.apply()
	from := len(f.Calls())
	f.destroy(before)
	equal(t, "pools were read", slices.ContainsFunc(f.Calls()[from:], on(http.MethodGet, "pools")), false)
}
