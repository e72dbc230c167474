package provider

import (
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func TestALongDrainIsNotCutOffByADefaultTimeout(t *testing.T) {
	for drain, want := range map[string]time.Duration{"": 100 * time.Minute, "1m": 100 * time.Minute, "1h": 250 * time.Minute} {
		s := spec.Cluster{NodeGroups: map[string]spec.NodeGroup{"db": {Rollout: spec.RolloutArguments{DrainTimeout: drain}}}}.Settle(nil)
		if got := timeToReplace(2, s); got != want {
			t.Errorf("with drain_timeout %q, two nodes get %s, want %s", drain, got, want)
		}
	}
}
