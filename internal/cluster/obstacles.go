package cluster

import (
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/converge"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	bringInReach = "Bring it in reach. If that takes api_proxy_url, or keys after an import, apply those first."

	whyNoDrain = "That needs a drain, and the cluster's API does not answer here. " + bringInReach + " Or set rollout = { skip_drain = true } to do without."
	whyNoAPI   = "The cluster's API does not answer here. " + bringInReach
	whyNoKeys  = "It has no keys for the cluster's authorities. Give them in keys_wo."
)

// obstacle is a change that cannot be made. Where an edit asks for it, that is
// refused. Otherwise it is only a warning, because a destroy begins with a plan.
type obstacle struct{ what, why string }

func (c *comparison) obstruct(what, why string) {
	c.obstacles = append(c.obstacles, obstacle{what, why})
}

// can reports whether a change may be planned, and otherwise notes the first reason why not.
func (c *comparison) can(change converge.Change, reasons ...string) bool {
	i := slices.IndexFunc(reasons, func(why string) bool { return why != "" })
	if i >= 0 {
		c.obstruct(change.String(), reasons[i])
	}
	return i < 0
}

// needsAPI returns why, unless the API is in reach.
func (c *comparison) needsAPI(why string) string {
	if c.reachesAPI {
		return ""
	}
	return why
}

func (c *comparison) needsStore() string {
	return c.needsAPI(c.storeName() + "'s members are changed through the cluster's API, which does not answer here. " + bringInReach +
		" If half of the masters or more are down, they have no quorum: bring their servers back. " + c.want.traits().Recovery)
}

func (c *comparison) needsDrain(node spec.Node) string {
	if c.want.Settings.Rollout.SkipDrain || !c.mayRunPods(node) {
		return ""
	}
	return c.needsAPI(whyNoDrain)
}

// explain gives each reason a paragraph.
func explain(obstacles []obstacle) []string {
	var reasons, paragraphs []string
	changes := map[string][]string{}
	for _, o := range obstacles {
		if changes[o.why] == nil {
			reasons = append(reasons, o.why)
		}
		changes[o.why] = append(changes[o.why], o.what)
	}
	for _, why := range reasons {
		paragraphs = append(paragraphs, "The provider cannot:"+bullets(changes[why])+"\n\n"+why)
	}
	return paragraphs
}

// judge sorts a plan's obstacles, given the plan that there would be without an edit.
func (p *Plan) judge(unedited Plan) {
	var standing, edited []obstacle
	for _, o := range p.obstacles {
		if slices.Contains(unedited.obstacles, o) {
			standing = append(standing, o)
		} else {
			edited = append(edited, o)
		}
	}
	p.Faults, p.Refusals = append(p.Faults, explain(standing)...), append(p.Refusals, explain(edited)...)
}

func (c *comparison) needsRoom(extra int) string {
	if c.want.Settings.SpareNodes(c.want.subnetCIDR()) >= extra {
		return ""
	}
	return "The subnet or the pod range has no room for " + count(extra, "more node") + " meanwhile. Lower a count, or for workers set rollout = { max_surge = 0 }."
}
