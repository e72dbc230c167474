package addons

import (
	"maps"
	"slices"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
)

// warnOfUnfilteredNodes leaves out those that are not Ready, as they get no pods.
func warnOfUnfilteredNodes(p *task.Plan) {
	if p.Observed.API == nil {
		return
	}
	open := lo.PickBy(p.Observed.API.Nodes, func(_ string, node engine.NodeState) bool { return node.Ready && node.Unfiltered })
	if len(open) > 0 {
		p.Warnf("NetworkPolicies do not hold for new pods on %s, where the network policy controller is not ready. See its pods in kube-system.",
			phrase.Some(slices.Sorted(maps.Keys(open))))
	}
}
