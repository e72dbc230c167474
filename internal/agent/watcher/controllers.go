package watcher

import (
	"context"
	"errors"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"terraform.local/local/terraform-provider-bay/internal/agent/binding"
)

// This file says which change wakes which controller.

const (
	firstRetry, lastRetry = 250 * time.Millisecond, 30 * time.Second
	// passTime is enough for an amphora to boot.
	passTime = 20 * time.Minute
	// gatherPause makes one pass of many changes.
	gatherPause = 200 * time.Millisecond
)

func (w *watcher) addControllers(ctx context.Context, m manager.Manager) error {
	start := func(name string, workers int) *builder.Builder {
		return builder.ControllerManagedBy(m).Named(name).WithOptions(controller.Options{
			MaxConcurrentReconciles: workers, ReconciliationTimeout: passTime,
			RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRetry, lastRetry),
		})
	}
	atStart := source.Func(func(_ context.Context, work workQueue) error {
		work.Add(reconcile.Request{NamespacedName: everything})
		return nil
	})
	whole := wakes(gatherPause, func(context.Context, client.Object) []types.NamespacedName { return []types.NamespacedName{everything} })
	allPods, allNodes, allServices := w.every(&corev1.PodList{}), w.every(&corev1.NodeList{}), w.every(&corev1.ServiceList{})

	// Many, as each waits while its amphora boots. The cloud's client bounds their calls.
	services := start("services", 100).For(&corev1.Service{}, on(serviceFacts)).WatchesRawSource(&w.serviceQueue).
		Watches(&networkingv1.Ingress{}, wakes(0, w.routers), on(ingressFacts)).Watches(&corev1.Service{}, wakes(0, w.routers), on(serviceFacts))
	orphans := start("orphans", 1).WatchesRawSource(atStart).Watches(&corev1.Service{}, whole, onDelete)
	if !w.nativePods() {
		services.Watches(&corev1.Node{}, wakes(0, allServices), on(func(n *corev1.Node) any { return []any{memberAddresses(n), n.Labels} }))
		return errors.Join(services.Complete(reconcile.Func(w.reconcileService)), orphans.Complete(reconcile.Func(w.collectOrphans)))
	}

	ownService := func(ctx context.Context, slice client.Object) []types.NamespacedName {
		return append(w.routers(ctx, slice), serviceOf(slice))
	}
	ownNode := func(_ context.Context, o client.Object) []types.NamespacedName {
		if p := o.(*corev1.Pod); p.Spec.NodeName != "" && !p.Spec.HostNetwork {
			return []types.NamespacedName{{Name: p.Spec.NodeName}}
		}
		return nil
	}
	// At once, since the pass that it brings may wait behind one that is calling the cloud.
	recount := wakes(gatherPause, func(context.Context, client.Object) []types.NamespacedName {
		w.counted.outdated.Store(true)
		return []types.NamespacedName{everything}
	})
	return errors.Join(
		m.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, nodeIndex, nodeOf),
		services.Watches(&discoveryv1.EndpointSlice{}, wakes(0, ownService)).Watches(&networkingv1.NetworkPolicy{}, wakes(0, allServices)).
			Complete(reconcile.Func(w.reconcileService)),
		orphans.Watches(&corev1.Namespace{}, whole, onDelete).Complete(reconcile.Func(w.collectOrphans)),
		start("pods", 16).For(&corev1.Pod{}, on(podFacts)).WatchesRawSource(&w.podQueue).
			Watches(&networkingv1.NetworkPolicy{}, wakes(0, allPods)).
			Watches(&corev1.Namespace{}, wakes(0, allPods), onNewLabels).
			Complete(reconcile.Func(w.reconcilePod)),
		start("nodes", 8).For(&corev1.Node{}, on(func(n *corev1.Node) any { return []bool{isReady(n), takesAnyPod(n)} })).WatchesRawSource(&w.nodeQueue).
			Watches(&corev1.Pod{}, wakes(refillPause, ownNode), on(func(p *corev1.Pod) any { return needsPort(p) })).
			Watches(&networkingv1.NetworkPolicy{}, wakes(gatherPause, allNodes), on(func(*networkingv1.NetworkPolicy) any { return nil })).
			Watches(&corev1.Namespace{}, wakes(gatherPause, allNodes), onStandingPool).
			Complete(reconcile.Func(w.reconcileNode)),
		start("groups", 1).WatchesRawSource(atStart).WatchesRawSource(&w.groupQueue).
			Watches(&networkingv1.NetworkPolicy{}, recount).Watches(&corev1.Namespace{}, recount).Watches(&corev1.Pod{}, recount, on(podFacts)).
			Watches(&corev1.Service{}, whole, on(serviceFacts)).Watches(&discoveryv1.EndpointSlice{}, whole).Watches(&networkingv1.Ingress{}, whole, on(ingressFacts)).
			Complete(reconcile.Func(w.reconcileGroups)),
	)
}

func podFacts(p *corev1.Pod) any {
	return []any{needsPort(p), p.Labels, p.Annotations[binding.Annotation], pod{Pod: p}.keepsPort()}
}

// serviceFacts leaves the status out, or each failure that is written there would be tried again at once.
func serviceFacts(s *corev1.Service) any { return []any{s.Spec, s.Annotations, s.DeletionTimestamp} }

func ingressFacts(i *networkingv1.Ingress) any { return []any{i.Spec, i.Annotations} }

// on lets through an object's creation and deletion, and the updates that change its facts.
func on[T client.Object](facts func(T) any) builder.Predicates {
	return builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return e.ObjectOld.GetUID() != e.ObjectNew.GetUID() || !reflect.DeepEqual(facts(e.ObjectOld.(T)), facts(e.ObjectNew.(T)))
	}})
}

var onDelete = builder.WithPredicates(predicate.Funcs{
	CreateFunc: func(event.CreateEvent) bool { return false }, UpdateFunc: func(event.UpdateEvent) bool { return false },
})

var onNewLabels = builder.WithPredicates(predicate.LabelChangedPredicate{}, predicate.Funcs{
	CreateFunc: func(event.CreateEvent) bool { return false }, DeleteFunc: func(event.DeleteEvent) bool { return false },
})

type names = func(context.Context, client.Object) []types.NamespacedName

func wakes(after time.Duration, whom names) handler.EventHandler {
	wake := func(ctx context.Context, o client.Object, work workQueue) {
		for _, name := range whom(ctx, o) {
			work.AddAfter(reconcile.Request{NamespacedName: name}, after)
		}
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, work workQueue) { wake(ctx, e.Object, work) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, work workQueue) { wake(ctx, e.ObjectNew, work) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, work workQueue) { wake(ctx, e.Object, work) },
	}
}

func (w *watcher) every(kind client.ObjectList) names {
	return func(ctx context.Context, _ client.Object) (all []types.NamespacedName) {
		list := kind.DeepCopyObject().(client.ObjectList)
		err := errors.Join(w.cache.List(ctx, list, client.UnsafeDisableDeepCopy), meta.EachListItem(list, func(o runtime.Object) error {
			all = append(all, client.ObjectKeyFromObject(o.(client.Object)))
			return nil
		}))
		if err != nil {
			log.FromContext(ctx).Error(err, "The change takes effect at the next resync")
		}
		return all
	}
}
