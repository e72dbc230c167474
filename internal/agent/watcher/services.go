package watcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/service/manifest"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/balancer"
	"terraform.local/local/terraform-provider-bay/internal/service"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// The condition in a Service's status, and its reasons.
const (
	balanced = "terraform-provider-bay/Balanced"

	serving, noEndpoints, refused, failed = "Serving", "NoEndpoints", "Refused", "Failed"
)

// renewalCheck is how soon a Secret's new certificate is noticed.
const renewalCheck = time.Minute

// maxBalancerName leaves room in a description for the rest of the ownership tag.
const maxBalancerName = 127

// serviceState spares the cloud a look when nothing has changed.
type serviceState struct {
	record *service.Record
	due    time.Time
}

func (w *watcher) services() service.Manager {
	return service.Manager{Operator: balancer.Operator{Cloud: w.cloud, Pace: w.Pace}}
}

func (w *watcher) reconcileService(ctx context.Context, request reconcile.Request) (done reconcile.Result, err error) {
	s := &corev1.Service{}
	if err := w.cache.Get(ctx, request.NamespacedName, s); err != nil {
		if apierrors.IsNotFound(err) {
			w.balancers.forget(request.NamespacedName)
		}
		return done, client.IgnoreNotFound(err)
	}
	state := w.balancers.get(request.NamespacedName)
	owner := w.Cluster.AgentService(cut(w.Cluster.Name+"."+s.Namespace+"."+s.Name, maxBalancerName), string(s.UID))
	if state.record == nil || state.record.Owner != owner {
		*state = serviceState{record: w.services().Resident(owner, lastAddress(s))}
	}
	if !w.serves(s) {
		return done, w.withdraw(ctx, s, state)
	}
	if err := w.setFinalizer(ctx, s, controllerutil.AddFinalizer); err != nil {
		return done, err
	}

	problems, err := w.balance(ctx, s, state)
	condition := metav1.Condition{Type: balanced, Status: metav1.ConditionTrue, Reason: serving, Message: words(problems)}
	switch {
	case err != nil:
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, failed, err.Error()
	case problems.HasError():
		condition.Status, condition.Reason = metav1.ConditionFalse, refused
	case len(state.record.Applied.Addresses) == 0:
		condition.Reason = noEndpoints
	}
	if condition.Status == metav1.ConditionFalse {
		w.warn(s, condition.Reason, condition.Message)
	}
	if err = errors.Join(err, w.report(ctx, s, state.record, &condition), w.reportIngress(ctx, s)); err != nil {
		return done, err
	}
	return reconcile.Result{RequeueAfter: lo.Ternary(manifest.IngressOf(s) != "", renewalCheck, resync)}, nil
}

// balance leaves the load balancer as it is if there is a problem with the Service.
func (w *watcher) balance(ctx context.Context, s *corev1.Service, state *serviceState) (spec.Problems, error) {
	record := state.record
	want, problems, err := w.describe(ctx, s, record.Owner.Name)
	if err != nil || problems.HasError() {
		return problems, err
	}
	request, more, err := w.services().Resolve(ctx, want, record)
	if problems = append(problems, more...); err != nil || problems.HasError() {
		return problems, err
	}
	if record.Holds(request.Spec) && w.now().Before(state.due) {
		return problems, nil
	}
	if record.Observed.Balancer().ID == "" && !w.nativePods() {
		if err := w.services().Refresh(ctx, record); err != nil {
			return problems, err
		}
	}
	if lb := record.Observed.Balancer(); lb.ID != "" && lb.SubnetID != request.Site.SubnetID {
		problems.Errorf(nil, "", "A load balancer cannot leave its subnet, %s. Undo the annotation subnet-id, or make a new Service.", lb.SubnetID)
		return problems, nil
	}
	state.due = time.Time{}
	if err := w.services().Apply(ctx, record, request); err != nil {
		return problems, err
	}
	state.due = w.now().Add(resync)
	return problems, nil
}

func (w *watcher) withdraw(ctx context.Context, s *corev1.Service, state *serviceState) error {
	if !controllerutil.ContainsFinalizer(s, addon.AgentFinalizer) && state.record.Observed.Balancer().ID == "" {
		return nil
	}
	if err := w.services().Delete(ctx, state.record); err != nil {
		w.warn(s, failed, err.Error())
		return err
	}
	*state = serviceState{}
	// A name that is kept by the Ingress's status must not lead to an address that anyone can now allocate.
	if err := errors.Join(w.reportIngress(ctx, &corev1.Service{ObjectMeta: s.ObjectMeta}), w.report(ctx, s, nil, nil)); err != nil {
		return err
	}
	return w.setFinalizer(ctx, s, controllerutil.RemoveFinalizer)
}

func (w *watcher) setFinalizer(ctx context.Context, s *corev1.Service, change func(client.Object, string) bool) error {
	before := s.DeepCopy()
	if !change(s, addon.AgentFinalizer) {
		return nil
	}
	return w.cache.Patch(ctx, s, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// report writes the status. Without a condition, it takes the agent's part out.
func (w *watcher) report(ctx context.Context, s *corev1.Service, record *service.Record, condition *metav1.Condition) error {
	before := s.DeepCopy()
	if condition == nil {
		meta.RemoveStatusCondition(&s.Status.Conditions, balanced)
	} else {
		condition.Message = cut(condition.Message, maxEventBytes)
		meta.SetStatusCondition(&s.Status.Conditions, *condition)
	}
	if condition != nil && condition.Status == metav1.ConditionTrue && asksForBalancer(s) {
		// Without Proxy, kube-proxy would answer for that address itself.
		addresses := lo.Compact([]netip.Addr{cmp.Or(record.Observed.FloatingIP().Address, record.VIP), record.SecondVIP.Address})
		s.Status.LoadBalancer.Ingress = lo.Map(addresses, func(address netip.Addr, _ int) corev1.LoadBalancerIngress {
			return corev1.LoadBalancerIngress{IP: address.String(), IPMode: new(corev1.LoadBalancerIPModeProxy)}
		})
	}
	if equality.Semantic.DeepEqual(before.Status, s.Status) {
		return nil
	}
	if err := w.cache.Status().Patch(ctx, s, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("writing the Service's status: %w", err)
	}
	return nil
}

func lastAddress(s *corev1.Service) (address netip.Addr) {
	address, _ = netip.ParseAddr(lo.FirstOrEmpty(s.Status.LoadBalancer.Ingress).IP) // a host name is none of ours
	return address
}

// words leaves warnings out beside an error.
func words(problems spec.Problems) string {
	lines := lo.FilterMap(problems, func(p spec.Problem, _ int) (string, bool) { return p.Detail, !p.Warning || !problems.HasError() })
	return strings.Join(lines, " ")
}
