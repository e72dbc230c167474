package scaler

import (
	"context"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"terraform.local/local/terraform-provider-bay/internal/cluster/keeper"
)

var (
	eventsTold = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "bay_nodes_events_total", Help: "Repairs and failed launches, by node group and the reason of their events.",
	}, []string{"group", "reason"})
	unhealthyNodes = promauto.With(metrics.Registry).NewGauge(prometheus.GaugeOpts{
		Name: "bay_nodes_unhealthy", Help: "Nodes that should work and do not.",
	})
	roundsFailed = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
		Name: "bay_nodes_failed_rounds_total", Help: "Times that the workers could not be observed or tended.",
	})
)

// teller puts a failed launch on its group's NodePool, as there is no Node.
func (c *controller) teller(ctx context.Context, events record.EventRecorder) func(keeper.Event) {
	return func(e keeper.Event) {
		log.Log.Info(e.Message, "reason", e.Reason)
		eventsTold.WithLabelValues(e.Node.Group, e.Reason).Inc()
		// kubectl describe finds a Node's events by its name in place of a UID.
		about, kind := &corev1.ObjectReference{Kind: "Node", Name: e.Node.Name, UID: types.UID(e.Node.Name)}, corev1.EventTypeNormal
		if e.Reason == keeper.LaunchFailed {
			var pool v1.NodePool
			_ = c.live.Get(ctx, client.ObjectKey{Name: e.Node.Group}, &pool) // the event is listed without its UID too
			about = &corev1.ObjectReference{APIVersion: poolType.APIVersion, Kind: poolType.Kind, Name: e.Node.Group, UID: pool.UID}
		}
		if e.Warning {
			kind = corev1.EventTypeWarning
		}
		events.Event(about, kind, e.Reason, strings.Join(strings.Fields(e.Message), " "))
	}
}

// spend keeps the times of the last hour's repairs in a ConfigMap, so that no restart renews the budget.
func (c *controller) spend(ctx context.Context, budget int) (bool, error) {
	ledger := &corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "bay-nodes-repairs"},
	}
	var found corev1.ConfigMap
	if err := c.live.Get(ctx, client.ObjectKeyFromObject(ledger), &found); client.IgnoreNotFound(err) != nil {
		return false, err
	}
	var times []string
	for text := range strings.FieldsSeq(found.Data["times"]) {
		if at, err := time.Parse(time.RFC3339, text); err == nil && c.Now().Sub(at) < time.Hour {
			times = append(times, text)
		}
	}
	if len(times) >= budget {
		return false, nil
	}
	ledger.Data = map[string]string{"times": strings.Join(append(times, c.Now().UTC().Format(time.RFC3339)), "\n")}
	return true, apply(ctx, c.live, ledger)
}
