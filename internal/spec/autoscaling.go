package spec

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/label"
)

// The labels of autoscaling and healing that other packages read.
const (
	AutoScaling       = "auto_scaling_enabled"
	HealingController = "auto_healing_controller"
)

const (
	minNodeCount       = "min_node_count"
	maxNodeCount       = "max_node_count"
	alternativeFlavors = "alternative_flavors"

	ownController = "bay"
)

var autoscalingLabels = label.Table{
	{
		Name: AutoScaling, Type: label.Bool, Effect: label.InPlace,
		Help: "Let the node controller [scale](autoscaling.md) each group of workers that has a `max_node_count`.",
	},
	{
		Name: minNodeCount, Type: label.Number, Check: label.Between(0, MaxNodes), Effect: label.InPlace,
		Help: "The fewest workers that it leaves in the group `worker`; by default none.",
	},
	{Name: maxNodeCount, Type: label.Number, Check: label.Between(1, MaxNodes), Effect: label.InPlace, Help: "The most that it gives that group."},
	{Name: alternativeFlavors, Type: label.List, Effect: label.InPlace, Help: "Flavors that it may choose for that group, beside `flavor`."},
	{
		Name: HealingController, Type: label.String, Default: ownController, Check: label.OneOf(ownController, label.None), Effect: label.InPlace,
		Help: "With `auto_healing_enabled`, `bay` has the node controller [heal workers between applies](repair.md#between-applies), and `none` leaves that to applies.",
	},
}

// Autoscaling has the bounds within which the node controller sets a group's count.
type Autoscaling struct {
	Min int `json:"min"`
	Max int `json:"max"`
	// Flavors are those that it may choose beside the group's own.
	Flavors []string `json:"flavors,omitempty"`
}

// Least is the fewest nodes that the group may have.
func (g Group) Least() int { return lo.FromPtrOr(g.Autoscaling, Autoscaling{Min: g.Count}).Min }

// Most is the most.
func (g Group) Most() int { return lo.FromPtrOr(g.Autoscaling, Autoscaling{Max: g.Count}).Max }

// Flavors returns all that its nodes may have, its own first.
func (g Group) Flavors() []string {
	return lo.Uniq(append([]string{g.Flavor}, lo.FromPtr(g.Autoscaling).Flavors...))
}

// Autoscaled returns the groups whose counts are the node controller's.
func (s Settings) Autoscaled() []Group {
	return lo.Filter(s.Groups, func(g Group, _ int) bool { return g.Autoscaling != nil })
}

// MostNodes is NodeCount with every group at its largest.
func (s Settings) MostNodes() int { return lo.SumBy(s.Groups, Group.Most) }

// Placed returns a node with that flavor and that zone, as far as its group leaves those to the node controller.
func (s Settings) Placed(node Node, flavor, zone string) Node {
	g, usual := s.Group(node.Group), s.Node(node.Group, node.Index)
	node.Image, node.Flavor, node.Zone = usual.Image, usual.Flavor, usual.Zone
	if g.Autoscaling != nil && slices.Contains(g.Flavors(), flavor) {
		node.Flavor = flavor
	}
	if g.Autoscaling != nil && (len(g.Zones) == 0 || slices.Contains(g.Zones, zone)) {
		node.Zone = zone
	}
	return node
}

// HealsByItself reports whether the node controller is to repair workers.
func (s Settings) HealsByItself() bool {
	return s.Labels.Bool(AutoHealing) && s.Labels[HealingController] == ownController && s.AgentImage() != ""
}

// bounds returns a group's as the user wrote them. Those of the default group are labels, as in Magnum.
func (c Cluster) bounds(group string, labels label.Values) NodeGroup {
	if group != DefaultGroup {
		return c.NodeGroups[group]
	}
	number := func(name string) *int { return lo.Ternary(labels[name] != "", new(labels.Number(name)), nil) }
	return NodeGroup{NodeCount: c.NodeCount, MinNodeCount: number(minNodeCount), MaxNodeCount: number(maxNodeCount), AlternativeFlavors: labels.List(alternativeFlavors)}
}

func (c Cluster) settleAutoscaling(s *Settings) {
	for i, g := range s.Groups {
		given := c.bounds(g.Name, s.Labels)
		if s.Engine == Kubernetes && s.Labels.Bool(AutoScaling) && given.MaxNodeCount != nil {
			bounds := Autoscaling{Min: lo.FromPtr(given.MinNodeCount), Max: *given.MaxNodeCount, Flavors: nameSet(given.AlternativeFlavors)}
			s.Groups[i].Autoscaling, s.Groups[i].Count = &bounds, min(max(lo.FromPtr(given.NodeCount), bounds.Min), bounds.Max)
		}
	}
}

func (s Settings) idleAutoscalingLabels(idle map[string]string) {
	if !s.Labels.Bool(AutoScaling) {
		idle[AutoScaling] = ""
	}
	if s.Group(DefaultGroup).Autoscaling == nil {
		for _, name := range []string{minNodeCount, maxNodeCount, alternativeFlavors} {
			idle[name] = "the group worker is scaled only with " + AutoScaling + " and " + maxNodeCount
		}
	}
	if !s.Labels.Bool(AutoHealing) {
		idle[HealingController] = "nothing is healed without " + AutoHealing
	}
	if len(s.Autoscaled()) == 0 {
		idle[addon.ScaleDownDelayLabel] = "no group is autoscaled"
	}
	if !s.HealsByItself() {
		idle[addon.HealingBudgetLabel] = "the node controller heals nothing"
	}
}

func (v *validator) autoscaling(c Cluster, s Settings) {
	for _, name := range append([]string{DefaultGroup}, slices.Sorted(maps.Keys(c.NodeGroups))...) {
		if at := (Path{"node_groups", name}); name == DefaultGroup {
			v.bounds(c.LabelPath(maxNodeCount), s.Group(name), c.bounds(name, s.Labels))
		} else if v.Known(at.At(minNodeCount), at.At(maxNodeCount), at.At("node_count")) {
			v.bounds(at, s.Group(name), c.NodeGroups[name])
		}
	}
	at := c.LabelPath(AutoScaling)
	switch {
	case !s.Labels.Bool(AutoScaling):
	case len(s.Autoscaled()) == 0 && v.Known(Path{"node_groups"}):
		v.Errorf(at, "Nothing to scale", "No group has a %s. Set the label of that name for the group worker, or the argument in another group.", maxNodeCount)
	case s.AgentImage() == "":
		v.Errorf(at, "No image for the node controller", noAgentImage, addon.AgentImageLabel)
	}
}

func (v *validator) bounds(at Path, g Group, given NodeGroup) {
	least, most := lo.FromPtr(given.MinNodeCount), lo.FromPtrOr(given.MaxNodeCount, MaxNodes)
	reserved, has := lo.FindKeyBy(g.NodeLabels, func(key, _ string) bool { return strings.Contains(key, "karpenter.sh/") })
	switch {
	case has && g.Autoscaling != nil:
		v.Errorf(at, "Reserved node label", "In the autoscaled group %s, %s is Karpenter's own. Choose another key.", g.Name, reserved)
	case least > most:
		v.Errorf(at, "Invalid bounds", "Group %s has a %s of %d and a %s of %d. Lower the one, or raise the other.", g.Name, minNodeCount, least, maxNodeCount, most)
	case g.Autoscaling == nil && len(given.AlternativeFlavors) > 0:
		v.Errorf(at, "Argument without a use", "Only the node controller chooses among %s. Set the label %s and the group's %s, or remove them.", alternativeFlavors, AutoScaling, maxNodeCount)
	case g.Autoscaling == nil && (g.Count < least || g.Count > most):
		v.Errorf(at, "Count out of bounds", "Group %s has %d nodes, and its bounds are %d and %d. Change its node_count, or set the label %s.", g.Name, g.Count, least, most, AutoScaling)
	}
}

// CheckController needs the cluster's own settings, as its defaults depend on when it was created.
func (c Cluster) CheckController(s Settings) (problems Problems) {
	if len(s.Autoscaled()) > 0 && !s.Production() {
		problems.Errorf(c.LabelPath(AutoScaling), "Autoscaling needs the production profile", "Only with that do nodes tell Karpenter their servers and zones. Set the label %s to %s.", Profile, production)
	}
	if s.Labels[HealingController] == ownController && !s.HealsByItself() {
		problems.Warnf(c.LabelPath(AutoHealing), "Only an apply heals nodes", noAgentImage+" Or set the label %s to none.", addon.AgentImageLabel, HealingController)
	}
	return problems
}
