package cluster

import (
	"cmp"
	"context"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/converge"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func (v view) whyNoTwin() string {
	return "Without a load balancer the API is at this master's own address, so no other can take over. " +
		"Its data can only be saved while its certificates are valid. " + v.want.traits().Recovery
}

func (v view) whyLastMember() string {
	return "No other master works, and this one may hold the only copy of " + v.storeName() + "'s data. Bring its server back, or delete it. " + v.want.traits().Recovery
}

// masterPlan has the masters' changes, which run one at a time.
type masterPlan struct {
	*comparison
	// ailing has the servers, by ID, that are on their way out and need not be healthy.
	ailing map[string]bool
	joins  []func()
}

// masterChanges takes out before it adds, because etcd admits nobody while a member is down.
func (c *comparison) masterChanges() {
	if c.restoring {
		c.restoreMasters()
		return
	}
	p := &masterPlan{comparison: c, ailing: map[string]bool{}}
	going := slices.Concat(c.superseded, where(c.leaving, spec.Node.Master))
	down := func(n spec.Node) bool {
		return c.broken(n) != "" || c.notReady(n) || c.server(n).Status == cloud.ServerStopped
	}
	for _, master := range where(going, down) {
		p.ailing[c.server(master).ID] = true
		p.remove(master)
	}
	staying := where(c.nodes, spec.Node.Master)
	for i, master := range staying {
		p.keepUp(master, i == len(staying)-1)
	}
	for _, master := range where(c.vanished(), spec.Node.Master) {
		if line := converge.Say(forgetting(master) + ", and take it out of " + c.storeName()); c.can(line[0], c.whyHalted) {
			c.then(line, func(ctx context.Context, r *run) error { return r.forgetMaster(ctx, master, p.ailing) })
		}
	}
	for _, master := range where(going, func(n spec.Node) bool { return !down(n) }) {
		p.remove(master)
	}
	for _, join := range p.joins {
		join()
	}
}

func (p *masterPlan) remove(master spec.Node) {
	line := p.removal(master)
	if twin := p.want.Settings.Twin(master); slices.Contains(p.superseded, master) {
		line = converge.Disruption("replace master "+master.Name, twin.Name+" is there to take its place")
		if server := p.server(master); server.ID == "" || server.Deleting() {
			line = converge.Change{What: "clear away what is left of " + master.Name}
		} else if broken := p.broken(master); broken != "" {
			line = converge.Disruption("remove master "+master.Name, broken)
		}
	}
	if p.can(line, p.whyHalted, p.needsStore(), p.needsPeers()) {
		p.giveServersAndPorts(master)
		p.departing = append(p.departing, master)
		p.give(p.membership(master))
		p.then(converge.Changes{line}, func(ctx context.Context, r *run) error { return r.removeMaster(ctx, master, p.ailing) })
	}
}

// needsPeers names a master that is down and is to be left so. An apply would wait for it in vain.
func (p *masterPlan) needsPeers() string {
	for _, master := range where(p.nodes, spec.Node.Master) {
		if p.notReady(master) && p.mayRunPods(master) && p.server(master).Status != cloud.ServerStopped && p.hasOtherMaster(master) && p.whyNew(master) == "" {
			return "The masters change only while all the others are healthy, and " + master.Name + " is not Ready. Mend that master, or name it in rebuild."
		}
	}
	return ""
}

func (p *masterPlan) whyNew(master spec.Node) string {
	return cmp.Or(p.broken(master), p.sick[master.Name], p.halfRemoved(master), p.outdated(master))
}

// keepUp plans whatever a master that stays needs.
func (p *masterPlan) keepUp(master spec.Node, last bool) {
	reason := p.whyNew(master)
	if reason == "" && last && len(p.joins) == 0 && p.publishedOther() {
		reason = "only a new master can take back what an unfinished change wrote into the cluster"
	}
	down := p.broken(master) != "" || p.halfRemoved(master) != "" || (p.notReady(master) && p.hasOtherMaster(master))
	switch line := p.replacement(master, reason); {
	case reason == "":
	case !down:
		line.Upkeep = reason == p.expiring(master)
		p.roll(master, line)
	case p.can(line, p.whyHalted, p.needsStore(), p.needsPeers()):
		p.giveServers(master)
		p.give(p.membership(master))
		lines := converge.Changes{line}
		// It has nothing to hand over, so it comes back under its own name.
		if server := p.server(master); server.ID != "" {
			p.ailing[server.ID] = true
			p.then(lines, func(ctx context.Context, r *run) error { return r.retireMaster(ctx, master, p.ailing) })
			lines = nil
		}
		p.join(lines, master, spec.Node{}, func(ctx context.Context, r *run) error { return r.addMaster(ctx, master) })
	}
}

func (p *masterPlan) roll(master spec.Node, line converge.Change) {
	twin, noTwin := p.want.Settings.Twin(master), ""
	if !p.want.Settings.LoadBalancer {
		noTwin = p.whyNoTwin()
	}
	if p.can(line, p.whyHalted, noTwin, p.needsStore(), p.needsPeers(), p.needsRoom(1)) {
		line.Why += "; " + twin.Name + " takes its place"
		p.join(converge.Changes{line}, twin, master, func(ctx context.Context, r *run) error {
			if err := r.addMaster(ctx, twin); err != nil {
				return err
			}
			return r.removeMaster(ctx, master, nil)
		})
	}
}

// join plans a new master for after all removals. If it takes the place of another, that one then goes.
func (p *masterPlan) join(lines converge.Changes, master, replaced spec.Node, do func(context.Context, *run) error) {
	p.joins = append(p.joins, func() {
		p.takeServers(master)
		p.successors = append(p.successors, [2]spec.Node{replaced, master})
		p.take(cloud.Amounts{cloud.MemberQuota: len(p.want.Settings.Balancers())})
		if replaced.Name != "" {
			p.take(cloud.Amounts{cloud.PortQuota: p.portless(master)})
			p.giveServersAndPorts(replaced)
			p.give(p.membership(replaced))
		}
		p.then(lines, do)
	})
}

// membership is what a master has in the load balancers when the first step begins.
func (p *masterPlan) membership(master spec.Node) cloud.Amounts {
	amounts := cloud.Amounts{}
	for _, role := range p.want.Settings.Balancers() {
		if slices.Contains(p.balanced(p.seen.Balancers.Get(role)), master) {
			amounts[cloud.MemberQuota]++
		}
	}
	return amounts
}

// halfRemoved says why a master that is to stay after all cannot be counted on.
func (v view) halfRemoved(node spec.Node) string {
	if node.Master() && v.cordoned(node) && v.hasOtherMaster(node) {
		return "an interrupted removal may have taken it out of " + v.storeName()
	}
	return ""
}

func (v view) hasOtherMaster(master spec.Node) bool {
	return slices.ContainsFunc(v.presentMasters(), func(n spec.Node) bool { return n != master && v.broken(n) == "" })
}

// publishedOther reports whether kubeadm's configuration in the cluster is for other settings.
// With a master still booting, that may be about to change.
func (c *comparison) publishedOther() bool {
	state := c.seen.Cluster
	return state != nil && state.Published != "" && state.Published != c.published() && !slices.ContainsFunc(c.presentMasters(), c.booting)
}
