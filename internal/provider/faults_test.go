package provider_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

func TestEmptyListsAreNotBelieved(t *testing.T) {
	s := newShell(t)
	s.apply(s.config("", "node_count = 2\nfloating_ip_enabled = true") + serviceOnProd)
	for path, key := range map[string]string{
		"/ports": "ports", "/security-groups": "security_groups", "/floatingips": "floatingips", "/routers": "routers",
		"/networks": "networks", "/subnets": "subnets", "/os-server-groups": "server_groups",
	} {
		remove := s.Inject(simcloud.Fault{Match: on(http.MethodGet, path), Times: 4, Reply: `{"` + key + `": []}`})
		before := s.things()
		s.succeeds("apply", "-auto-approve")
		s.equal("the cloud after empty lists of "+key, s.things(), before)
		remove()
	}
	s.Inject(simcloud.Fault{Match: on(http.MethodGet, "/floatingips"), Reply: `{"floatingips": []}`})
	s.succeeds("destroy", "-auto-approve")
	s.equal("what is left", len(s.Objects()), 0)
}

func TestApplyThatGetsFurtherOutlastsAnyNumberOfFaults(t *testing.T) {
	s := newShell(t)
	s.apply(s.config("", "node_count = 10"))
	before, posts := s.servers("worker"), 0
	s.Inject(simcloud.Fault{Status: http.StatusInternalServerError, Match: func(c simcloud.Call) bool {
		if on(http.MethodPost, "/servers")(c) {
			posts++
			return posts%2 == 1
		}
		return false
	}})
	s.apply(s.config("", "node_count = 10\nrebuild = { worker = \"1\" }"))
	for name, id := range s.servers("worker") {
		s.equal("whether "+name+" is new", before[name] != "" && before[name] != id, true)
	}

	s.Inject(simcloud.Fault{Match: on(http.MethodPost, "/servers"), Status: http.StatusInternalServerError})
	s.write("main.tf", s.config("", "node_count = 11\nrebuild = { worker = \"1\" }"))
	s.applyFails("answered 500")
}

func TestTwoAppliesAtOnceDoubleNoServer(t *testing.T) {
	s := newShell(t)
	s.apply(s.config("", ""))
	rival := shellIn(t, s.World)
	rival.write("terraform.tfstate", s.read("terraform.tfstate"))
	for _, each := range []shell{s, rival} {
		each.write("main.tf", s.config("", "node_count = 4"))
		each.succeeds("plan", "-out=saved")
	}
	// The first is held at its ports until the second has ended.
	held, release := make(chan struct{}), make(chan struct{})
	s.Inject(simcloud.Fault{Times: 1, Until: release, Match: func(c simcloud.Call) bool {
		if on(http.MethodPost, "/ports")(c) {
			close(held)
			return true
		}
		return false
	}})
	var first sync.WaitGroup
	var err error
	first.Go(func() { _, err = s.try("apply", "saved") })
	<-held
	rival.refuses("apply saved", "Another apply is at work on this cluster")
	close(release)
	first.Wait()
	s.equal("the first's error, and the servers", []any{err, len(s.Servers())}, []any{error(nil), 5})
}

func TestPortSecurityIsPutBack(t *testing.T) {
	s := newShell(t)
	s.apply(s.config("", ""))
	hand := s.hand()
	hand.Edit(simtest.Neutron+"ports/"+hand.ID("port", "prod-master-0"), simtest.Fields{"security_groups": []string{}, "port_security_enabled": false})
	s.said(s.succeeds("apply", "-auto-approve"), "switch port security back on for port prod-master-0")
	s.succeeds("plan", "-detailed-exitcode")
}

func TestHealingGoesByTheClustersClock(t *testing.T) {
	s := newShell(t)
	s.apply(s.config("", "node_count = 2\nlabels = { auto_healing_enabled = true }"))
	s.SkewClocks(-15 * time.Minute)
	s.Sicken("prod-worker-0", time.Now().Add(-15*time.Minute))
	s.didNotSay(s.succeeds("plan"), "replace worker")
	s.SkewClocks(0)
	s.said(s.succeeds("plan"), "replace worker prod-worker-0: it has been NotReady")
}

func TestPlanSaysWhatItDoesWithPausedAndExpiredNodes(t *testing.T) {
	s := newShell(t)
	s.apply(s.config("", "node_count = 2"))
	s.SetServerStatus(s.servers("worker")["prod-worker-1"], "PAUSED")
	plan := s.plan(s.config("", "node_count = 2\nflavor = \"m1.large\""))
	s.said(plan, "replace worker prod-worker-1", "PAUSED, so it cannot be drained before it is replaced")
	s.didNotSay(plan, "is left so")

	born := time.Now().AddDate(-7, 0, 0).UTC().Format(time.RFC3339)
	s.hand().SetMetadata(s.servers("master")["prod-master-0"], "bay_born", born)
	s.said(s.succeeds("plan"), "its certificates expired on")
}

func TestMasterIsNotRepairedWhileAnotherIsDown(t *testing.T) {
	s := newShell(t)
	s.apply(s.config("", "master_count = 5"))
	s.Sicken("prod-master-1", time.Now())
	for _, name := range []string{"prod-master-0", "prod-worker-0"} {
		s.SetServerStatus(s.servers("")[name], "ERROR")
	}
	masters := s.servers("master")
	s.said(s.succeeds("apply", "-auto-approve"), "cannot", "replace master prod-master-0", "prod-master-1 is not Ready")
	s.equal("the masters, and whether the worker is mended", []any{s.servers("master"), s.Active(s.servers("")["prod-worker-0"])}, []any{masters, true})
}

func TestRepairFalseHoldsThroughAnEditAndLetsRenewalsGo(t *testing.T) {
	s := newShell(t)
	s.apply(s.config("", "repair = false"))
	worker := s.servers("worker")["prod-worker-0"]
	s.Inject(simcloud.Fault{Times: 1, Match: func(c simcloud.Call) bool {
		if on(http.MethodPost, "/servers")(c) {
			s.StopServer(worker)
			return true
		}
		return false
	}})
	s.apply(s.config("", "repair = false\nnode_count = 2"))
	s.equal("whether the worker that was stopped meanwhile runs", s.Active(worker), false)

	born := time.Now().AddDate(-7, 0, 0).UTC().Format(time.RFC3339)
	s.hand().SetMetadata(s.servers("master")["prod-master-0"], "bay_born", born)
	s.succeeds("apply", "-auto-approve")
	s.equal("the new masters, and whether the worker runs", []any{len(s.servers("master-10")), s.Active(worker)}, []any{1, false})
}

func TestDrainWaitsForTheAPIsRebuiltLoadBalancer(t *testing.T) {
	t.Parallel()
	// Longer than any call to the cluster is tried for.
	s := shellIn(t, simtest.Start(t, simcloud.Config{PageSize: 100, BalancerBuild: 150 * simtest.Tick}))
	s.apply(s.config("", ""))
	s.BreakBalancer(s.hand().ID("loadbalancer", "prod-api"))
	s.hand().Delete(simtest.Nova + "servers/" + s.servers("worker")["prod-worker-0"])
	out := s.apply(s.config("", `node_labels = { a = "b" }`))
	s.equal("whether the load balancer was rebuilt, and the label", []any{strings.Contains(out, "replace load balancer prod-api"), s.Node("prod-worker-0").Labels["a"]}, []any{true, "b"})
}

func TestRollSwitchesOnWhatAnInterruptedOneLeftOff(t *testing.T) {
	s := newShell(t)
	s.apply(s.config("", "node_count = 2") + serviceOnProd)
	s.write("main.tf", s.config("", "node_count = 2\nrebuild = { worker = \"1\" }")+serviceOnProd)
	switches := func(up string) func(simcloud.Call) bool {
		return func(c simcloud.Call) bool {
			return c.Method == http.MethodPut && strings.Contains(c.Path, "/members/") && strings.Contains(c.Body, `"admin_state_up":`+up)
		}
	}
	allow := s.Inject(simcloud.Fault{Match: switches("true"), Status: http.StatusForbidden})
	s.applyFails("403")
	allow()
	calls := len(s.Calls())
	s.succeeds("apply", "-auto-approve")
	var order []bool
	for _, call := range s.Calls()[calls:] {
		if switches("")(call) {
			order = append(order, switches("true")(call))
		}
	}
	s.equal("whether each change of a member switched it on", order, []bool{true, false, true})
}

func TestServiceThatRefusesChangesHoldsNoRollUp(t *testing.T) {
	s := newShell(t)
	s.apply(s.config("", "node_count = 2") + serviceOnProd)
	s.Inject(simcloud.Fault{Status: http.StatusConflict, Match: func(c simcloud.Call) bool { return c.Method == http.MethodPut && strings.Contains(c.Path, "/members/") }})
	s.said(s.apply(s.config("", "node_count = 2\nrebuild = { worker = \"1\" }")+serviceOnProd), "Their traffic could not be stopped first")
	s.succeeds("plan", "-detailed-exitcode")
}

func TestNewMasterGetsItsFloatingIPInTheSameApply(t *testing.T) {
	s := newShell(t)
	s.apply(s.config("", "repair = false"))
	s.apply(s.config("", "repair = false\nfloating_ip_enabled = true\nrebuild = { master = \"1\" }"))
	s.equal("floating IPs", simtest.Census(s.World)["floatingip"], 3)
}

func TestBrakeHoldsThroughTheApplyThatLiftsIt(t *testing.T) {
	s := newShell(t)
	s.apply(s.config("", "node_count = 3"))
	workers := s.servers("worker")
	for _, id := range workers {
		s.SetServerStatus(id, "ERROR")
	}
	s.apply(s.config("", "node_count = 3\nrebuild = { prod-worker-0 = \"1\", prod-worker-1 = \"1\" }"))
	s.equal("the worker that was not named", s.servers("")["prod-worker-2"], workers["prod-worker-2"])
	s.said(s.succeeds("plan"), "replace worker prod-worker-2")
}

func TestFaultWhileTheAPIsLoadBalancerIsRebuiltEndsNoRoll(t *testing.T) {
	s := newShell(t)
	s.apply(s.config("", ""))
	s.BreakBalancer(s.hand().ID("loadbalancer", "prod-api"))
	s.Inject(simcloud.Fault{Match: on(http.MethodPost, "/loadbalancers"), Status: http.StatusInternalServerError, Times: 1})
	s.apply(s.config("", `rebuild = { master = "1" }`))
	s.equal("the new masters", len(s.servers("master-10")), 1)
}

func TestDestroyThatStoppedAfterTheSubnetGoesOn(t *testing.T) {
	s := newShell(t)
	s.apply(s.config("", "") + serviceOnProd)
	allow := s.Inject(simcloud.Fault{Status: http.StatusForbidden, Match: func(c simcloud.Call) bool {
		return c.Method == http.MethodDelete && strings.Contains(c.Path, "/security-groups/")
	}})
	out, _ := s.try("destroy", "-auto-approve")
	s.said(out, "403")
	allow()
	s.succeeds("destroy", "-auto-approve")
	s.equal("what is left", len(s.Objects()), 0)
}
