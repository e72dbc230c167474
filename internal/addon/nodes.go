package addon

import (
	"time"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

// What other packages must know of the node controller.
const (
	NodesName           = "node-controller"
	ScaleDownDelayLabel = "auto_scaling_down_delay"
	HealingBudgetLabel  = "auto_healing_budget"
	// NodesPort has its health and its metrics, on each master.
	NodesPort = 10271
)

var nodeController = Addon{
	Name:  NodesName,
	Title: "the node controller",
	Labels: label.Table{
		{
			Name: ScaleDownDelayLabel, Type: label.Duration, Default: "10m", Check: label.Lasting(time.Second, 720*time.Hour), Effect: label.InPlace,
			Help: "How long no pod must have come to or gone from an autoscaled worker before that may be removed, or replaced by a smaller one.",
		},
		{
			Name: HealingBudgetLabel, Type: label.Number, Default: "3", Check: label.Between(1, 1000), Effect: label.InPlace,
			Help: "The most workers that the node controller restarts or replaces in any hour.",
		},
	},
	Credential: true,
	PeerPorts:  []int{NodesPort},
	wanted:     func(_ label.Values, a Arguments) bool { return a.NodeController },
}

// State counts as an input by its hash, which is for the caller to add.
func (v *view) State() string { return v.require("the cluster's state", v.site.State) }
