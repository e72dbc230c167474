package cluster

import (
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	bringInReach = "Bring it in reach. If that takes api_proxy_url, or keys after an import, apply those first."

	whyNoDrain = "That needs a drain, and the Kubernetes API does not answer here. " + bringInReach + " Or set rollout = { skip_drain = true } to do without."
	whyNoEtcd  = "etcd's members are changed through the Kubernetes API, which does not answer here. " + bringInReach +
		" If half of the masters or more are down, etcd has no quorum: bring their servers back, or restore a snapshot as the guide \"Backup and recovery\" says."
	whyNoAPI  = "The Kubernetes API does not answer here. " + bringInReach
	whyNoKeys = "It has no keys for the cluster's authorities. Give them in keys_wo."
)

// obstacle is a change that cannot be made. Where an edit asks for it, that is
// refused. Otherwise it is only a warning, because a destroy begins with a plan.
type obstacle struct{ what, why string }

func (c *comparison) obstruct(what, why string) {
	c.obstacles = append(c.obstacles, obstacle{what, why})
}

// can reports whether a change may be planned, and otherwise notes the first reason why not.
func (c *comparison) can(what string, reasons ...string) bool {
	i := slices.IndexFunc(reasons, func(why string) bool { return why != "" })
	if i >= 0 {
		c.obstruct(what, reasons[i])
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

// withoutRepair makes sure that nothing is mended. An edit cannot be made around
// damage that it may depend on, so it is refused.
func (p *Plan) withoutRepair(unedited Plan) {
	standing, all := unedited.Changes(), p.Changes()
	repairs := slices.DeleteFunc(slices.Clone(all), func(words string) bool { return !slices.Contains(standing, words) || isUpkeep(words) })
	switch {
	case len(repairs) == 0:
	case slices.ContainsFunc(all, func(words string) bool { return !slices.Contains(standing, words) }):
		p.Refusals = append(p.Refusals, "With repair = false, the provider makes no edit while it would also have to:"+bullets(repairs)+"\n\nSet repair = true, or mend that yourself.")
	default:
		p.changes, p.newNodes, p.movements, p.Forecast = nil, nil, nil, Forecast{}
		p.Faults = append(p.Faults, "With repair = true, the provider would:"+bullets(all))
	}
}

// leaveOutLost drops the nodes that need a server and cannot be given one, so that nothing is built for them.
func (c *comparison) leaveOutLost() {
	c.nodes = where(c.nodes, func(node spec.Node) bool {
		broken := c.broken(node)
		if broken == "" || (c.restoring && c.halt == "") {
			return true
		}
		reasons := []string{c.halt}
		if node.Master() && !c.hasOtherMaster(node) {
			reasons = append(reasons, whyLastMember)
		} else if node.Master() {
			reasons = append(reasons, c.needsAPI(whyNoEtcd))
		}
		return c.can(c.replacement(node, broken), reasons...)
	})
}

func (c *comparison) needsRoom(extra int) string {
	if c.want.Settings.SpareNodes(c.want.subnetCIDR()) >= extra {
		return ""
	}
	return "The subnet or the pod range has no room for " + count(extra, "more node") + " meanwhile. Lower a count, or for workers set rollout = { max_surge = 0 }."
}

// checkVersions holds an edit to Kubernetes' rules on skew, against what the servers were booted with.
func (c *comparison) checkVersions() {
	s := c.want.Settings
	wanted, running := s.Labels[spec.KubeTag], false
	check := func(err error) {
		if err != nil && c.halt == "" {
			c.halt = "The versions do not allow it: " + err.Error() + "."
			c.obstruct("run Kubernetes "+wanted, c.halt)
		}
	}
	for _, node := range where(c.present(), c.mayRunPods) {
		switch version := c.server(node).Metadata[versionKey]; {
		case version == "":
		case node.Master():
			running = true
			check(spec.CheckUpgrade(version, wanted))
		default:
			check(spec.CheckKubelet(version, wanted))
		}
	}
	if !running {
		check(spec.CheckUpgrade(c.record.baseline().Settings.Labels[spec.KubeTag], wanted))
	}
	for _, group := range s.Groups {
		check(spec.CheckKubelet(s.LabelsOf(group.Name)[spec.KubeTag], wanted))
	}
}
