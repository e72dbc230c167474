// Package scaler runs a keeper in its cluster, and is Karpenter's cloud provider on top of it.
package scaler

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/agent/startup"
	"terraform.local/local/terraform-provider-bay/internal/cluster"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
)

const programName = "bay-nodes"

// Run works for the cluster in that file whenever it is the leader, until ctx ends or an apply begins.
func Run(ctx context.Context, stateFile string) error {
	var state model.State
	text, err := os.ReadFile(stateFile)
	if err == nil {
		err = json.Unmarshal(text, &state)
	}
	if err != nil {
		return fmt.Errorf("reading the cluster's state: %w", err)
	}
	api, connection, err := startup.Connect(ctx)
	if err != nil {
		return err
	}
	if err := connection.CheckScope(state.ProjectID, state.Region); err != nil {
		return err
	}
	manager := cluster.Manager{Options: task.Options{
		Cloud: connection, Pace: startup.Pace(), WaitForReady: true,
		Warn: func(summary, detail string) { log.Log.Info(summary, "detail", detail) },
	}}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() { stop(serve()) }()
	return lead(ctx, api, func(ctx context.Context) error {
		log.Log.Info("Leading, as soon as no apply is at work")
		fence, err := manager.AwaitFence(ctx, state.Owner)
		if err != nil {
			return err
		}
		ctx, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		gate := func(call context.Context) error {
			err := fence.Check(call)
			if errors.Is(err, cluster.ErrApplied) {
				stop(err)
			}
			return err
		}
		connection.GateWrites(gate)
		gated := rest.CopyConfig(api)
		gated.Wrap(func(next http.RoundTripper) http.RoundTripper { return gatedWrites{next, gate} })
		err = control(ctx, gated, manager.Options, state, gate)
		return errors.Join(context.Cause(ctx), err)
	})
}

// serve says that the program is ready from its first sign-in on, since an apply waits for that while it holds the lock.
func serve() error {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics.Registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /readyz", func(http.ResponseWriter, *http.Request) {})
	return (&http.Server{Addr: fmt.Sprint(":", addon.NodesPort), Handler: mux, ReadHeaderTimeout: time.Minute}).ListenAndServe()
}

// lead runs work while this master has the Lease, and gives that up only once work has ended.
func lead(ctx context.Context, api *rest.Config, work func(context.Context) error) error {
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	const renewal = 20 * time.Second
	lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, metav1.NamespaceSystem, programName, resourcelock.ResourceLockConfig{Identity: host}, api, renewal)
	if err != nil {
		return err
	}
	leading, ended := make(chan context.Context, 1), make(chan struct{})
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Name: programName, Lock: lock, LeaseDuration: 30 * time.Second, RenewDeadline: renewal, RetryPeriod: 3 * time.Second, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(ctx context.Context) { leading <- ctx }, OnStoppedLeading: func() {}},
	})
	if err != nil {
		return err
	}
	electing, resign := context.WithCancel(context.WithoutCancel(ctx))
	go func() { elector.Run(electing); close(ended) }()
	defer func() { resign(); <-ended }()
	select {
	case <-ctx.Done():
	case led := <-leading:
		working, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		context.AfterFunc(led, func() { stop(errors.New("the Lease is lost")) })
		if err = work(working); ctx.Err() == nil {
			return errors.Join(context.Cause(working), err)
		}
	}
	if errors.Is(context.Cause(ctx), context.Canceled) {
		return nil
	}
	return context.Cause(ctx)
}

// gatedWrites keeps Karpenter's taints and evictions behind the fence too.
type gatedWrites struct {
	next http.RoundTripper
	gate func(context.Context) error
}

func (g gatedWrites) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		if err := g.gate(request.Context()); err != nil {
			return nil, err
		}
	}
	return g.next.RoundTrip(request)
}
