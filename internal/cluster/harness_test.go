package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/infra"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/planner"
	"terraform.local/local/terraform-provider-bay/internal/cluster/resolve"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simnode"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func TestMain(m *testing.M) { simtest.Main(m) }

// fixture is a cloud and one cluster's configuration and state.
type fixture struct {
	*testing.T
	*simnode.World
	manager  Manager
	config   spec.Cluster
	supplied model.WriteOnly
	record   *model.Cluster
	warnings []string
	// encryption has, by cluster, the file with the key for Secrets that its first master got.
	encryption map[string]string
}

func newFixture(t *testing.T, cfg simcloud.Config) *fixture {
	t.Parallel()
	world := simtest.Start(t, cfg)
	return fixtureIn(t, world, world.Env())
}

func fixtureIn(t *testing.T, world *simnode.World, env map[string]string) *fixture {
	f := &fixture{T: t, World: world, encryption: map[string]string{}, config: spec.Cluster{
		Name:     "prod",
		Template: spec.Template{COE: spec.Kubernetes, Image: "node", MasterFlavor: "m1.medium", FloatingIPEnabled: new(true)},
		Labels:   map[string]string{},
	}}
	f.manager = Manager{task.Options{
		Cloud: simtest.Connect(t, env), Pace: simtest.Pace, WaitForReady: true, CacheFolder: t.TempDir(),
		APIProxy: simtest.Must(url.Parse(world.ProxyURL()))(t),
		Warn:     func(summary, _ string) { f.warnings = append(f.warnings, summary) },
	}}
	return f
}

func (f *fixture) resolve() (model.Spec, spec.Problems) {
	f.Helper()
	f.config.SuppliesKeys = f.supplied.Keys.CanSign()
	if problems := f.config.Validate(nil); problems.HasError() {
		f.Fatalf("invalid configuration: %v", problems)
	}
	want, problems, err := resolve.Spec(f.Context(), f.manager.Options, f.config, nil, f.state())
	f.check(err)
	want.WriteOnly = f.supplied
	want.WriteOnly.CredentialSecret, want.WriteOnly.S3SecretKey = f.config.Credential.Secret, f.config.S3Credential.SecretKey
	return want, problems
}

func (f *fixture) state() *model.State {
	if f.record == nil {
		return nil
	}
	return f.record.State
}

func (f *fixture) want() model.Spec {
	f.Helper()
	want, problems := f.resolve()
	if problems.HasError() {
		f.Fatalf("unresolved configuration: %v", problems)
	}
	return want
}

// tryApply creates or updates, and passes the record through JSON as Terraform would.
func (f *fixture) tryApply() (err error) {
	f.Helper()
	if f.record != nil {
		f.plan()
	}
	if want := f.want(); f.record == nil {
		f.record, err = f.manager.Create(f.Context(), want)
	} else {
		err = f.manager.Apply(f.Context(), f.record, want)
	}
	if f.record != nil {
		f.record = f.saved()
	}
	return err
}

// saved returns the record as it comes back from Terraform's state.
func (f *fixture) saved() *model.Cluster {
	var state model.State
	f.check(json.Unmarshal(simtest.Must(json.Marshal(f.record.State))(f.T), &state))
	record := model.New(state)
	f.check(json.Unmarshal(simtest.Must(json.Marshal(f.record.Observed))(f.T), record.Observed))
	return record
}

// interrupt applies until the nth message of the log, and reports whether that came.
// If killed, the state stays as it was before.
func (f *fixture) interrupt(n int, killed bool) bool {
	f.Helper()
	f.plan()
	before, m, want := f.saved(), f.manager, f.want()
	ctx, stop := context.WithCancel(f.Context())
	defer stop()
	var messages atomic.Int32
	m.Log = func(context.Context, string, ...map[string]any) {
		if int(messages.Add(1)) == n {
			stop()
		}
	}
	if err := m.Apply(ctx, f.record, want); ctx.Err() == nil {
		f.check(err)
	}
	if f.record = f.saved(); killed && ctx.Err() != nil {
		f.record = before
	}
	return ctx.Err() != nil
}

// running returns a fixture with a cluster of that size, and no events yet.
func running(t *testing.T, masters, workers int) *fixture {
	f := newFixture(t, simcloud.Config{PageSize: 100})
	f.config.MasterCount, f.config.NodeCount, f.config.FloatingIPEnabled = &masters, &workers, new(false)
	f.apply()
	f.Events()
	return f
}

var beat = regexp.MustCompile(` beat=\d+`)

// Objects leaves out the beat, which every apply raises.
func (f *fixture) Objects() []simcloud.Object {
	objects := f.World.Objects()
	for i := range objects {
		objects[i].Description = beat.ReplaceAllString(objects[i].Description, "")
	}
	return objects
}

// events returns those that begin with one of the words.
func (f *fixture) events(verbs ...string) []string {
	return slices.DeleteFunc(f.Events(), func(event string) bool { return !slices.Contains(verbs, strings.Fields(event)[0]) })
}

func (f *fixture) names() []string { return slices.Sorted(maps.Keys(f.serverIDs())) }

// refused expects an apply to fail with those phrases before any write.
func (f *fixture) refused(phrases ...string) {
	f.Helper()
	from := len(f.Calls())
	simtest.WantError(f.T, f.tryApply(), append(phrases, "nothing was changed")...)
	f.equal("writes", f.writes(from), nil)
}

// warned expects a plan with no changes, and one fault with those phrases.
func (f *fixture) warned(phrases ...string) {
	f.Helper()
	plan := f.plan()
	f.equal("changes and refusals", append(plan.Changes().Lines(), plan.Errors...), nil)
	if len(plan.Warnings) != 1 {
		f.Fatalf("the faults are %q, want one", plan.Warnings)
	}
	simtest.WantError(f.T, errors.New(plan.Warnings[0]), phrases...)
}

// apply succeeds, and leaves nothing for the next plan.
func (f *fixture) apply() {
	f.Helper()
	f.check(f.tryApply())
	plan := f.plan()
	f.equal("the next plan", append(plan.Changes().Lines(), plan.Errors...), nil)
	f.checkDataKey()
}

// checkDataKey holds every master that the cluster ever has to one key. With another, its Secrets would be lost.
func (f *fixture) checkDataKey() {
	f.Helper()
	id, v := f.record.State.Owner.ID, f.record
	for _, master := range v.Present().Masters().Where(v.MayRunPods) {
		payload := f.Payload(v.Server(master).ID)
		if payload == nil {
			continue // it has only just become ACTIVE
		}
		file := payload.Secret("pki/encryption.yaml")
		if f.encryption[id] == "" {
			f.encryption[id] = file
		}
		if !strings.Contains(file, "secretbox") || file != f.encryption[id] || !strings.Contains(payload.Files["cluster.yaml"], "pki/encryption.yaml") {
			f.Errorf("%s does not use the cluster's key for Secrets: %q", master.Name, file)
		}
	}
}

func (f *fixture) plan() planner.Result {
	f.Helper()
	f.check(f.manager.Refresh(f.Context(), f.record))
	f.record = f.saved()
	return planner.Update(f.record, f.want())
}

// destroy succeeds, and leaves only what was there before.
func (f *fixture) destroy(before ...simcloud.Object) {
	f.Helper()
	f.check(f.manager.Delete(f.Context(), f.record))
	f.record = nil
	f.equal("objects after destroy", f.Objects(), before)
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(what string, got, want any) {
	f.Helper()
	if want == nil {
		want = []string{}
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateComparable(netip.Addr{})); diff != "" {
		f.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (f *fixture) server(name string) simcloud.Server {
	f.Helper()
	servers := f.Servers()
	i := slices.IndexFunc(servers, func(s simcloud.Server) bool { return s.Name == name })
	if i < 0 {
		f.Fatalf("no server %s", name)
	}
	return servers[i]
}

// serverIDs has the ID for each name.
func (f *fixture) serverIDs() map[string]string {
	ids := map[string]string{}
	for _, s := range f.Servers() {
		ids[s.Name] = s.ID
	}
	return ids
}

func (f *fixture) deleteServer(name string) {
	f.Helper()
	f.check(infra.DeleteServers(f.Context(), f.manager.Env(f.Context(), f.record), f.record.Observed.Servers.Get("node/"+name)))
}

// writes lists the calls that change something, from the nth call on.
func (f *fixture) writes(from int) []string {
	var writes []string
	for _, call := range f.Calls()[from:] {
		if call.Method != http.MethodGet && call.Service != "identity" && !strings.Contains(call.Body, "os-getConsoleOutput") {
			writes = append(writes, call.Method+" "+call.Path)
		}
	}
	return writes
}

// lend makes a network of the user's own, with a router if routed.
func (f *fixture) lend(cidr string, routed bool) cloud.Subnet {
	f.Helper()
	c, ctx := f.manager.Cloud, f.Context()
	network := simtest.Must(c.CreateNetwork(ctx, cloud.OwnerTag{}, "mine"))(f.T)
	subnet := simtest.Must(c.CreateSubnet(ctx, cloud.Subnet{Object: cloud.Object{Name: "mine"}, NetworkID: network.ID, CIDR: netip.MustParsePrefix(cidr)}))(f.T)
	if routed {
		router := simtest.Must(c.CreateRouter(ctx, cloud.OwnerTag{}, "mine", f.publicID()))(f.T)
		f.check(c.AttachSubnet(ctx, router, subnet.ID))
	}
	return subnet
}

func (f *fixture) publicID() string {
	return simtest.Must(f.manager.Cloud.FindNetwork(f.Context(), "public"))(f.T).ID
}

// on matches the calls with that method whose path ends so.
func on(method, suffix string) func(simcloud.Call) bool {
	return func(c simcloud.Call) bool { return c.Method == method && strings.HasSuffix(c.Path, suffix) }
}

func failing(name string, outcome simnode.Outcome) func(string) simnode.Outcome {
	return func(node string) simnode.Outcome {
		if node == name {
			return outcome
		}
		return simnode.Outcome{}
	}
}
