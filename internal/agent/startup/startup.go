// Package startup has what the programs in a cluster begin with.
package startup

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cloud/signin"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
)

// Connect sets up the log, and returns the way to the pod's own cluster and to the cloud in its OS_ variables.
func Connect(ctx context.Context) (*rest.Config, *cloud.Client, error) {
	logger := logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, nil))
	log.SetLogger(logger)
	klog.SetLogger(logger)

	api, err := rest.InClusterConfig()
	if err != nil {
		return nil, nil, err
	}
	api.QPS = -1 // the API server shares itself out
	connection, err := cloud.Connect(ctx, signin.Options{KeepSystemCAs: true}, cloud.NewThrottle(time.Second, logAt(1)))
	return api, connection, err
}

// Pace writes to that log.
func Pace() reconcile.Pace { return reconcile.Pace{Second: time.Second, Log: logAt(0)} }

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
