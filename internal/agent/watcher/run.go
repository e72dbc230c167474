package watcher

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cloud/signin"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
)

const programName = "bay-agent"

// essentialServices are those without which a new cluster is of no use.
var essentialServices = []types.NamespacedName{{Namespace: metav1.NamespaceDefault, Name: "kubernetes"}, {Namespace: metav1.NamespaceSystem, Name: "kube-dns"}}

// Run watches the cluster that it runs in, once it is the leader, until ctx ends.
func Run(ctx context.Context, config Config) error {
	logger := logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, nil))
	log.SetLogger(logger)
	klog.SetLogger(logger)

	api, err := rest.InClusterConfig()
	if err != nil {
		return err
	}
	api.QPS = -1 // the API server shares itself out
	connection, err := cloud.Connect(ctx, signin.Options{KeepSystemCAs: true}, cloud.NewThrottle(time.Second, logAt(1)))
	if err != nil {
		return err
	}
	m, err := manager.New(api, manager.Options{
		LeaderElection: true, LeaderElectionID: programName, LeaderElectionReleaseOnCancel: true,
		HealthProbeBindAddress: config.HealthAddress,
		Metrics:                metrics.Options{BindAddress: "0"},
		Cache:                  cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
	})
	if err != nil {
		return err
	}
	w := &watcher{
		Config: config, Pace: reconcile.Pace{Second: time.Second, Log: logAt(0)}, now: time.Now,
		cloud: connection, cache: m.GetClient(), live: m.GetAPIReader(), events: m.GetEventRecorder(programName),
	}
	if err := errors.Join(w.addControllers(ctx, m), m.AddHealthzCheck("ping", healthz.Ping), m.AddReadyzCheck("services", w.readiness())); err != nil {
		return err
	}
	return m.Start(ctx)
}

func logAt(level int) func(context.Context, string, ...map[string]any) {
	return func(ctx context.Context, message string, fields ...map[string]any) {
		var pairs []any
		for _, some := range fields {
			for key, value := range some {
				pairs = append(pairs, key, value)
			}
		}
		log.FromContext(ctx).V(level).Info(message, pairs...)
	}
}

// readiness is what an apply waits for. Once it has passed, it stays so.
func (w *watcher) readiness() healthz.Checker {
	var passed atomic.Bool
	return func(request *http.Request) error {
		if passed.Load() || !w.nativePods() {
			return nil
		}
		for _, name := range essentialServices {
			var s corev1.Service
			err := w.live.Get(request.Context(), name, &s)
			if client.IgnoreNotFound(err) != nil {
				return err
			}
			if condition := meta.FindStatusCondition(s.Status.Conditions, balanced); err == nil && (condition == nil || condition.Reason != serving) {
				return fmt.Errorf("the Service %s is not provisioned yet", name)
			}
		}
		passed.Store(true)
		return nil
	}
}
