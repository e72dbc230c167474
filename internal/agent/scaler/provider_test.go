package scaler

import (
	"context"
	"errors"
	"net/url"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/cluster"
	"terraform.local/local/terraform-provider-bay/internal/cluster/keeper"
	"terraform.local/local/terraform-provider-bay/internal/cluster/resolve"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine/kubernetes"
	"terraform.local/local/terraform-provider-bay/internal/pki"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simnode"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func TestMain(m *testing.M) { simtest.Main(m) }

// fixture is a provider for a cluster whose group burst has 0 to 3 nodes, of two flavors in two zones.
type fixture struct {
	*testing.T
	*provider
	world *simnode.World
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	world, ctx := simtest.Start(t, simcloud.Config{PageSize: 100}), t.Context()
	options := task.Options{
		Cloud: simtest.Connect(t, world.Env()), Pace: simtest.Pace, WaitForReady: true, Warn: func(string, string) {},
		APIProxy: simtest.Must(url.Parse(world.ProxyURL()))(t),
	}
	want, _, err := resolve.Spec(ctx, options, spec.Cluster{
		Name: "prod", NodeCount: new(0), Template: spec.Template{COE: spec.Kubernetes, Image: "node", MasterFlavor: "m1.medium", FloatingIPEnabled: new(true)},
		Labels: map[string]string{spec.AutoScaling: "true", addon.AgentImageLabel: "registry.example/bay-agent"},
		NodeGroups: map[string]spec.NodeGroup{"burst": {
			MaxNodeCount: new(3), AlternativeFlavors: []string{"m1.large"}, AvailabilityZones: []string{"nova", "zone-b"},
			Labels: map[string]string{addon.ResourcesLabel: "example.com/dongle = 2, hugepages-2Mi=64Mi"},
		}},
	}, nil, nil)
	c := simtest.Must(cluster.Manager{Options: options}.Create(ctx, simtest.Must(want, err)(t)))(t)
	options.Resident = &task.Resident{
		API:   simtest.Must(options.Env(ctx, c).API())(t),
		Issue: func(_ context.Context, r pki.Request) (pki.Pair, error) { return c.Keys().CA.Issue(r, time.Now()) },
	}
	k := simtest.Must(keeper.New(ctx, keeper.Config{Options: options, State: *c.State, Tell: func(keeper.Event) {}}))(t)
	t.Cleanup(k.Wait)
	live := fake.NewClientBuilder().WithObjects(poolOf(want.Settings, want.Settings.Group("burst"))).Build()
	return fixture{t, simtest.Must(newProvider(ctx, k, live))(t), world}
}

func (f fixture) equal(what string, got, want any) {
	f.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		f.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (f fixture) claim(memory string) *v1.NodeClaim {
	claim := &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{GenerateName: "burst-", Labels: map[string]string{kubernetes.ClassLabel: "burst"}}}
	claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(memory)}
	f.equal("creating a claim", f.live.Create(f.Context(), claim), nil)
	return claim
}

func (f fixture) create(claim *v1.NodeClaim) string {
	f.Helper()
	labels := simtest.Must(f.Create(f.Context(), claim))(f.T).Labels
	return labels[corev1.LabelInstanceTypeStable] + " in " + labels[corev1.LabelTopologyZone]
}

func (f fixture) claimed() []string {
	return lo.Map(simtest.Must(f.claims(f.Context()))(f.T), func(claim v1.NodeClaim, _ int) string { return nodeOf(claim) })
}

func TestClaimGetsTheSmallestFlavorInTheEmptiestZoneAndOneServer(t *testing.T) {
	f := newFixture(t)
	first := f.claim("1Gi")
	f.equal("the nodes", []string{f.create(first), f.create(first), f.create(f.claim("1Gi")), f.create(f.claim("4Gi"))},
		[]string{"m1.small in nova", "m1.small in nova", "m1.small in zone-b", "m1.large in nova"})
	_, err := f.Create(t.Context(), f.claim("1Gi"))
	f.equal("whether a fourth is refused for good", cloudprovider.IsInsufficientCapacityError(err), true)
	f.equal("servers", len(f.world.Servers()), 4)
}

func TestClaimForAnExtendedResourceFitsWhatItsGroupNames(t *testing.T) {
	f := newFixture(t)
	for name, fits := range map[corev1.ResourceName]bool{"example.com/dongle": true, "example.com/other": false} {
		claim := f.claim("1Gi")
		claim.Spec.Resources.Requests[name] = resource.MustParse("2")
		_, err := f.Create(t.Context(), claim)
		f.equal("whether a node is made for "+string(name), err == nil, fits)
	}
}

func TestFlavorThatHasFailedGivesWayToAnother(t *testing.T) {
	f := newFixture(t)
	now := time.Now()
	f.Clock = func() time.Time { return now }
	f.world.SetQuota("instances", 1)
	first := f.claim("1Gi")
	_, err := f.Create(t.Context(), first)
	f.equal("whether a full quota is a shortage", cloudprovider.IsInsufficientCapacityError(err), true)
	f.equal("Karpenter's deletion", f.live.Delete(t.Context(), first), nil)
	f.world.SetQuota("instances", 10)
	f.equal("the next node", f.create(f.claim("1Gi")), "m1.large in nova")
}

func TestClaimsFollowTheCloud(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	_, server, err := f.Launch(ctx, simtest.Must(f.Next("burst", nil))(t))
	f.equal("a launch without a claim", err, nil)
	for range 2 {
		f.equal("matching", f.matchClaims(ctx), nil)
		f.equal("the nodes with claims", f.claimed(), []string{"prod-burst-0"})
	}
	claim := &simtest.Must(f.claims(ctx))(t)[0]
	claim.Status = simtest.Must(f.Create(ctx, claim))(t).Status
	f.equal("its server", claim.Status.ProviderID, providerID(server))
	f.equal("Karpenter's update", f.live.Update(ctx, claim), nil)

	f.equal("whether a deletion ends with NotFound", cloudprovider.IsNodeClaimNotFoundError(f.Delete(ctx, claim)), true)
	f.equal("matching", f.matchClaims(ctx), nil)
	f.equal("the nodes with claims", f.claimed(), []string{})
}

func TestNoRestartRenewsTheBudget(t *testing.T) {
	now, live := time.Now(), fake.NewClientBuilder().Build()
	spend := func(after time.Duration) bool {
		now = now.Add(after)
		c := controller{live: live, Keeper: &keeper.Keeper{Config: keeper.Config{Options: task.Options{Clock: func() time.Time { return now }}}}}
		return simtest.Must(c.spend(t.Context(), 2))(t)
	}
	fixture{T: t}.equal("repairs", []bool{spend(0), spend(30 * time.Minute), spend(29 * time.Minute), spend(2 * time.Minute), spend(0)}, []bool{true, true, false, true, false})
}

func keptFromKarpenter(t *testing.T, o metav1.Object) bool {
	return simtest.Must(asKarpenterSees(o))(t).(metav1.Object).GetAnnotations()[v1.DoNotDisruptAnnotationKey] == "true"
}

func TestPodsThatWouldBeLostKeepTheirNodes(t *testing.T) {
	for _, test := range []struct {
		owner, safe    string
		hostPath, want bool
	}{
		{"ReplicaSet", "", false, false},
		{"ReplicaSet", "false", false, true},
		{"ReplicaSet", "", true, true},
		{"ReplicaSet", "true", true, false},
		{"", "", false, true},
		{"", "true", false, false},
		{"DaemonSet", "", true, false},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{safeToEvict: test.safe}}}
		if test.owner != "" {
			pod.OwnerReferences = []metav1.OwnerReference{{Kind: test.owner, Controller: new(true)}}
		}
		if test.hostPath {
			pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{}}}}
		}
		if got := keptFromKarpenter(t, pod); got != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}

func TestLocalVolumeKeepsItsNodeWhileItExists(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	f.create(f.claim("1Gi"))
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "prod-burst-0"}}
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeSpec{
		ClaimRef: &corev1.ObjectReference{Name: "data"},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node.Name}}},
		}}}},
	}}
	kept := func(edit error) bool {
		var now corev1.Node
		f.equal("errors", errors.Join(edit, f.noteLocalVolumes(ctx), f.live.Get(ctx, client.ObjectKeyFromObject(node), &now)), nil)
		return keptFromKarpenter(t, &now)
	}
	f.equal("whether it is kept", []bool{kept(f.live.Create(ctx, node)), kept(f.live.Create(ctx, volume)), kept(f.live.Delete(ctx, volume))}, []bool{false, true, false})
}
