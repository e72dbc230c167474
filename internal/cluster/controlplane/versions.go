package controlplane

import (
	"cmp"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
	"terraform.local/local/terraform-provider-bay/internal/versions"
)

// Kubernetes is the kind of a change to the cluster's version as a whole.
const Kubernetes reconcile.Kind = "Kubernetes"

// Route lists the releases that the masters are to run in turn, and ends with the one that is wanted. It begins
// with the one that they run already if workers must catch up with that first.
func Route(c *model.Cluster) []string {
	wanted, masters := c.Spec.Settings.Labels[spec.KubeTag], c.Present().Masters().Where(c.MayRunPods)
	oldest := c.Version()
	route := append(spec.Stops(oldest, wanted), wanted)
	for _, master := range masters {
		// An upgrade that was begun may have gone to a later patch.
		if _, begun := c.Versions(master); len(route) > 1 && versions.MinorOf(begun) == versions.MinorOf(route[0]) && spec.Older(route[0], begun) {
			route[0] = begun
		}
	}
	if versions.MinorOf(oldest) != versions.MinorOf(route[0]) && len(Lagging(c, route[0])) > 0 {
		return slices.Insert(route, 0, oldest)
	}
	return route
}

// Lagging returns the workers that are too old for masters of a release.
func Lagging(c *model.Cluster, release string) model.Nodes {
	return c.Present().Workers().Where(func(n spec.Node) bool {
		running, _ := c.Versions(n)
		return c.MayRunPods(n) && running != "" && spec.Older(running, release) && spec.CheckKubelet(running, release) != nil
	})
}

// CheckVersions holds an edit to Kubernetes' and etcd's rules on skew, against what the
// servers run. It says why no node may change, or nothing.
func CheckVersions(p *task.Plan, final model.Spec, route []string) (halted string) {
	s, baseline := final.Settings, p.State.Baseline()
	wanted, running := s.Labels[spec.KubeTag], false
	if wanted == "" {
		return "" // the nodes run whichever version their image has
	}
	var checks []error
	for _, node := range p.Present().Where(p.MayRunPods) {
		switch version, begun := p.Versions(node); {
		case version == "":
		case node.Master():
			running, checks = true, append(checks, spec.CheckUpgrade(version, route[0]), spec.CheckUpgrade(begun, route[0]))
		default:
			checks = append(checks, spec.CheckKubelet(version, route[0]))
		}
	}
	if !running {
		checks = append(checks, spec.CheckUpgrade(baseline.Settings.Labels[spec.KubeTag], wanted))
	}
	etcd := etcdOf(baseline)
	if now := p.Version(); versions.MinorOf(now) != versions.MinorOf(baseline.Settings.Labels[spec.KubeTag]) {
		etcd = etcdOf(p.State.Applied.At(now))
	}
	for i, release := range route {
		next := etcdOf(final.At(release))
		// A change that has begun must be finished, or it could go neither way.
		if etcdOf(final) != etcdOf(p.State.Applied) {
			checks = append(checks, versions.CheckEtcd(etcd, next))
		}
		if etcd = next; i > 0 {
			checks = append(checks, spec.CheckUpgrade(route[i-1], release))
		}
	}
	for _, group := range s.Groups {
		checks = append(checks, spec.CheckKubelet(s.LabelsOf(group.Name)[spec.KubeTag], wanted))
	}
	if err := cmp.Or(checks...); err != nil {
		halted = "The versions do not allow it: " + err.Error() + "."
		p.Can(Kubernetes.Update(wanted).As("run Kubernetes {name}"), halted)
	}
	return halted
}

func etcdOf(s model.Spec) string {
	return versions.Etcd(s.Settings.Labels[spec.KubeTag], s.Settings.Labels[spec.EtcdTag])
}
