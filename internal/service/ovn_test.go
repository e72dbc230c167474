package service

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/balancer"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

// onOVN returns a checked service whose endpoints are ports, on a cloud that has another provider too.
func onOVN(t *testing.T) *fixture { return onOVNWith(t, simcloud.Config{}) }

func onOVNWith(t *testing.T, cfg simcloud.Config) *fixture {
	cfg.OctaviaProviders, cfg.PageSize = []string{"ovn", "amphora"}, 100
	f := newFixture(t, cfg)
	f.addPorts(f.subnet, f.args.Endpoints...)
	f.args.HealthCheck = &ProbeArgument{Type: TCP}
	return f
}

func (f *fixture) addPorts(subnet fields, addresses ...string) {
	for _, address := range addresses {
		f.hand.Create(simtest.Neutron+"ports", fields{"network_id": subnet["network_id"], "fixed_ips": []fields{{"ip_address": address}}})
	}
}

func (f *fixture) serves(targets string) {
	f.Helper()
	equal(f.T, "what OVN sends to", f.InOVN().Targets, strings.Fields(targets))
}

const referenceTargets = "10.0.0.101:8000 10.0.0.101:9000 10.0.0.102:8000 10.0.0.102:9000"

func TestLearningThatTheDefaultIsOVNLeavesNothingThere(t *testing.T) {
	f := onOVN(t)
	before := f.Objects()
	f.args.SourceRanges = []string{"192.0.2.0/24"}
	simtest.WantError(t, f.tryApply(), "no allow-lists")
	equal(t, "the record of a refused create", f.record, nil)
	equal(t, "objects", f.Objects(), before)

	f.args.SourceRanges = nil
	f.check(f.tryApply())
	f.serves(referenceTargets)
	equal(t, "load balancers that only OVN has", f.InOVN().Orphans, 0)
	f.hand.Delete(f.hand.Part("loadbalancer", "web") + "?cascade=true")
	f.apply()
	f.destroy(before)
}

func TestThePlanKnowsOVNWhereItIsTheOnlyProvider(t *testing.T) {
	f := newFixture(t, simcloud.Config{OctaviaProviders: []string{"ovn"}})
	f.args.SourceRanges = []string{"192.0.2.0/24"}
	_, err := f.resolve()
	simtest.WantError(t, err, "no allow-lists")
	f.args.SourceRanges = nil
	equal(t, "writes", f.apply(), []string{"POST loadbalancers", "PUT loadbalancers"})
}

func TestTheDefaultProviderIsAskedForOnce(t *testing.T) {
	f := newFixture(t, simcloud.Config{OctaviaProviders: []string{"amphora", "ovn"}})
	equal(t, "writes of the first", f.apply(), []string{"POST loadbalancers", "POST loadbalancers", "PUT loadbalancers"})
	second := f.another()
	second.args.Name = "second"
	equal(t, "writes of the second", second.apply(), []string{"POST loadbalancers", "PUT loadbalancers"})
	equal(t, "load balancers", f.count("loadbalancer"), 2)
}

func TestOVNGoesOnSendingToAnAddressThatLosesAMember(t *testing.T) {
	f := onOVN(t)
	f.apply()
	f.args.Ports[0] = port(TCP, 8888, 8001)
	f.apply()
	f.serves(strings.ReplaceAll(referenceTargets, "8000", "8001"))
	f.args.Ports = f.args.Ports[1:]
	f.apply()
	f.serves("10.0.0.101:9000 10.0.0.102:9000")
	f.args.HealthCheck.Interval, f.args.Name = new(9), "renamed"
	f.apply()
	f.args.Endpoints = f.args.Endpoints[1:]
	equal(t, "writes when an address goes altogether", f.apply(), []string{"PUT members"})
	f.serves("10.0.0.102:9000")
}

// switchWrites takes the last parts of the members' addresses.
func (f *fixture) switchWrites(up, down []byte) []balancer.Write {
	f.plan()
	addresses := func(ends []byte) []netip.Addr {
		return lo.Map(ends, func(end byte, _ int) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, 0, end}) })
	}
	resumes, stops := balancer.SwitchMembers(f.record.Observed.Balancer(), addresses(up), addresses(down))
	return append(resumes, stops...)
}

func (f *fixture) write(writes ...balancer.Write) {
	f.Helper()
	f.check(f.manager.WriteAll(f.Context(), f.record.Observed.Balancer(), writes...))
}

func TestOVNSendsNothingToStoppedMembersUntilTheyResume(t *testing.T) {
	f := onOVNWith(t, simcloud.Config{UnseenRemoval: 200 * time.Millisecond})
	f.addPorts(f.subnet, "10.0.0.103")
	f.args.Endpoints = append(f.args.Endpoints, "10.0.0.103")
	f.apply()
	f.write(f.switchWrites(nil, []byte{101, 102})...)
	f.serves("10.0.0.103:8000 10.0.0.103:9000")
	f.write(f.switchWrites([]byte{101, 102}, []byte{103})...)
	f.serves(referenceTargets)
	f.write(f.switchWrites([]byte{103}, nil)...)
	f.serves(referenceTargets + " 10.0.0.103:8000 10.0.0.103:9000")
	equal(t, "the next plan", f.plan().Changes().Lines(), nil)
}

func TestOVNResumesAMemberWhereverItsSwitchWasInterrupted(t *testing.T) {
	const writes = 4 // two for each pool
	f := onOVN(t)
	f.apply()
	for done := range 2 * writes {
		f.write(f.switchWrites(nil, []byte{101})[:min(done, writes)]...)
		if done > writes {
			f.write(f.switchWrites([]byte{101}, nil)[:done-writes]...)
		}
		f.write(f.switchWrites([]byte{101}, nil)...)
		f.serves(referenceTargets)
		equal(t, "the next plan", f.plan().Changes().Lines(), nil)
	}
}

func TestAServicesApplySettlesItsStoppedMembersOnOVN(t *testing.T) {
	f := onOVN(t)
	f.apply()
	f.write(f.switchWrites(nil, []byte{101, 102})...)
	f.args.Endpoints = f.args.Endpoints[1:]
	f.apply()
	f.serves("10.0.0.102:8000 10.0.0.102:9000")
	equal(t, "writes for the member that is no longer wanted", len(f.switchWrites([]byte{101}, nil)), 0)
}

func TestOVNSendsAgainToAMemberThatSomeoneSwitchedOff(t *testing.T) {
	f := onOVNWith(t, simcloud.Config{UnseenRemoval: 200 * time.Millisecond})
	f.args.Ports = f.args.Ports[:1]
	f.apply()
	lb := f.record.Observed.Balancer()
	pool := lb.Tree.Pools[0]
	f.check(f.manager.Cloud.SetMemberUp(f.Context(), pool, pool.Members[0], false))
	f.check(f.manager.Await(f.Context(), lb))
	equal(t, "members that get traffic", len(f.InOVN().Targets), 1)
	f.apply()
	f.serves("10.0.0.101:8000 10.0.0.102:8000")
}

func TestOVNChecksMembersOnAnotherNetwork(t *testing.T) {
	f := onOVN(t)
	check := f.args.HealthCheck
	other := f.hand.Subnet("other", "10.1.0.0/24", false)
	f.addPorts(other, "10.1.0.5", "10.1.0.6")
	f.args.Endpoints, f.args.Ports, f.args.HealthCheck = []string{"10.1.0.5", "10.1.0.6"}, f.args.Ports[:1], nil
	f.apply()

	f.args.HealthCheck = check
	_, err := f.resolve()
	simtest.WantError(t, err, "endpoint 10.1.0.5 is on no single subnet")
	f.hand.Attach("private", other)
	for _, f.args.HealthCheck = range []*ProbeArgument{check, nil, check} {
		f.apply()
		f.serves("10.1.0.5:8000 10.1.0.6:8000")
	}
}

func TestAnEndpointThatOVNCouldNeverCheckBlocksNoPlan(t *testing.T) {
	f := onOVN(t)
	f.apply()
	f.args.Endpoints = append(f.args.Endpoints, "192.0.2.7")
	pool := &f.record.Applied.Balancer.Routes[0].Pool
	pool.Members = append(pool.Members, cloud.Member{Address: netip.MustParseAddr("192.0.2.7"), Port: 8000})
	f.resolveWithOneWarning()
}

func (f *fixture) resolveWithOneWarning() Request {
	f.Helper()
	addresses, _ := f.args.Addresses()
	s, _ := f.args.Over(Service{}, addresses)
	request, problems, err := f.manager.Resolve(f.Context(), s, f.record)
	f.check(err)
	equal(f.T, "problems, and whether they stop the plan", []any{len(problems), problems.HasError()}, []any{1, false})
	return request
}

func TestOVNRefusesAffinityForTCPAndWarnsOfSourceIP(t *testing.T) {
	tcp := []Port{{Protocol: TCP, Number: 80}}
	_, problems := Map(Service{Name: "web", Ports: tcp, Affinity: true}, ovn)
	equal(t, "problems of affinity, and whether they stop the plan", []any{len(problems), problems.HasError()}, []any{1, true})
	_, problems = Map(Service{Name: "web", Ports: tcp, Algorithm: sourceIP}, ovn)
	equal(t, "problems of SOURCE_IP, and whether they stop the plan", []any{len(problems), problems.HasError()}, []any{1, false})
}

func TestAffinityForTCPThatAServiceHasOnOVNBlocksNoChange(t *testing.T) {
	f := onOVN(t)
	before := f.Objects()
	f.apply()
	f.record.Applied.Balancer.Routes[0].Pool.Persistence.Type = sourceIP
	f.args.SessionAffinity, f.args.Endpoints = affinityOn, f.args.Endpoints[1:]
	f.check(f.manager.Refresh(t.Context(), f.record))
	f.check(f.manager.Apply(t.Context(), f.record, f.resolveWithOneWarning()))
	f.serves("10.0.0.102:8000 10.0.0.102:9000")
	f.destroy(before)
}

func TestTheAgentServesAServiceWithAffinityForTCPOnOVN(t *testing.T) {
	request := Request{service: Service{Name: "web", Provider: cloud.OVN, Ports: []Port{{Protocol: TCP, Number: 80}}, Affinity: true}}
	var record Record
	record.Owner.Kind = cloud.AgentKind
	problems := request.mapFor(&record)
	equal(t, "problems, and whether they stop it", []any{len(problems), problems.HasError()}, []any{1, false})
}

func TestOVNHasAffinityExactlyWhenAsked(t *testing.T) {
	f := onOVN(t)
	for i := range f.args.Ports {
		f.args.Ports[i].Protocol = UDP
	}
	for _, step := range []struct {
		edit func()
		want bool
	}{
		{func() { f.args.SessionAffinity = affinityOn }, true},
		{func() { f.args.Ports = f.args.Ports[:1] }, true},
		{func() {
			f.hand.Create(simtest.Octavia+"pools", fields{
				"loadbalancer_id": f.record.Observed.Balancer().ID, "protocol": UDP, "lb_algorithm": sourceIPPort, "tags": []string{f.record.Owner.Tag()},
			})
		}, true},
		{func() { f.args.SessionAffinity = affinityOff }, false},
	} {
		step.edit()
		f.apply()
		equal(t, "affinity", f.InOVN().Affinity, step.want)
		equal(t, "members that get traffic", len(f.InOVN().Targets), 2*len(f.args.Ports))
	}
}

func TestOVNAsksANodeForItsEndpointsOnTheNodePort(t *testing.T) {
	s := Service{Name: "web", Ports: []Port{{Protocol: TCP, Number: 80}}, Probe: &Probe{Type: "HTTP", Path: "/healthz", Port: 32000, OfNode: true}}
	lb, problems := Map(s, ovn)
	equal(t, "problems", len(problems), 0)
	equal(t, "the monitor", lb.Routes[0].Pool.Monitor.Type, TCP)

	s.Ports[0].Protocol = UDP
	_, problems = Map(s, ovn)
	equal(t, "whether UDP is refused, where silence passes for health", problems.HasError(), true)
}

func TestOVNsPortForChecksGoesWithTheLastLoadBalancer(t *testing.T) {
	f := onOVN(t)
	before := f.Objects()
	f.apply()
	one, second := f.Objects(), f.another()
	second.args.Name = "second"
	second.apply()
	second.destroy(one)
	f.destroy(before)
}

func TestARebuildOfAFailedLoadBalancerThatServesIsAnOutage(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.apply()
	f.BreakBalancer(f.record.Observed.Balancer().ID)
	equal(t, "the outage", f.plan().Outage, "its status is ERROR")
	f.record.Observed.Balancers[0].OperatingStatus = "ERROR"
	equal(t, "the outage of a dead one", Compare(f.record, f.record.Applied).Outage, "")
}

func TestADeleteThatEndsInErrorIsTriedAgain(t *testing.T) {
	f := onOVN(t)
	before := f.Objects()
	f.apply()
	f.FailDeletes(5)
	simtest.WantError(t, f.manager.Delete(f.Context(), f.record), "went to ERROR while being deleted")
	f.destroy(before)
}

func TestALateReportOfHealthCausesNoSecondDelete(t *testing.T) {
	f := onOVN(t)
	before := f.Objects()
	f.apply()
	f.manager.Second = 100 * time.Millisecond
	id, deletes := f.record.Observed.Balancer().ID, 0
	f.Inject(simcloud.Fault{
		Times: 2, Reply: `{"loadbalancer": {"id": "` + id + `", "provider": "ovn", "provisioning_status": "ACTIVE"}}`,
		Match: func(call simcloud.Call) bool {
			return deletes > 0 && call.Method == http.MethodGet && strings.HasSuffix(call.Path, id)
		},
	})
	f.Inject(simcloud.Fault{Match: func(call simcloud.Call) bool {
		if call.Method == http.MethodDelete && strings.HasSuffix(call.Path, id) {
			deletes++
		}
		return false
	}})
	f.destroy(before)
	equal(t, "the deletes", deletes, 1)
}

func TestAPoolIsGoneOnlyIfOctaviaSaysSoOfThePool(t *testing.T) {
	f := onOVN(t)
	f.apply()
	lb := f.record.Observed.Balancer()
	isOfFirstPool := func(call simcloud.Call) bool { return strings.Contains(call.Path, "/pools/"+lb.Tree.Pools[0].ID) }
	f.Inject(simcloud.Fault{Match: isOfFirstPool, Status: http.StatusNotFound, Times: 1})
	_, err := f.manager.Cloud.ReadTree(f.Context(), lb)
	simtest.WantError(t, err, "404")

	f.Inject(simcloud.Fault{Match: isOfFirstPool, Status: http.StatusNotFound, Times: 2})
	tree, err := f.manager.Cloud.ReadTree(f.Context(), lb)
	f.check(err)
	equal(t, "pools", len(tree.Pools), len(f.args.Ports)-1)
}

func TestTheStatusesOfATreeTakeOneCall(t *testing.T) {
	f := onOVN(t)
	f.apply()
	lb, from := f.record.Observed.Balancer(), len(f.Calls())
	tree := simtest.Must(f.manager.Cloud.ReadStatuses(f.Context(), lb))(t)
	pool, whole := tree.Pools[0], lb.Tree.Pool(tree.Pools[0].ID)
	equal(t, "calls, listeners, a monitor, and a member's status", []any{len(f.Calls()) - from, len(tree.Listeners), pool.Monitor.ID, pool.Members[0].Status},
		[]any{1, 2, whole.Monitor.ID, cloud.BalancerActive})
}

func TestOVNsChecksStopBeforeItsLoadBalancerGoes(t *testing.T) {
	f := onOVN(t)
	before := f.Objects()
	f.apply()
	from := len(f.Calls())
	f.destroy(before)
	equal(t, "the first writes", f.writes(from)[:3], []string{"DELETE healthmonitors", "DELETE healthmonitors", "DELETE loadbalancers"})
}

func TestALargeLoadBalancerOfOVNsLosesItsListenersAndThenItsPools(t *testing.T) {
	f := onOVN(t)
	before := f.Objects()
	f.args.HealthCheck, f.args.Ports = nil, append(f.args.Ports, port(TCP, 1, 1), port(TCP, 2, 2))
	f.apply()
	from := len(f.Calls())
	f.destroy(before)
	equal(t, "the first writes", f.writes(from)[:9],
		slices.Concat(slices.Repeat([]string{"DELETE listeners"}, 4), slices.Repeat([]string{"DELETE pools"}, 4), []string{"DELETE loadbalancers"}))
}

func TestALoadBalancerStaysIfItsSuccessorsFlavorOrZoneIsAnotherProviders(t *testing.T) {
	f := newFixture(t, simcloud.Config{OctaviaProviders: []string{"amphora", "ovn"}})
	f.args.Flavor = "ha"
	f.apply()
	lb, before := f.record.Observed.Balancer(), f.Objects()
	for phrase, want := range map[string]cloud.BalancerSpec{"not compatible": {FlavorID: lb.FlavorID}, "does not support": {Zone: "lb-zone"}} {
		want.Provider, want.SubnetID = cloud.OVN, lb.SubnetID
		simtest.WantError(t, f.manager.ClearFor(t.Context(), lb, want), "stays as it is", phrase)
		equal(t, "objects", f.Objects(), before)
	}

	f.Inject(simcloud.Fault{Match: func(call simcloud.Call) bool { return call.Method == http.MethodPost }, Status: http.StatusConflict, Times: 1})
	simtest.WantError(t, f.manager.ClearFor(t.Context(), lb, cloud.BalancerSpec{FlavorID: lb.FlavorID, SubnetID: lb.SubnetID}), "stays as it is")
	equal(t, "objects after a refusal that is no verdict", f.Objects(), before)
}

func TestACheckedListenerGoesOnlyAfterOVNsReportsOfHealth(t *testing.T) {
	for name, check := range map[string]*ProbeArgument{"checked": {Type: TCP}, "unchecked": nil} {
		t.Run(name, func(t *testing.T) {
			f := onOVN(t)
			f.args.HealthCheck = check
			f.apply()
			lb, want := f.record.Observed.Balancer(), f.record.Applied.Balancer
			want.OwnerTag, want.Routes = lb.OwnerTag, nil
			// With a context that has ended, only a call says what it was doing.
			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			f.manager.Second = time.Hour
			err := f.manager.Write(ctx, lb, balancer.Diff(lb, want)[0])
			equal(t, "whether it got as far as the call", strings.Contains(err.Error(), "deleting"), check == nil)
		})
	}
}

func TestAPublicServiceOnOVNWarnsOfEndpointsThatAdmitNoClient(t *testing.T) {
	for name, c := range map[string]struct {
		rule fields
		want int
	}{
		"anyone":       {fields{}, 0},
		"some clients": {fields{"remote_ip_prefix": "192.0.2.0/24"}, 0},
		"the subnet":   {fields{"remote_ip_prefix": "10.0.0.0/24"}, 1},
		"another port": {fields{"port_range_min": 22, "port_range_max": 22}, 1},
		"only UDP":     {fields{"protocol": "udp"}, 1},
		"only IPv6":    {fields{"ethertype": "IPv6"}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, simcloud.Config{OctaviaProviders: []string{"ovn", "amphora"}})
			group := f.hand.Create(simtest.Neutron+"security-groups", fields{"name": "backends"})
			f.hand.Create(simtest.Neutron+"security-group-rules", lo.Assign(fields{"security_group_id": group["id"], "direction": "ingress", "protocol": "tcp"}, c.rule))
			f.hand.Create(simtest.Neutron+"ports", fields{
				"network_id": f.subnet["network_id"], "fixed_ips": []fields{{"ip_address": "10.0.0.101"}}, "security_groups": []any{group["id"]},
			})
			warnings := 0
			f.manager.Warn = func(string, string) { warnings++ }
			f.args.ExternalNetwork = "public"
			f.apply()
			equal(t, "warnings", warnings, c.want)
		})
	}
}
