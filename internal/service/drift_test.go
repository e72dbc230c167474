package service

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

func (f *fixture) ipPath(address string) string {
	return simtest.Neutron + "floatingips/" + f.hand.ID("floatingip", address)
}

func TestDriftIsPlannedAndRepaired(t *testing.T) {
	t.Parallel()
	const name = "web-8888"
	member := func(f *fixture) string {
		members := f.hand.Part("pool", name) + "/members"
		all := f.hand.List(members)
		return members + "/" + all[slices.IndexFunc(all, func(m fields) bool { return m["address"] == "10.0.0.101" })]["id"].(string)
	}
	remove := func(kind string) func(*fixture) { return func(f *fixture) { f.hand.Delete(f.hand.Part(kind, name)) } }
	edit := func(kind, name string, to fields) func(*fixture) {
		return func(f *fixture) { f.hand.Edit(f.hand.Part(kind, name), to) }
	}
	// Each is named for the first line of its plan.
	for plan, drift := range map[string]func(*fixture){
		"set the members of pool web-8888: add 10.0.0.101:8000":   func(f *fixture) { f.hand.Delete(member(f)) },
		"set the members of pool web-8888: reset 10.0.0.101:8000": func(f *fixture) { f.hand.Edit(member(f), fields{"weight": 0}) },
		"set the members of pool web-8888: remove 10.0.0.9:1": func(f *fixture) {
			f.hand.Create(f.hand.Part("pool", name)+"/members", fields{"address": "10.0.0.9", "protocol_port": 1})
		},
		"create the HTTP monitor of pool web-8888":                     remove("healthmonitor"),
		"create listener web-8888: TCP 8888, for anyone":               remove("listener"),
		"create pool web-8888":                                         remove("pool"),
		"set url_path of the monitor of pool web-8888":                 edit("healthmonitor", name, fields{"url_path": "/other"}),
		"let listener web-8888 admit anyone: it admits 10.0.0.0/8 now": edit("listener", name, fields{"allowed_cidrs": []string{"10.0.0.0/8"}}),
		"set default_pool_id of listener web-8888":                     edit("listener", name, fields{"default_pool_id": nil}),
		"set tags of listener web-8888":                                edit("listener", name, fields{"tags": []string{}}),
		"set admin_state_up, name of pool web-8888":                    edit("pool", name, fields{"admin_state_up": false, "name": "x"}),
		"set description of load balancer web":                         edit("loadbalancer", "web", fields{"description": "mine"}),
		"set tags of load balancer web":                                edit("loadbalancer", "web", fields{"tags": []string{"team=a"}}),
		"set default_pool_id of listener web-9999": func(f *fixture) {
			f.hand.Edit(f.hand.Part("listener", "web-9999"), fields{"default_pool_id": f.hand.ID("pool", name)})
		},
		"replace load balancer web: its status is ERROR, at 10.0.0.3": func(f *fixture) { f.BreakBalancer(f.hand.ID("loadbalancer", "web")) },
		"create load balancer web: it is gone, at 10.0.0.3":           func(f *fixture) { f.hand.Delete(f.hand.Part("loadbalancer", "web") + "?cascade=true") },
	} {
		t.Run(plan, func(t *testing.T) {
			f := newFixture(t, simcloud.Config{})
			before := f.Objects()
			f.args.HealthCheck, f.args.ExternalNetwork = &ProbeArgument{Type: "HTTP"}, "public"
			f.apply()
			tree, addresses := f.tree(), f.addresses()
			drift(f)
			equal(t, "the plan", append(f.plan().Changes().Lines(), "nothing")[0], plan)
			f.apply()
			equal(t, "the tree", f.tree(), tree)
			equal(t, "addresses", f.addresses(), addresses)
			f.destroy(before)
		})
	}
}

func TestARefreshListsOnlyTheMembersOfPoolsThatHaveChanged(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.args.Ports, f.args.HealthCheck = append(f.args.Ports, port(TCP, 7777, 7000)), &ProbeArgument{Type: TCP}
	f.apply()
	refresh := func() (lists int) {
		from := len(f.Calls())
		f.manager.Cloud = simtest.Connect(t, f.Env())
		f.check(f.manager.Refresh(cloud.Sharing(t.Context()), f.record))
		f.record = f.saved()
		return lo.CountBy(f.Calls()[from:], func(c simcloud.Call) bool { return strings.HasSuffix(c.Path, "/members") })
	}
	plan := func() []string { return Compare(f.record, simtest.Must(f.resolve())(t).Spec).Changes().Lines() }
	members := f.hand.Part("pool", "web-8888") + "/members"
	first := f.hand.List(members)[0]
	f.hand.Edit(members+"/"+first["id"].(string), fields{"backup": true})
	refresh()
	f.hand.Edit(members+"/"+first["id"].(string), fields{"backup": false})
	refresh()
	equal(t, "the plan after two edits in quick succession", plan(), nil)

	time.Sleep(time.Second) // Octavia's times have whole seconds
	refresh()
	want := f.record.Observed.Balancer().Tree
	f.record = f.saved()
	f.record.Observed.Balancer().Tree.Pools[0].Members[0].OperatingStatus = "STALE"
	equal(t, "the lists when nothing has changed", refresh(), 0)
	equal(t, "the tree", string(simtest.Must(json.Marshal(f.record.Observed.Balancer().Tree))(t)), string(simtest.Must(json.Marshal(want))(t)))

	f.hand.Edit(members+"/"+first["id"].(string), fields{"backup": true})
	equal(t, "the lists after an edit", refresh(), 1)
	equal(t, "the plan", plan(), []string{fmt.Sprintf("set the members of pool web-8888: reset %s:8000", first["address"])})
}

func TestWhatOthersAddBesideTheServiceStays(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.apply()
	lb := f.record.Observed.Balancer()
	f.hand.Create(simtest.Octavia+"listeners", fields{"loadbalancer_id": lb.ID, "protocol": TCP, "protocol_port": 22})
	f.hand.Edit(f.hand.Part("loadbalancer", "web"), fields{"tags": append(lb.Tags, "team=a")})
	theirs := f.hand.FloatingIP()
	f.hand.Edit(f.ipPath(theirs), fields{"port_id": lb.VIPPortID})
	equal(t, "writes", f.apply(), nil)

	f.args.Name = "shop"
	f.apply()
	equal(t, "the first tag", f.record.Observed.Balancer().Tags[0], "team=a")
	equal(t, "listeners", f.count("listener"), 3)
	f.args.ExternalNetwork = "public"
	f.refused("Someone has put floating IP " + theirs)
}

func TestTheServicesOwnFloatingIPIsMended(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.args.ExternalNetwork = "public"
	f.apply()
	addresses := f.addresses()
	f.hand.Edit(f.ipPath(f.floatingIP()), fields{"port_id": nil, "description": "spare"})
	f.apply()
	equal(t, "addresses", f.addresses(), addresses)

	f.hand.Delete(f.ipPath(f.floatingIP()))
	equal(t, "the plan", f.plan().Changes().Lines(), []string{"create a floating IP"})
	f.apply()

	// An edited description must not keep the service exposed.
	f.hand.Edit(f.ipPath(f.floatingIP()), fields{"description": "the shop"})
	f.args.ExternalNetwork = ""
	f.apply()
	equal(t, "floating IPs", f.count("floatingip"), 0)
}

func TestALentFloatingIPIsGivenBackAndNeverTaken(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	first, second := f.hand.FloatingIP(), f.hand.FloatingIP()
	before := f.Objects()
	f.args.FloatingIP = first
	f.apply()
	equal[any](t, "the floating IP", f.addresses()[1], first)

	rival := f.another()
	rival.args.Name = "shop"
	rival.refused(first, "Disassociate it first")

	// The association takes effect, and the apply fails.
	f.args.FloatingIP = second
	f.Inject(simcloud.Fault{Match: on(http.MethodPut, "floatingips/"+f.hand.ID("floatingip", second)), LoseReply: true, Status: http.StatusForbidden, Times: 1})
	simtest.WantError(t, f.tryApply(), "403")
	f.args.FloatingIP = ""
	equal(t, "the plan", f.plan().Changes().Lines(), []string{"give floating IP " + second + " back"})
	f.args.FloatingIP = first
	f.apply()
	f.destroy(before)
}

func TestAFloatingIPNeedsARouter(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.hand.Subnet("island", "10.1.0.0/24", false)
	f.args.Subnet, f.args.ExternalNetwork = "island", "public"
	f.refused("no router joins subnet")
}
