package watcher

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"terraform.local/local/terraform-provider-bay/internal/agent/binding"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simnode"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

func TestMain(m *testing.M) { simtest.Main(m) }

// fixture is a watcher between a simulated cloud, with what the provider makes, and a fake API server.
type fixture struct {
	testing.TB
	*simnode.World
	w       *watcher
	config  Config
	api     client.Client
	cloud   *cloud.Client
	servers map[string]string
	parents map[string]cloud.Port
	// skipped is how far the watcher's clock is ahead.
	skipped time.Duration

	mu     sync.Mutex
	events []string
}

// newFixture gives a trunk to each node whose name begins with t.
func newFixture(t *testing.T, nodes ...string) *fixture {
	api := fake.NewClientBuilder().WithIndex(&corev1.Pod{}, nodeIndex, nodeOf).Build()
	return fixtureOn(t, simcloud.Config{PageSize: 100}, api, netip.MustParsePrefix("10.0.0.0/24"), nodes)
}

func fixtureOn(t testing.TB, cfg simcloud.Config, api client.Client, nodeRange netip.Prefix, nodes []string) *fixture {
	f := &fixture{TB: t, World: simtest.Start(t, cfg), api: api, servers: map[string]string{}, parents: map[string]cloud.Port{}}
	f.cloud = simtest.Connect(t, f.Env())
	c, ctx, owner := f.cloud, t.Context(), cloud.Owner{Kind: "cluster", Name: "prod", ID: uuid.NewString()}
	f.config = Config{
		Cluster: owner, ExternalNetwork: simtest.Must(c.FindNetwork(ctx, "public"))(t).ID, PortsPerNode: 10, WarmPorts: 2,
		PodRange: netip.MustParsePrefix("10.100.0.0/16"), NodeRange: nodeRange, ServiceRange: netip.MustParsePrefix("10.254.0.0/16"),
	}
	f.config.Router = simtest.Must(c.CreateRouter(ctx, owner.TagFor("router"), "prod", f.config.ExternalNetwork))(t).ID
	f.config.SubnetPool = simtest.Must(c.CreateSubnetPool(ctx, owner.TagFor("pods"), "prod", f.config.PodRange, 24))(t).ID
	f.config.VIPSubnet = f.subnet("services", f.config.ServiceRange).ID
	own := f.subnet("nodes", f.config.NodeRange)
	image, flavor := simtest.Must(c.FindImage(ctx, "node"))(t), simtest.Must(c.Flavors(ctx))(t)[0]
	for _, name := range nodes {
		ownerTag := owner.TagFor(roleNode + name)
		port := simtest.Must(c.CreatePorts(ctx, []cloud.Port{{Object: cloud.Object{OwnerTag: ownerTag}, NetworkID: own.NetworkID, FixedIPs: []cloud.FixedIP{{SubnetID: own.ID}}}}))(t)[0]
		if strings.HasPrefix(name, "t") {
			f.parents[name] = simtest.Must(c.CreateTrunk(ctx, port))(t)
		}
		f.servers[name] = simtest.Must(c.CreateServer(ctx, cloud.NewServer{OwnerTag: ownerTag, Name: name, PortID: port.ID, ImageID: image.ID, FlavorID: flavor.ID, UserData: []byte("#")}))(t).ID
		f.create(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: port.Address().String()}},
		}})
	}
	for slices.ContainsFunc(f.Servers(), func(s simcloud.Server) bool { return s.Status != cloud.ServerActive }) {
		time.Sleep(simtest.Tick)
	}
	f.restart()
	return f
}

func (f *fixture) subnet(name string, cidr netip.Prefix) cloud.Subnet {
	network := simtest.Must(f.cloud.CreateNetwork(f.Context(), cloud.OwnerTag{}, name))(f.TB)
	subnet := simtest.Must(f.cloud.CreateSubnet(f.Context(), cloud.Subnet{Object: cloud.Object{Name: name}, NetworkID: network.ID, CIDR: cidr}))(f.TB)
	f.check(f.cloud.AttachSubnet(f.Context(), cloud.Router{Object: cloud.Object{ID: f.config.Router}}, subnet.ID))
	return subnet
}

// restart makes a watcher that knows nothing.
func (f *fixture) restart() {
	f.w = &watcher{Config: f.config, Pace: simtest.Pace, cloud: f.cloud, cache: f.api, live: f.api, events: f, now: func() time.Time { return time.Now().Add(f.skipped) }}
}

func (f *fixture) Eventf(about, _ runtime.Object, _, reason, _, note string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.events = append(f.events, about.(client.Object).GetName()+" "+reason+": "+fmt.Sprintf(note, args...))
}

func (f *fixture) warned(phrases ...string) {
	f.Helper()
	simtest.WantError(f.TB, errors.New(strings.Join(f.events, "\n")), phrases...)
}

// round runs every controller once on everything, and reports whether one wants to be run again soon.
func (f *fixture) round(ctx context.Context) (busy bool, err error) {
	run := func(controller reconcile.Func, names ...types.NamespacedName) {
		for _, name := range names {
			result, failure := controller(ctx, reconcile.Request{NamespacedName: name})
			busy, err = busy || (result.RequeueAfter > 0 && result.RequeueAfter < refillPause), errors.Join(err, failure)
		}
	}
	if f.w.nativePods() {
		run(f.w.reconcileGroups, everything)
		for name := range f.servers {
			run(f.w.reconcileNode, types.NamespacedName{Name: name})
			for _, port := range f.w.pools.get(name).ordered() {
				busy = busy || !port.downSince.IsZero()
			}
		}
		run(f.w.reconcilePod, f.w.every(&corev1.PodList{})(ctx, nil)...)
	}
	run(f.w.reconcileService, f.w.every(&corev1.ServiceList{})(ctx, nil)...)
	return busy, err
}

// try goes on until two rounds in a row write nothing, and returns what the last has failed at.
func (f *fixture) try(ctx context.Context) error {
	for quiet, rounds := 0, 0; rounds < 500 && ctx.Err() == nil; rounds++ {
		from := len(f.Calls())
		busy, err := f.round(ctx)
		if !busy {
			_, failure := f.w.collectOrphans(ctx, reconcile.Request{})
			err = errors.Join(err, failure)
		}
		if quiet++; busy || len(f.writes(from)) > 0 {
			quiet = 0
		}
		if (quiet >= 2 && err == nil) || (err != nil && !busy && rounds > 40) {
			return err
		}
		time.Sleep(simtest.Tick / 2)
	}
	return errors.Join(errors.New("the watcher has not come to rest"), ctx.Err())
}

func (f *fixture) settle() {
	f.Helper()
	f.check(f.try(f.Context()))
}

func (f *fixture) after(d time.Duration) {
	f.Helper()
	f.skipped += d
	f.settle()
}

func (f *fixture) writes(from int) (writes []string) {
	for _, call := range f.Calls()[from:] {
		if call.Method != http.MethodGet && call.Service != "identity" {
			writes = append(writes, call.Method+" "+call.Path)
		}
	}
	return writes
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(what string, got, want any) {
	f.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateComparable(netip.Addr{}, netip.Prefix{})); diff != "" {
		f.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (f *fixture) create(objects ...client.Object) {
	f.Helper()
	for _, o := range objects {
		o.SetUID(types.UID(uuid.NewString()))
		o.SetResourceVersion("")
		f.check(f.api.Create(f.Context(), o))
	}
}

func (f *fixture) delete(objects ...client.Object) {
	f.Helper()
	for _, o := range objects {
		f.check(f.api.Delete(f.Context(), o))
	}
}

func (f *fixture) reload(o client.Object) {
	f.Helper()
	f.check(f.api.Get(f.Context(), client.ObjectKeyFromObject(o), o))
}

func (f *fixture) edit(o client.Object, change func()) {
	f.Helper()
	f.reload(o)
	change()
	f.check(f.api.Update(f.Context(), o))
}

func (f *fixture) namespace(name string) *corev1.Namespace {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelMetadataName: name}}}
	f.create(namespace)
	return namespace
}

// pod makes one whose label role is its name.
func (f *fixture) pod(namespace, name, node string, changes ...func(*corev1.Pod)) *corev1.Pod {
	p := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"role": name}}, Spec: corev1.PodSpec{NodeName: node}}
	for _, change := range changes {
		change(p)
	}
	f.create(p)
	return p
}

func (f *fixture) bound(p *corev1.Pod) binding.Port {
	f.Helper()
	f.reload(p)
	port, _ := binding.Of(p)
	return port
}

// portOf fails unless the pod has a port that works on its node.
func (f *fixture) portOf(p *corev1.Pod) cloud.PluggedPort {
	f.Helper()
	bound := f.bound(p)
	if bound.ID == "" {
		f.Fatalf("%s has no port; the events are %q", p.Name, f.events)
	}
	port := simtest.Must(f.cloud.GetPort(f.Context(), bound.ID))(f.TB)
	if trunk := f.trunk(p.Spec.NodeName); slices.Contains(trunk.SubPorts, cloud.SubPort{PortID: port.ID, VLAN: bound.Tag}) {
		port.DeviceID = f.servers[p.Spec.NodeName]
	}
	f.equal("the port of "+p.Name, []any{port.DeviceID, port.MAC, port.Address(), port.Active()}, []any{f.servers[p.Spec.NodeName], bound.MAC, bound.Address.Addr(), true})
	return port
}

// made counts, by kind, the objects with the agent's ownership tag.
func (f *fixture) made(kind string) (count int) {
	for _, o := range f.Objects() {
		if _, ours := cloud.ParseOwnerTag(o.Description).MadeIn(f.config.Cluster); ours && o.Kind == kind {
			count++
		}
	}
	return count
}

func (f *fixture) trunk(node string) cloud.Trunk {
	return simtest.Must(f.cloud.GetTrunk(f.Context(), f.parents[node]))(f.TB)
}
