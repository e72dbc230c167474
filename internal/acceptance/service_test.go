package acceptance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/terraform"
)

const serviceAddress = "bay_service.test"

// balanced is the attributes of a bay_service as an apply has left it.
type balanced map[string]string

// applyServices is an apply with the variables as they are now. check can ask for any resource's attributes.
func (s *scenario) applyServices(what string, before func(), check func(get func(address string) balanced)) resource.TestStep {
	step := s.step(plancheck.ResourceActionNoop, nil, nil)
	var began time.Time
	step.ConfigPlanChecks = resource.ConfigPlanChecks{}
	step.PreConfig = func() {
		before()
		began = time.Now()
	}
	step.Check = func(state *terraform.State) error {
		s.t.Logf("%s: plan and apply took %.0f s", what, time.Since(began).Seconds())
		s.footprint.trace(s.t)
		check(func(address string) balanced { return state.RootModule().Resources[address].Primary.Attributes })
		return nil
	}
	return step
}

// serviceLife is a scenario of testdata/service.tf, whose VIP must never change.
type serviceLife struct {
	*scenario
	existing existing
	servers  []node
	last     balanced
}

func newServiceLife(t *testing.T, servers int) *serviceLife {
	l := &serviceLife{scenario: newScenario(t, "service.tf")}
	l.existing, l.servers = l.plainServers(servers)
	l.set(map[string]any{"subnet": l.existing.name, "endpoints": addressesOf(l.servers[:2]...)})
	return l
}

func (l *serviceLife) apply(what string, variables map[string]any, before func(), check func(balanced)) resource.TestStep {
	l.set(variables)
	return l.applyServices(what, before, func(get func(string) balanced) {
		now := get(serviceAddress)
		if l.last != nil {
			equal(l.t, "VIP and floating IP", []string{now["vip_address"], now["floating_ip"]}, []string{l.last["vip_address"], l.last["floating_ip"]})
		}
		l.last = now
		check(now)
	})
}

func (p *project) statusOf(t *testing.T, b balanced) *loadbalancers.LoadBalancer {
	t.Helper()
	return must(loadbalancers.GetStatuses(t.Context(), p.octavia, b["loadbalancer_id"]).Extract())(t).Loadbalancer
}

// checkReferenceTree asks Octavia for two listeners, each with a pool of two members.
func (p *project) checkReferenceTree(t *testing.T, b balanced, name string) {
	t.Helper()
	members := map[string]int{}
	for _, l := range p.statusOf(t, b).Listeners {
		for _, pool := range l.Pools {
			members[l.Name+" to "+pool.Name] = len(pool.Members)
		}
	}
	equal(t, "members by listener and pool", members, map[string]int{name + "-8888 to " + name + "-8888": 2, name + "-9999 to " + name + "-9999": 2})
}

// awaitFailed waits until Octavia reports exactly those servers as failing in every pool.
func (l *serviceLife) awaitFailed(failed ...node) {
	l.t.Helper()
	eventually(l.t, "the monitors' verdict", func() error {
		for _, listener := range l.cloud.statusOf(l.t, l.last).Listeners {
			for _, m := range listener.Pools[0].Members {
				if (m.OperatingStatus == "ERROR") != slices.Contains(addressesOf(failed...), m.Address) {
					return fmt.Errorf("%s is %s behind %s", m.Address, m.OperatingStatus, listener.Name)
				}
			}
		}
		return nil
	})
}

func nothing() {}

func TestAccServiceChangesWithoutAFailedRequest(t *testing.T) {
	l := newServiceLife(t, 3)
	a, b, c := l.servers[0], l.servers[1], l.servers[2]
	var stop func()
	endpoints := func(what string, nodes ...node) resource.TestStep {
		return l.apply(what, map[string]any{"endpoints": addressesOf(nodes...)}, nothing, func(s balanced) {
			checkAnswers(t, s.http(8888, "/name"), answersOf(8000, nodes...))
		})
	}
	steps := []resource.TestStep{
		l.apply("the reference case", nil, nothing, func(s balanced) {
			l.cloud.checkReferenceTree(t, s, l.name)
			checkAnswers(t, s.http(8888, "/name"), answersOf(8000, a, b))
			checkAnswers(t, s.http(9999, "/name"), answersOf(9000, a, b))
			// One connection is held to the server that stays throughout.
			var held asker
			eventually(t, "a connection to "+b.name, func() error {
				held = s.held(8888)
				if answer, err := held(t.Context()); answer != answersOf(8000, b)[0] {
					return errors.Join(errors.New("it went to "+answer), err)
				}
				return nil
			})
			stop = keepAsking(t, s.http(8888, "/name"), s.http(9999, "/name"), held)
		}),
		endpoints("adding an endpoint", a, b, c),
		endpoints("removing one", b, c),
		endpoints("swapping one", a, b),
		l.apply("adding a UDP port and monitors", map[string]any{
			"more_ports": []any{map[string]any{"port": 7777, "target_port": 8000, "protocol": "UDP"}}, "health_check": map[string]any{"type": "TCP"},
		}, nothing, func(s balanced) { checkAnswers(t, s.udp(7777), answersOf(8000, a, b)) }),
		// Not to 8000: OVN keeps the client's address and port, so that connections to the two listeners could collide there.
		l.apply("changing a target port", map[string]any{"target_port": 9001}, nothing, func(s balanced) {
			checkAnswers(t, s.http(9999, "/name"), answersOf(9001, a, b))
		}),
		l.apply("checking more often", map[string]any{"health_check": map[string]any{"type": "TCP", "interval": 4}}, nothing, func(balanced) { l.awaitFailed() }),
	}
	if !onOVN() {
		steps = append(steps, l.apply("moving to the PROXY protocol, with a timeout", map[string]any{"proxy_protocol": "v1", "client_idle_timeout": "2m"}, nothing, func(s balanced) {
			contains(t, "what the server was told", must(s.http(8888, "/proxy-header")(t.Context()))(t), "PROXY TCP4 ", " "+s["vip_address"]+" ")
		}))
	}
	steps = append(steps, l.apply("removing the port", map[string]any{"more_ports": []any{}}, nothing, func(balanced) { stop() }))
	if !onOVN() {
		steps = append(steps,
			l.apply("adding affinity", map[string]any{"session_affinity": "ClientIP"}, nothing, func(s balanced) { checkAffinity(t, s.http(8888, "/name")) }),
			l.apply("removing affinity", map[string]any{"session_affinity": nil}, nothing, func(s balanced) {
				checkAnswers(t, s.http(8888, "/name"), answersOf(8000, a, b))
			}),
			l.apply("shutting this machine out", map[string]any{"source_ranges": []string{"192.0.2.0/24"}}, nothing, func(s balanced) {
				eventually(t, "the allow-list to hold", func() error {
					if dial(t.Context(), s["floating_ip"], 8888) == nil {
						return errors.New("the port is open")
					}
					return nil
				})
			}),
			l.apply("letting it in again", map[string]any{"source_ranges": nil}, nothing, func(s balanced) {
				checkAnswers(t, s.http(8888, "/name"), answersOf(8000, a, b))
			}),
		)
	}
	l.run(steps...)
}

// checkAffinity waits, as OVN's switches follow its database a moment later.
func checkAffinity(t *testing.T, ask asker) {
	t.Helper()
	eventually(t, "one server to answer one client", func() error {
		counts, err := tally(t, ask)
		if err == nil && len(counts) != 1 {
			err = fmt.Errorf("got %v", counts)
		}
		return err
	})
}

func TestAccServiceWithMembersOnAnotherNetwork(t *testing.T) {
	l, ctx := newServiceLife(t, 2), context.WithoutCancel(t.Context())
	neutron, router := l.cloud.neutron, l.existing.routerID
	subnet := addSubnet(t, neutron, "10.78.0.0/24", false, true)
	must(routers.AddInterface(ctx, neutron, router, routers.AddInterfaceOpts{SubnetID: subnet}).Extract())(t)
	t.Cleanup(func() {
		noError(t, routers.RemoveInterface(ctx, neutron, router, routers.RemoveInterfaceOpts{SubnetID: subnet}).Err)
	})
	both, udp := answersOf(8000, l.servers...), []any{map[string]any{"port": 7777, "target_port": 8000, "protocol": "UDP"}}
	l.run(
		l.apply("create, for UDP with affinity", map[string]any{"subnet": subnet, "tcp": false, "more_ports": udp, "session_affinity": "ClientIP"}, nothing, func(s balanced) {
			checkAffinity(t, s.udp(7777))
		}),
		l.apply("removing affinity", map[string]any{"session_affinity": nil}, nothing, func(s balanced) { checkAnswers(t, s.udp(7777), both) }),
		l.apply("adding TCP and monitors", map[string]any{"tcp": true, "health_check": map[string]any{"type": "TCP"}}, nothing, func(s balanced) {
			l.awaitFailed()
			checkAnswers(t, s.http(8888, "/name"), both)
		}),
	)
}

func TestAccServiceMonitorsTakeMembersOut(t *testing.T) {
	l := newServiceLife(t, 3)
	var well []node
	check := map[string]any{"type": "HTTP", "path": "/healthz", "interval": 3}
	if onOVN() {
		check = map[string]any{"type": "TCP", "interval": 3}
	}
	l.run(
		l.apply("create", map[string]any{"endpoints": addressesOf(l.servers...), "health_check": check}, nothing, func(s balanced) {
			checkAnswers(t, s.http(8888, "/name"), answersOf(8000, l.servers...))
			// An unhealthy server still answers, so only the monitor can keep requests from it.
			answer := must(s.http(8888, "/fail-health-check")(t.Context()))(t)
			i := slices.IndexFunc(l.servers, func(n node) bool { return answersOf(8000, n)[0] == answer })
			if onOVN() {
				l.cloud.stopServer(t, l.servers[i].serverID)
			}
			well = slices.Delete(slices.Clone(l.servers), i, i+1)
			l.awaitFailed(l.servers[i])
			checkAnswers(t, s.http(8888, "/name"), answersOf(8000, well...))

			l.cloud.stopServer(t, well[0].serverID)
			l.awaitFailed(l.servers[i], well[0])
			equal(t, "answers", slices.Collect(maps.Keys(must(tally(t, s.http(9999, "/name")))(t))), answersOf(9000, well[1]))
		}),
		l.apply("refresh", nil, nothing, func(s balanced) {
			equal(t, "operating_status", s["operating_status"], "DEGRADED")
			for _, n := range l.servers {
				want := "ERROR"
				if n == well[1] {
					want = "ONLINE"
				}
				equal(t, "the status of "+n.name, s["status_tree.8888/TCP.members."+n.address+":8000"], want)
			}
		}),
	)
}

func TestAccServiceDriftAndImport(t *testing.T) {
	l := newServiceLife(t, 2)
	ctx, octavia := t.Context(), l.cloud.octavia
	byHand := func(err error) {
		noError(t, err)
		eventually(t, "Octavia to finish", func() error {
			lb, err := loadbalancers.Get(ctx, octavia, l.last["loadbalancer_id"]).Extract()
			if err == nil && lb.ProvisioningStatus != "ACTIVE" {
				return errors.New(lb.ProvisioningStatus)
			}
			return nil
		})
	}
	// A report of health whose listener has just gone would stall OVN's agent for eleven minutes.
	letReportsPass := func() { time.Sleep(7 * time.Second) }
	whole := func(s balanced) {
		equal(t, "floating_ip", s["floating_ip"], l.existing.floatingIP)
		l.cloud.checkReferenceTree(t, s, l.name)
		checkAnswers(t, s.http(8888, "/name"), answersOf(8000, l.servers...))
		checkAnswers(t, s.http(9999, "/name"), answersOf(9000, l.servers...))
	}
	create := l.apply("create", map[string]any{"floating_ip": l.existing.floatingIP, "health_check": map[string]any{"type": "TCP"}}, nothing, whole)
	l.run(
		create,
		l.apply("repairing parts", nil, func() {
			both := l.cloud.statusOf(t, l.last).Listeners
			pool := both[0].Pools[0]
			byHand(pools.DeleteMember(ctx, octavia, pool.ID, pool.Members[0].ID).Err)
			byHand(pools.UpdateMember(ctx, octavia, pool.ID, pool.Members[1].ID, pools.UpdateMemberOpts{Weight: new(0)}).Err)
			byHand(monitors.Delete(ctx, octavia, must(pools.Get(ctx, octavia, pool.ID).Extract())(t).MonitorID).Err)
			letReportsPass()
			byHand(listeners.Delete(ctx, octavia, both[1].ID).Err)
		}, func(s balanced) {
			equal(t, "changes", s["changes.#"], "3")
			whole(s)
		}),
		l.apply("rebuilding", nil, func() {
			for _, listener := range l.cloud.statusOf(t, l.last).Listeners {
				byHand(monitors.Delete(ctx, octavia, must(pools.Get(ctx, octavia, listener.Pools[0].ID).Extract())(t).MonitorID).Err)
			}
			letReportsPass()
			byHand(loadbalancers.Delete(ctx, octavia, l.last["loadbalancer_id"], loadbalancers.DeleteOpts{Cascade: true}).Err)
		}, whole),
		resource.TestStep{
			Config: create.Config, ConfigVariables: create.ConfigVariables, ResourceName: serviceAddress,
			ImportState: true, ImportStateId: l.name, ImportStateVerify: true,
			// Import gives IDs for names, and leaves defaults unset.
			ImportStateVerifyIgnore: []string{"subnet_id", "external_network_id", "ports", "health_check", "record", "changes", "disruptions", "status_tree"},
		},
	)
}

func TestAccServiceTenOfTenPorts(t *testing.T) {
	s := newScenario(t, "service_ten.tf")
	own, servers := s.plainServers(2)
	s.set(map[string]any{"subnet": own.name, "endpoints": addressesOf(servers...)})
	s.run(s.applyServices("ten services of ten ports", nothing, func(get func(string) balanced) {
		equal(t, "load balancers", len(s.footprint.ids("loadbalancers")), 10)
		for i := range 100 {
			ask, answers := get(fmt.Sprint(serviceAddress, ".", i/10)).http(7000+i%10, "/name"), map[string]bool{}
			eventually(t, fmt.Sprint("both servers behind listener ", i), func() error {
				for range 2 * len(servers) {
					answer, err := ask(t.Context())
					if err != nil {
						return err
					}
					answers[answer] = true
				}
				if !slices.Equal(slices.Sorted(maps.Keys(answers)), answersOf(8000, servers...)) {
					return fmt.Errorf("got %v", answers)
				}
				return nil
			})
		}
	}))
}
