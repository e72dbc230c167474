package watcher

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

// warmAnnotation gives a namespace a standing pool: so many idle ports on each node, whether or not it has pods.
const warmAnnotation = "terraform-provider-bay/warm-ports"

// unfitFor is long, as each try takes all the ports that are left, from other pods too.
const unfitFor = 24 * time.Hour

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
				w.holdBack(namespace, lastRetry, err.Error())
			}
		}
	}
	return sizes, nil
}

// hold is a time for which a standing pool is not tried again, unless its namespace is edited.
type hold struct {
	resourceVersion string
	until           time.Time
}

func (w *watcher) holdBack(namespace *corev1.Namespace, wait time.Duration, why string) {
	w.networks.get(namespace.UID).held.Store(&hold{namespace.ResourceVersion, w.now().Add(wait)})
	w.warn(namespace, "NoWarmPorts", why)
}

func (w *watcher) heldBack(namespace *corev1.Namespace) bool {
	held := w.networks.get(namespace.UID).held.Load()
	return held != nil && held.resourceVersion == namespace.ResourceVersion && w.now().Before(held.until)
}

// runShort is told that a quota or a subnet has no room for a demand. Ports that wait for no pod then make way.
func (w *watcher) runShort(ctx context.Context, d demand, cause error) {
	if d.standing != nil {
		w.holdBack(d.standing, unfitFor, fmt.Sprintf("Its standing pool does not fit, and is given up for a day. Lower %s, or make room and edit the namespace. %s", warmAnnotation, cause))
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
