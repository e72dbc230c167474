package provider_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

// model is a cluster with a service, to which random things happen.
type model struct {
	shell
	random *rand.Rand
	// arguments are the cluster's. One of them may come from a value that the plan does not know.
	arguments  map[string]string
	late       string
	generation int

	etcd, address string
	// history is shown if the life fails.
	history []string
}

// TestModel checks, after each step of a random life, what must never happen. "make sweep" lives more of them.
func TestModel(t *testing.T) {
	t.Parallel()
	lives, steps := 2, 6
	if os.Getenv("BAY_SWEEP") == "all" {
		lives, steps = 16, 12
	}
	for seed := range lives {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := &model{shell: newShell(t), random: rand.New(rand.NewPCG(uint64(seed), 14)), arguments: map[string]string{"node_count": "2"}}
			t.Cleanup(func() {
				if t.Failed() {
					t.Log(strings.Join(m.history, "\n"))
				}
			})
			m.apply(m.text())
			m.etcd, m.address = m.data(), m.attribute("floating_ip")
			for range steps {
				m.step()
			}
			m.settle()
			m.succeeds("destroy", "-auto-approve")
			m.equal("what is left", m.Objects(), []simcloud.Object(nil))
		})
	}
}

func (m *model) note(format string, args ...any) {
	m.history = append(m.history, fmt.Sprintf(format, args...))
}

func oneOf[T any](m *model, choices ...T) T { return choices[m.random.IntN(len(choices))] }

func (m *model) text() string {
	var lines, source string
	for _, name := range slices.Sorted(maps.Keys(m.arguments)) {
		value := m.arguments[name]
		if name == m.late {
			value, source = lateValue, late(m.generation, value)
		}
		lines += name + " = " + value + "\n"
	}
	return m.config("", lines) + serviceOnProd + source
}

func (m *model) edit() {
	m.generation++
	edit := oneOf(m,
		[]string{"node_count", "1", "2", "3"}, []string{"master_count", "1", "3"}, []string{"flavor", `"m1.small"`, `"m1.large"`},
		[]string{"rebuild", fmt.Sprintf(`{ master = "%d" }`, m.generation), fmt.Sprintf(`{ worker = "%d" }`, m.generation)},
		[]string{"labels", `{ master_lb_allowed_cidrs = "192.0.2.0/24" }`, `{ ssh_allowed_cidrs = "192.0.2.0/24" }`},
		[]string{"node_labels", `{ a = "b" }`, `{ a = "c" }`},
	)
	m.arguments[edit[0]] = oneOf(m, edit[1:]...)
	m.late = oneOf(m, "", "", edit[0], "node_count")
	m.note("edit: %s = %s; not known: %q", edit[0], m.arguments[edit[0]], m.late)
}

func (m *model) drift() {
	hand, workers := m.hand(), m.servers("worker")
	if len(workers) == 0 {
		return
	}
	worker := oneOf(m, slices.Sorted(maps.Keys(workers))...)
	drifts := map[string]func(){
		"nothing":           func() {},
		"a stopped worker":  func() { m.StopServer(workers[worker]) },
		"a worker in ERROR": func() { m.SetServerStatus(workers[worker], "ERROR") },
		"a deleted worker":  func() { hand.Delete(simtest.Nova + "servers/" + workers[worker]) },
		"a broken service":  func() { m.breakBalancer("web") },
		"a broken API":      func() { m.breakBalancer("prod-api") },
		"a loose service's IP": func() {
			hand.Edit(simtest.Neutron+"floatingips/"+hand.ID("floatingip", m.address), simtest.Fields{"port_id": nil})
		},
	}
	name := oneOf(m, slices.Sorted(maps.Keys(drifts))...)
	m.note("drift: %s (%s)", name, worker)
	drifts[name]()
}

func (m *model) breakBalancer(name string) {
	for _, lb := range m.hand().List(simtest.Octavia + "loadbalancers") {
		if lb["name"] == name && lb["provisioning_status"] == "ACTIVE" {
			m.BreakBalancer(lb["id"].(string))
		}
	}
}

// nthWrite matches one write to the cloud.
func nthWrite(n int) func(simcloud.Call) bool {
	return func(c simcloud.Call) bool {
		if isWrite(c) {
			n--
			return n == 0
		}
		return false
	}
}

func (m *model) step() {
	m.edit()
	m.drift()
	m.write("main.tf", m.text())
	if _, err := m.try("plan", "-out=saved"); err != nil {
		m.note("the plan has refused")
		m.check()
		return
	}
	announced, before := m.announced(), m.servers("")
	switch mishap := oneOf(m, "none", "faults", "empty lists", "kill"); mishap {
	case "kill":
		m.note("killed: %t", m.kill("saved", nthWrite(1+m.random.IntN(12))))
	case "faults":
		for range 4 {
			fault := oneOf(m, simcloud.Fault{LoseReply: true}, simcloud.Fault{Status: http.StatusServiceUnavailable})
			fault.Match = nthWrite(1 + m.random.IntN(12))
			defer m.Inject(fault)()
		}
		m.applySaved(mishap)
	case "empty lists":
		key := oneOf(m, "ports", "floatingips", "subnets")
		defer m.Inject(simcloud.Fault{Match: on(http.MethodGet, "/"+key), Times: 2, Reply: `{"` + key + `": []}`})()
		fallthrough
	default:
		m.applySaved(mishap)
	}
	after := m.servers("")
	for name, id := range before {
		if after[name] != id && !slices.ContainsFunc(announced, func(line string) bool { return strings.Contains(line+":", " "+name+":") }) {
			m.t.Errorf("the server of %s has gone, and the plan had only %q", name, announced)
		}
	}
	m.check()
}

// applySaved may stop only for what the plan could not know.
func (m *model) applySaved(mishap string) {
	out, err := m.try("apply", "saved")
	m.note("mishap: %s; the apply has failed: %t", mishap, err != nil)
	if err != nil && (m.late == "" || (!says("needs a new plan").MatchString(out) && !says("cannot be applied").MatchString(out))) {
		m.t.Fatalf("the apply has failed:\n%s", out)
	}
}

// announced returns the lines of the saved plan for the cluster.
func (m *model) announced() (lines []string) {
	for _, resource := range m.savedPlan() {
		if resource.Address == prod {
			lines = slices.Concat(resource.Change.After.Changes, resource.Change.After.Disruptions)
		}
	}
	return lines
}

func (m *model) check() {
	m.t.Helper()
	m.equal("etcd's data", m.data(), m.etcd)
	m.equal("the servers, against their names", len(m.Servers()), len(m.servers("")))
	m.equal("rules for everyone", m.openToAll(), []string(nil))
	var addresses []string
	for _, o := range m.Objects() {
		if o.Kind == "floatingip" {
			addresses = append(addresses, o.Name)
		}
	}
	m.equal("the floating IPs, and whether the service's is one", []any{len(addresses), slices.Contains(addresses, m.address)}, []any{2, true})
}

// settle applies undisturbed, with all known, until nothing is left to do.
func (m *model) settle() {
	m.late = ""
	m.write("main.tf", m.text())
	var out string
	for range 3 {
		var err error
		if out, err = m.try("plan", "-detailed-exitcode"); err == nil {
			m.check()
			return
		}
		m.succeeds("apply", "-auto-approve")
	}
	m.t.Errorf("three applies have left something to do:\n%s", out)
}
