package planner

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

var update = flag.Bool("update", false, "rewrite the golden plans")

const (
	releasedState = "../../provider/testdata/stored/e6df02f/terraform.tfstate"
	goldenPlans   = "testdata/plans.golden"
)

// scene is a cluster from a released state, and what is wanted of it.
type scene struct {
	*model.Cluster
	want model.Spec
}

func load(t *testing.T, name string) *scene {
	var state struct {
		Resources []struct {
			Type, Name string
			Instances  []struct {
				Attributes struct{ Record string }
				Private    []byte
			}
		}
	}
	decode := func(data []byte, into any) {
		if err := json.Unmarshal(data, into); err != nil {
			t.Fatal(err)
		}
	}
	decode(simtest.Must(os.ReadFile(releasedState))(t), &state)
	s := &scene{Cluster: model.New(model.State{})}
	for _, r := range state.Resources {
		if r.Type == "bay_cluster" && r.Name == name {
			var private struct{ Observation []byte }
			var again model.State
			decode(r.Instances[0].Private, &private)
			decode(private.Observation, s.Observed)
			decode([]byte(r.Instances[0].Attributes.Record), s.State)
			decode([]byte(r.Instances[0].Attributes.Record), &again)
			if written := simtest.Must(json.Marshal(s.State))(t); string(written) != r.Instances[0].Attributes.Record {
				t.Errorf("the record of %s is written back as %s", name, written)
			}
			s.want = again.Applied
		}
	}
	return s
}

// fixed leaves out the safety fixes that every released cluster gets.
func (s *scene) fixed() *scene {
	delete(s.State.Applied.Settings.Labels, spec.NodePortSources)
	delete(s.want.Settings.Labels, spec.NodePortSources)
	for _, group := range s.Observed.SecurityGroups.All() {
		for i, r := range group.Rules {
			if r.Direction == "ingress" && r.Canonical().RemoteRange == "" && r.RemoteGroup == "" && (r.Protocol == "icmp" || r.FirstPort == 30000) {
				group.Rules[i].RemoteRange = s.want.SubnetCIDR().String()
			}
		}
	}
	return s
}

func (s *scene) group(name string) *spec.Group {
	return &s.want.Settings.Groups[slices.IndexFunc(s.want.Settings.Groups, func(g spec.Group) bool { return g.Name == name })]
}

func (s *scene) label(name, value string) { s.want.Settings.Labels[name] = value }

func (s *scene) status(node, status string) {
	server := s.Observed.Servers.Get("node/" + node)
	server.Status = status
	_ = s.Observed.Servers.Keep(server, nil)
}

func (s *scene) notReady(nodes ...string) {
	for _, node := range nodes {
		state := s.Observed.API.Nodes[node]
		state.Ready, state.Since = false, time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)
		s.Observed.API.Nodes[node] = state
	}
}

func lose[T cloud.Owned](from *model.Set[T], roles ...string) {
	for _, role := range roles {
		from.Forget(from.Get(role))
	}
}

func duplicate[T cloud.Owned](in *model.Set[T], role string, edit func(*T)) {
	second := in.Get(role)
	edit(&second)
	in.Fill(append(in.All(), second))
}

var scenes = map[string]func(*scene){
	"scale out":             func(s *scene) { s.group("worker").Count, s.group("master").Count = 5, 5 },
	"scale in":              func(s *scene) { s.group("worker").Count, s.group("master").Count = 1, 1 },
	"named node leaves":     func(s *scene) { s.group("worker").Count, s.want.Settings.NodesToRemove = 2, []string{"ha-worker-0"} },
	"unknown node is named": func(s *scene) { s.want.Settings.Rebuild = map[string]string{"ha-worker-9": "1"} },
	"new flavor":            func(s *scene) { s.group("worker").Flavor = "m1.medium" },
	"rebuild without surge": func(s *scene) {
		s.want.Settings.Rebuild, s.want.Settings.Rollout = map[string]string{"worker": "1"}, spec.Rollout{MaxUnavailable: 2}
	},
	"upgrade":                 func(s *scene) { s.label(spec.KubeTag, "v1.35.1") },
	"upgrade through a minor": func(s *scene) { s.label(spec.KubeTag, "v1.36.1") },
	"allow-lists":             func(s *scene) { s.label(spec.APISources, "192.0.2.0/24"); s.label(spec.SSHSources, "192.0.2.0/24") },
	"no floating IPs":         func(s *scene) { s.want.Settings.NodeFloatingIPs = false },
	"node labels":             func(s *scene) { s.group("worker").NodeLabels = map[string]string{"tier": "web"} },
	"DNS servers":             func(s *scene) { s.want.Settings.DNSServers = []string{"192.0.2.53"} },
	"add-on":                  func(s *scene) { s.label("cloud_provider_enabled", "true") },
	"CA rotation":             func(s *scene) { s.want.Settings.Rotation = spec.Rotation{Name: "1", Stage: spec.StageTrust} },
	"keys move to Barbican":   func(s *scene) { s.want.Settings.KeyStorage = spec.KeysInBarbican },
	"certificates expire":     func(s *scene) { s.Observed.At = s.Observed.At.Add(87500 * time.Hour) },
	"worker is gone":          func(s *scene) { lose(&s.Observed.Servers, "node/ha-worker-1") },
	"master is gone":          func(s *scene) { lose(&s.Observed.Servers, "node/ha-master-1") },
	"stopped and failed": func(s *scene) {
		s.status("ha-master-0", cloud.ServerStopped)
		s.status("ha-worker-0", cloud.ServerFailed)
	},
	"auto-healing": func(s *scene) { s.label(spec.AutoHealing, "true"); s.notReady("ha-worker-0", "ha-master-2") },
	"too many are unhealthy": func(s *scene) {
		s.label(spec.AutoHealing, "true")
		s.notReady("ha-worker-0", "ha-worker-1", "ha-worker-2")
	},
	"edit without the API": func(s *scene) { s.Observed.API, s.group("worker").Count = nil, 1 },
	"repair is off":        func(s *scene) { s.want.Settings.NoRepair = true; lose(&s.Observed.Servers, "node/ha-worker-1") },
	"edit while repair is off": func(s *scene) {
		s.want.Settings.NoRepair, s.group("worker").Count = true, 4
		lose(&s.Observed.Servers, "node/ha-worker-1")
	},
	"infrastructure is gone": func(s *scene) {
		lose(&s.Observed.Balancers, "api")
		lose(&s.Observed.Routers, "router")
		lose(&s.Observed.SecurityGroups, "workers")
		lose(&s.Observed.ServerGroups, "masters")
		lose(&s.Observed.Ports, "node/ha-worker-2")
		s.Observed.AttachedRouters = nil
	},
	"duplicates": func(s *scene) {
		duplicate(&s.Observed.Networks, "network", func(n *cloud.Network) { n.ID = "second" })
		duplicate(&s.Observed.Balancers, "api", func(lb *cloud.LoadBalancer) { lb.ID = "second" })
		duplicate(&s.Observed.Servers, "node/ha-worker-0", func(server *cloud.Server) { server.ID = "second" })
	},
	"control plane is gone": func(s *scene) { lose(&s.Observed.Servers, "node/ha-master-0", "node/ha-master-1", "node/ha-master-2") },
	"restore": func(s *scene) {
		lose(&s.Observed.Servers, "node/ha-master-0", "node/ha-master-1", "node/ha-master-2")
		s.Observed.API, s.want.Settings.Restore = nil, spec.Restore{SHA256: "0123"}
	},
	"create starts over": func(s *scene) {
		s.State.Provisioned, s.Observed.API, s.State.Installed, s.group("worker").Count = false, nil, engine.Installed{}, 2
		s.status("ha-master-0", cloud.ServerFailed)
	},
}

// render gives each line of a plan the earlier lines that it waits for, less those that follow from others.
func render(plan Result) string {
	var text strings.Builder
	before, last, n := make([]map[int]bool, len(plan.Steps)), map[int]int{}, 0
	for i, direct := range plan.Order() {
		before[i] = map[int]bool{}
		for _, j := range direct {
			before[i][j] = true
			maps.Copy(before[i], before[j])
		}
		var after []int
		for j := range i {
			implied := false
			for k := range before[i] {
				implied = implied || (last[k] > 0 && before[k][j])
			}
			if before[i][j] && last[j] > 0 && !implied {
				after = append(after, last[j])
			}
		}
		for _, change := range plan.Steps[i].Shown() {
			n++
			last[i] = n
			fmt.Fprintf(&text, "%2d %s %s", n, map[bool]string{true: "!", false: " "}[change.Impact != reconcile.Harmless], change)
			if after != nil {
				fmt.Fprint(&text, " | after ", after)
			}
			text.WriteString("\n")
		}
	}
	for _, refusal := range plan.Errors {
		fmt.Fprintf(&text, "error: %q\n", refusal)
	}
	for _, fault := range plan.Warnings {
		fmt.Fprintf(&text, "warning: %q\n", fault)
	}
	var quota, nodes []string
	for q, amount := range plan.Quota.Need(nil) {
		quota = append(quota, fmt.Sprint(q.Name, "=", amount))
	}
	for _, node := range plan.Outlook() {
		nodes = append(nodes, node.Name+map[bool]string{true: "*"}[node.NewServer])
	}
	fmt.Fprintf(&text, "quota: %v\nnodes: %v\n", slices.Sorted(slices.Values(quota)), nodes)
	return text.String()
}

func TestPlansOfReleasedStates(t *testing.T) {
	var got strings.Builder
	for _, name := range []string{"prod", "private", "native", "swarm", "ha", "custom"} {
		s := load(t, name)
		fmt.Fprintf(&got, "# %s as released\n%s\n", name, render(Update(s.Cluster, s.want)))
		fmt.Fprintf(&got, "# %s anew\n%s\n", name, render(Create(s.want)))
	}
	for _, name := range slices.Sorted(maps.Keys(scenes)) {
		s := load(t, "ha").fixed()
		scenes[name](s)
		fmt.Fprintf(&got, "# %s\n%s\n", name, render(Update(s.Cluster, s.want)))
	}
	if *update {
		if err := os.WriteFile(goldenPlans, []byte(got.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(string(simtest.Must(os.ReadFile(goldenPlans))(t)), got.String()); diff != "" {
		t.Errorf("the plans differ from %s, which -update rewrites (-want +got):\n%s", goldenPlans, diff)
	}
}

func TestEditOfANodeThatIsDueAnywayIsStillAnEdit(t *testing.T) {
	for name, standing := range map[string]func(*scene){
		"repair is off":  func(s *scene) { s.want.Settings.NoRepair = true },
		"the API is off": func(s *scene) { s.Observed.API = nil },
	} {
		for _, edited := range []bool{false, true} {
			s := load(t, "ha").fixed()
			for _, server := range s.Observed.Servers.All() {
				server.Metadata[model.SpecHashKey] = "1:other"
			}
			if standing(s); edited {
				s.want.Settings.Proxy.HTTP = "http://proxy.example"
			}
			if plan := Update(s.Cluster, s.want); (len(plan.Errors) > 0) != edited || len(plan.Errors)+len(plan.Warnings) == 0 {
				t.Errorf("%s, edited %t: errors %q, warnings %q", name, edited, plan.Errors, plan.Warnings)
			}
		}
	}
}
