package watcher

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

// warmAnnotation gives a namespace a standing pool: so many idle ports on each node, whether or not it has pods.
const warmAnnotation = "terraform-provider-bay/warm-ports"

// A pool that does not fit is tried ever more seldom, as each try takes all the ports that are left.
const firstHold, lastHold = warmFor, 24 * time.Hour

// standingPools has the size of each, by namespace. It makes their subnets.
func (w *watcher) standingPools(ctx context.Context) (map[string]int, error) {
	var all corev1.NamespaceList
	if err := w.cache.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	sizes := map[string]int{}
	for i := range all.Items {
		namespace := &all.Items[i]
		text, asked := namespace.Annotations[warmAnnotation]
		if !asked || namespace.DeletionTimestamp != nil || w.heldBack(namespace) {
			continue
		}
		size, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || size < 0 || size > w.PortsPerNode {
			w.warn(namespace, "NoWarmPorts", fmt.Sprintf("The annotation %s is %q; set it to a number from 0 to %d, the ports of a node.", warmAnnotation, text, w.PortsPerNode))
			continue
		}
		if sizes[namespace.Name] = size; size > 0 {
			if err := w.provideSubnet(ctx, namespace); err != nil {
				w.holdBack(namespace, lastRetry, resync, err.Error())
			}
		}
	}
	return sizes, nil
}

// hold is a time for which a standing pool is not tried again, unless it is given another size.
type hold struct {
	size  string
	wait  time.Duration
	until time.Time
}

// holdOf returns the last, if that still counts.
func (w *watcher) holdOf(namespace *corev1.Namespace) hold {
	last := lo.FromPtr(w.networks.get(namespace.UID).held.Load())
	return lo.Ternary(last.size == namespace.Annotations[warmAnnotation] && w.now().Sub(last.until) < lastHold, last, hold{})
}

func (w *watcher) heldBack(namespace *corev1.Namespace) bool {
	return w.now().Before(w.holdOf(namespace).until)
}

// holdBack doubles the last wait.
func (w *watcher) holdBack(namespace *corev1.Namespace, least, most time.Duration, why string) {
	if !w.heldBack(namespace) {
		wait := lo.Clamp(2*w.holdOf(namespace).wait, least, most)
		w.networks.get(namespace.UID).held.Store(&hold{namespace.Annotations[warmAnnotation], wait, w.now().Add(wait)})
		w.warn(namespace, "NoWarmPorts", fmt.Sprintf("Its standing pool is given up for %s: %s", wait, why))
	}
}

// runShort is told that a quota or a subnet has no room for a demand. Ports that wait for no pod then make way.
func (w *watcher) runShort(ctx context.Context, d demand, cause error) {
	if d.standing != nil {
		w.holdBack(d.standing, firstHold, lastHold, fmt.Sprintf("it does not fit; lower %s, or make room. %s", warmAnnotation, cause))
	}
	if w.forecast.suspend(w.now()) {
		w.wakeNodes(ctx)
	}
}

// onStandingPool also lets every deletion through.
var onStandingPool = builder.WithPredicates(predicate.Funcs{
	CreateFunc: func(e event.CreateEvent) bool { return e.Object.GetAnnotations()[warmAnnotation] != "" },
	UpdateFunc: func(e event.UpdateEvent) bool {
		return e.ObjectOld.GetAnnotations()[warmAnnotation] != e.ObjectNew.GetAnnotations()[warmAnnotation]
	},
})
