package watcher

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

func TestIdlePortsWaitForAPolicyOfManyRules(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		namespace string
		prepare   func(*fixture)
		write     string
	}{
		"a reset":     {"shop", func(*fixture) {}, "PUT /v2.0/ports/"},
		"an eviction": {"lab", func(f *fixture) { f.w.WarmPorts, f.skipped = 0, linger }, "remove_subports"},
		"a refill":    {"lab", func(f *fixture) { f.w.WarmPorts++ }, "POST /v2.0/ports"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, "t0")
			f.namespace("shop")
			f.namespace("lab")
			f.pod("shop", "web", "t0")
			f.settle()
			c.prepare(f)
			f.create(&networkingv1.NetworkPolicy{
				ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: "all-but-one"},
				Spec: networkingv1.NetworkPolicySpec{
					PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeEgress},
					Egress: []networkingv1.NetworkPolicyEgressRule{{To: []networkingv1.NetworkPolicyPeer{{
						IPBlock: &networkingv1.IPBlock{CIDR: "0.0.0.0/0", Except: []string{"192.0.2.1/32"}},
					}}}},
				},
			})

			begun, release := make(chan struct{}), make(chan struct{})
			f.Inject(simcloud.Fault{Times: 1, Until: release, Match: func(call simcloud.Call) bool {
				rules := call.Method == http.MethodPost && strings.HasSuffix(call.Path, "/security-group-rules")
				if rules {
					close(begun)
				}
				return rules
			}})
			var workers sync.WaitGroup
			start := func(controller reconcile.Func, name types.NamespacedName) {
				workers.Go(func() {
					if _, err := controller(t.Context(), reconcile.Request{NamespacedName: name}); err != nil {
						t.Error(err)
					}
				})
			}
			start(f.w.reconcileGroups, everything)
			<-begun
			from := len(f.Calls())
			written := func() bool { return strings.Contains(strings.Join(f.writes(from), "\n"), c.write) }
			start(f.w.reconcileNode, types.NamespacedName{Name: "t0"})
			time.Sleep(100 * simtest.Tick)
			early := written()
			close(release)
			workers.Wait()
			f.equal("whether it is written during the rules, and after them", []bool{early, written()}, []bool{false, true})
		})
	}
}
