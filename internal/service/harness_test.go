package service

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"terraform.local/local/terraform-provider-bay/internal/balancer"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

func TestMain(m *testing.M) { simtest.Main(m) }

type fields = simtest.Fields

// fixture is a cloud with the routed subnet "private", and one service's arguments and state.
type fixture struct {
	*testing.T
	*simcloud.Cloud
	hand    *simtest.Hand
	subnet  fields
	manager Manager
	args    Arguments
	record  *Record
}

func newFixture(t *testing.T, cfg simcloud.Config) *fixture {
	t.Parallel()
	cfg.BalancerUpdate = time.Millisecond
	return fixtureIn(t, simtest.Start(t, cfg).Cloud)
}

func fixtureIn(t *testing.T, cloud *simcloud.Cloud) *fixture {
	f := &fixture{T: t, Cloud: cloud, args: reference()}
	f.hand = simtest.ByHand(t, f.Cloud)
	f.subnet = f.hand.Subnet("private", "10.0.0.0/24", true)
	f.manager = Manager{Operator: balancer.Operator{Cloud: simtest.Connect(t, f.Env()), Pace: simtest.Pace}}
	f.manager.Second = time.Millisecond
	return f
}

func reference() Arguments {
	return Arguments{
		Name: "web", Subnet: "private", Endpoints: []string{"10.0.0.101", "10.0.0.102"},
		Ports: []PortArgument{port(TCP, 8888, 8000), port(TCP, 9999, 9000)},
	}
}

func port(protocol string, number, target int) PortArgument {
	return PortArgument{Protocol: protocol, Port: &number, TargetPort: &target}
}

// another returns a fixture with a state of its own, in the same cloud.
func (f *fixture) another() *fixture {
	other := *f
	other.record = nil
	return &other
}

func (f *fixture) resolve() (Request, error) { return f.resolveWith(f.Context(), f.manager) }

func (f *fixture) resolveWith(ctx context.Context, m Manager) (Request, error) {
	addresses, problems := f.args.Addresses()
	s, more := f.args.Over(Service{}, addresses)
	request, unresolved, err := m.Resolve(ctx, s, f.record)
	for _, problem := range slices.Concat(problems, more, unresolved) {
		err = errors.Join(err, errors.New(problem.Detail))
	}
	return request, err
}

func (f *fixture) plan() Plan {
	f.Helper()
	if f.record != nil {
		f.check(f.manager.Refresh(f.Context(), f.record))
	}
	return Compare(f.record, simtest.Must(f.resolve())(f.T).Spec)
}

// tryApply creates or updates, and passes the record through JSON as Terraform would.
func (f *fixture) tryApply() (err error) {
	f.Helper()
	f.plan()
	if request := simtest.Must(f.resolve())(f.T); f.record == nil {
		f.record, err = f.manager.Create(f.Context(), request)
	} else {
		err = f.manager.Apply(f.Context(), f.record, request)
	}
	f.record = f.saved()
	return err
}

// saved returns the record as it comes back from Terraform's state.
func (f *fixture) saved() *Record {
	if f.record == nil {
		return nil
	}
	record, seen, back := simtest.Must(json.Marshal(f.record))(f.T), simtest.Must(json.Marshal(f.record.Observed))(f.T), &Record{}
	f.check(errors.Join(json.Unmarshal(record, back), json.Unmarshal(seen, &back.Observed)))
	return back
}

// apply succeeds, leaves nothing for the next plan, and returns its writes.
func (f *fixture) apply() []string {
	f.Helper()
	from := len(f.Calls())
	f.check(f.tryApply())
	next := f.plan()
	equal(f.T, "the next plan", slices.Concat(next.Changes().Lines(), next.Blocked), nil)
	return f.writes(from)
}

// refused fails with the phrases, and writes nothing.
func (f *fixture) refused(phrases ...string) {
	f.Helper()
	from := len(f.Calls())
	simtest.WantError(f.T, f.tryApply(), phrases...)
	equal(f.T, "writes of a refused apply", f.writes(from), nil)
}

// destroy succeeds, and leaves exactly those objects.
func (f *fixture) destroy(left []simcloud.Object) {
	f.Helper()
	f.check(f.manager.Delete(f.Context(), f.record))
	equal(f.T, "objects after destroy", f.Objects(), left)
}

// writes lists the calls that change something, from the nth call on, as in "PUT members".
func (f *fixture) writes(from int) []string {
	var writes []string
	for _, call := range f.Calls()[from:] {
		if call.Method != http.MethodGet && call.Service != "identity" {
			steps := slices.DeleteFunc(strings.Split(call.Path, "/"), func(step string) bool { return strings.Contains(step, "-") })
			writes = append(writes, call.Method+" "+steps[len(steps)-1])
		}
	}
	return writes
}

func (f *fixture) count(kind string) int {
	return len(slices.DeleteFunc(f.Objects(), func(o simcloud.Object) bool { return o.Kind != kind }))
}

func (f *fixture) floatingIP() string { return f.record.Observed.FloatingIP().Address.String() }

// addresses returns the VIP, and the floating IP that Neutron has on it.
func (f *fixture) addresses() [2]any {
	lb := f.hand.List(simtest.Octavia + "loadbalancers")[0]
	for _, ip := range f.hand.List(simtest.Neutron + "floatingips") {
		if ip["port_id"] == lb["vip_port_id"] {
			return [2]any{lb["vip_address"], ip["floating_ip_address"]}
		}
	}
	return [2]any{lb["vip_address"]}
}

// routes returns the member's ID for each way through the cloud, as in "TCP 80 to 10.0.0.5:8080".
func (f *fixture) routes() map[string]any {
	routes := map[string]any{}
	for _, l := range f.hand.List(simtest.Octavia + "listeners") {
		if pool, _ := l["default_pool_id"].(string); pool != "" {
			for _, m := range f.hand.List(simtest.Octavia + "pools/" + pool + "/members") {
				routes[fmt.Sprintf("%s %v to %s:%v", l["protocol"], l["protocol_port"], m["address"], m["protocol_port"])] = m["id"]
			}
		}
	}
	return routes
}

// tree describes all of Octavia's objects, without what differs between two that were made alike.
func (f *fixture) tree() []string {
	var lines []string
	names := map[any]any{}
	describe := func(collection string, parent any) []fields {
		all := f.hand.List(simtest.Octavia + collection)
		for _, o := range all {
			names[o["id"]] = o["name"]
			line := fields{"of": parent, "pool": names[o["default_pool_id"]], "monitored": o["healthmonitor_id"] != nil}
			for name, value := range o {
				_, isList := value.([]any)
				varies := strings.HasSuffix(name, "id") || strings.HasSuffix(name, "_at") || (name == "name" && parent != nil)
				if name == "allowed_cidrs" && fmt.Sprint(value) != "[]" || !isList && !varies {
					line[name] = value
				}
			}
			maps.DeleteFunc(line, func(_ string, value any) bool { return value == nil })
			lines = append(lines, fmt.Sprint(line))
		}
		return all
	}
	for _, pool := range describe("pools", nil) {
		describe(fmt.Sprintf("pools/%s/members", pool["id"]), pool["name"])
	}
	describe("listeners", nil)
	describe("healthmonitors", nil)
	return slices.Sorted(slices.Values(lines))
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateComparable(netip.Addr{})); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// on matches the calls with that method whose path has that step.
func on(method, step string) func(simcloud.Call) bool {
	return func(c simcloud.Call) bool { return c.Method == method && strings.Contains(c.Path, "/"+step) }
}
