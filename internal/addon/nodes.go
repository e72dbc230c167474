package addon

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

// What other packages must know of the node controller.
const (
	NodesName           = "node-controller"
	ScaleDownDelayLabel = "auto_scaling_down_delay"
	ResourcesLabel      = "auto_scaling_resources"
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
			Name: ResourcesLabel, Type: label.List, Check: checkResources, Effect: label.InPlace, PerGroup: true,
			Help: "The extended resources that each worker has, as in `nvidia.com/gpu=2`. No flavor tells those, so a pod that asks for one grows only a group that names it here.",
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

// ExtendedResources parses the value of ResourcesLabel.
func ExtendedResources(value string) (corev1.ResourceList, error) {
	resources := corev1.ResourceList{}
	for _, item := range label.Split(value) {
		name, text, _ := strings.Cut(item, "=")
		name = strings.TrimSpace(name)
		amount, err := resource.ParseQuantity(strings.TrimSpace(text))
		extended := strings.Contains(name, "/") || strings.HasPrefix(name, corev1.ResourceHugePagesPrefix)
		if _, twice := resources[corev1.ResourceName(name)]; twice {
			return nil, fmt.Errorf("%s is there twice; keep one", name)
		} else if err != nil || amount.Sign() < 0 || !extended || len(validation.IsQualifiedName(name)) > 0 {
			return nil, fmt.Errorf("%q is no extended resource with its amount; write it like nvidia.com/gpu=2 or hugepages-2Mi=1Gi", item)
		}
		resources[corev1.ResourceName(name)] = amount
	}
	return resources, nil
}

func checkResources(value string) error {
	_, err := ExtendedResources(value)
	return err
}

// State counts as an input by its hash, which is for the caller to add.
func (v *view) State() string { return v.require("the cluster's state", v.site.State) }
