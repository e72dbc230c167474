package watcher

import (
	"net/http"
	"strings"
	"testing"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

// allButOne makes a policy of dozens of rules.
func (f *fixture) allButOne(namespace string) {
	f.create(&networkingv1.NetworkPolicy{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "all-but-one"},
		Spec: networkingv1.NetworkPolicySpec{
			PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeEgress},
			Egress: []networkingv1.NetworkPolicyEgressRule{{To: []networkingv1.NetworkPolicyPeer{{
				IPBlock: &networkingv1.IPBlock{CIDR: "0.0.0.0/0", Except: []string{"192.0.2.1/32"}},
			}}}},
		},
	})
}

// holdRules runs the groups' worker into its call that adds rules.
func (f *fixture) holdRules() (release func()) {
	begun, held, ended := make(chan struct{}), make(chan struct{}), make(chan error)
	f.Inject(simcloud.Fault{Times: 1, Until: held, Match: func(call simcloud.Call) bool {
		rules := call.Method == http.MethodPost && strings.HasSuffix(call.Path, "/security-group-rules")
		if rules {
			close(begun)
		}
		return rules
	}})
	go func() {
		_, err := f.w.reconcileGroups(f.Context(), reconcile.Request{})
		ended <- err
	}()
	<-begun
	return func() { close(held); f.check(<-ended) }
}

func (f *fixture) passOver(node string) reconcile.Result {
	return simtest.Must(f.w.reconcileNode(f.Context(), reconcile.Request{NamespacedName: types.NamespacedName{Name: node}}))(f.TB)
}

func TestOnlyIdlePortsWaitForAPolicyOfManyRules(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		prepare func(*fixture)
		write   string
		waits   bool
	}{
		"a reset":      {func(f *fixture) { f.allButOne("shop") }, "PUT /v2.0/ports/", true},
		"an eviction":  {func(f *fixture) { f.allButOne("lab"); f.w.WarmPorts, f.skipped = 0, linger }, "remove_subports", true},
		"a refill":     {func(f *fixture) { f.allButOne("lab"); f.w.WarmPorts++ }, "POST /v2.0/ports", true},
		"a pod's port": {func(f *fixture) { f.allButOne("lab"); f.pod("lab", "new", "t0") }, "POST /v2.0/ports", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, "t0")
			f.namespace("shop")
			f.namespace("lab")
			f.pod("shop", "web", "t0")
			f.settle()
			c.prepare(f)
			release, from := f.holdRules(), len(f.Calls())
			written := func() bool { return strings.Contains(strings.Join(f.writes(from), "\n"), c.write) }
			soon, early := f.passOver("t0").RequeueAfter <= refillPause, written()
			release()
			f.passOver("t0")
			f.equal("whether it is written during the rules, looked at again soon, and written after them", []bool{early, soon, written()}, []bool{!c.waits, true, true})
		})
	}
}

func TestPortsOnTheirWayUpArePolledQuicklyOnlyForAPodAndOnAQuickCloud(t *testing.T) {
	for _, c := range []struct {
		podWaits   bool
		look, want time.Duration
	}{{true, 0, wiringPause}, {true, time.Second, 2 * time.Second}, {true, time.Minute, refillPause}, {false, 0, refillPause}} {
		if got := (stock{}).pause(true, c.podWaits, c.look); got != c.want {
			t.Errorf("%+v: the pause is %s", c, got)
		}
	}
}

func TestAnEvictionBreaksOffForUrgentRules(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "t0")
	f.namespace("shop")
	f.pod("shop", "web", "t0")
	f.settle()
	before := f.made("port")
	f.w.WarmPorts, f.skipped = 0, linger
	remove := f.Inject(simcloud.Fault{Match: func(call simcloud.Call) bool {
		f.w.groups.urgent.Store(call.Method == http.MethodDelete)
		return false
	}})
	f.passOver("t0")
	meanwhile := f.made("port")
	remove()
	f.w.groups.urgent.Store(false)
	f.settle()
	f.equal("the ports before, meanwhile and in the end", []int{before, meanwhile, f.made("port")}, []int{3, 2, 1})
}
