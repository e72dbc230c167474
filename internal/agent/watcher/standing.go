package watcher

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

// warmAnnotation gives a namespace a standing pool: so many idle ports on each node, whether or not it has pods.
const warmAnnotation = "terraform-provider-bay/warm-ports"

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
		if !asked || namespace.DeletionTimestamp != nil {
			continue
		}
		size, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || size < 0 || size > w.PortsPerNode {
			w.warn(namespace, "NoWarmPorts", fmt.Sprintf("The annotation %s is %q; set it to a number from 0 to %d, the ports of a node.", warmAnnotation, text, w.PortsPerNode))
			continue
		}
		if sizes[namespace.Name] = size; size > 0 {
			if _, err := w.subnetOf(ctx, namespace); err != nil {
				w.warn(namespace, "NoWarmPorts", err.Error())
			}
		}
	}
	return sizes, nil
}

// onStandingPool also lets every deletion through.
var onStandingPool = builder.WithPredicates(predicate.Funcs{
	CreateFunc: func(e event.CreateEvent) bool { return e.Object.GetAnnotations()[warmAnnotation] != "" },
	UpdateFunc: func(e event.UpdateEvent) bool {
		return e.ObjectOld.GetAnnotations()[warmAnnotation] != e.ObjectNew.GetAnnotations()[warmAnnotation]
	},
})
