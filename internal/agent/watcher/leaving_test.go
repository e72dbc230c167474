package watcher

import (
	"net/http"
	"strings"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
)

func TestNoGroupIsDeletedWhileAPortLeavesIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "n0")
	f.namespace("shop")
	f.pod("shop", "web", "n0")
	closed := &networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "closed"}, Spec: networkingv1.NetworkPolicySpec{
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
	}}
	f.create(closed)
	f.settle()

	excluded := map[string]bool{}
	f.Inject(simcloud.Fault{Match: func(c simcloud.Call) bool {
		if c.Method == http.MethodDelete && strings.Contains(c.Path, "/security-groups/") || c.Method == http.MethodPut && strings.Contains(c.Path, "/ports/") {
			if excluded[c.Method] = !f.w.groups.leaving.TryLock(); !excluded[c.Method] {
				f.w.groups.leaving.Unlock()
			}
		}
		return false
	}})
	f.delete(closed)
	f.settle()
	f.equal("the calls that exclude each other", excluded, map[string]bool{http.MethodDelete: true, http.MethodPut: true})
}
