package provider

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cluster/infra"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	defaultApplyTimeout  = time.Hour
	defaultReadTimeout   = 10 * time.Minute
	defaultDeleteTimeout = 30 * time.Minute
	timePerReplacement   = 20 * time.Minute
)

func timeoutsBlock(ctx context.Context) map[string]schema.Block {
	return map[string]schema.Block{"timeouts": timeouts.Block(ctx, timeouts.Opts{
		Create: true, CreateDescription: "Default: `60m`.",
		Read: true, ReadDescription: "Also bounds the look-ups of a plan. Default: `10m`.",
		Update: true, UpdateDescription: "Default: `60m`, and for a cluster `20m` more for each node that the plan replaces or upgrades. A longer `drain_timeout` than the default adds to that.",
		Delete: true, DeleteDescription: "Default: `30m`.",
	})}
}

func defaultUpdateTimeout(changes reconcile.Changes, s spec.Settings) time.Duration {
	return timeToReplace(len(changes.Where(func(c reconcile.Change) bool {
		return c.Action == reconcile.Replace || (c.Action == reconcile.Update && (c.Kind == infra.Master || c.Kind == infra.Worker))
	})), s)
}

// timeToReplace allows for a long drain of one more, as for a node that is only removed or restarted.
func timeToReplace(nodes int, s spec.Settings) time.Duration {
	return defaultApplyTimeout + time.Duration(nodes)*timePerReplacement + time.Duration(nodes+1)*s.ExtraDrainTime()
}

// timeoutArguments is the timeouts block.
type timeoutArguments struct {
	Create, Read, Update, Delete string
}

// withTimeout applies a value of the timeouts block, whose syntax the schema has checked.
func withTimeout(ctx context.Context, operation, configured string, fallback time.Duration) (context.Context, context.CancelFunc) {
	return withTimeoutSince(ctx, time.Now(), operation, configured, fallback)
}

func withTimeoutSince(ctx context.Context, start time.Time, operation, configured string, fallback time.Duration) (context.Context, context.CancelFunc) {
	limit, err := time.ParseDuration(configured)
	if err != nil {
		limit = fallback
	}
	return context.WithDeadlineCause(ctx, start.Add(limit), fmt.Errorf("the %s timeout of %s ran out; timeouts.%[1]s raises it", operation, limit))
}

// withFixedTimeout is for what has no timeouts block, and so no setting that its error could name.
func withFixedTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("it took over %s; check that the cloud and the cluster answer, and try again", limit))
}

func checkDuration(name, value string, shortest, longest time.Duration, problems *spec.Problems) {
	if err := label.Lasting(shortest, longest)(value); value != "" && err != nil {
		problems.Errorf(spec.Path{name}, "Invalid value", "%s: %s.", name, err)
	}
}

func durationOr(value, fallback string) time.Duration {
	d, _ := time.ParseDuration(cmp.Or(value, fallback)) // validation has refused a bad one
	return d
}
