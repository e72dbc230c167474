package cluster

import (
	"cmp"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/spec"
	"terraform.local/local/terraform-provider-bay/internal/versions"
)

// checkVersions holds an edit to Kubernetes' and etcd's rules on skew, against what the servers were booted with.
func (c *comparison) checkVersions() {
	s := c.want.Settings
	wanted, running := s.Labels[spec.KubeTag], false
	if wanted == "" {
		return // the nodes run whichever version their image has
	}
	check := func(err error) {
		if err != nil && c.whyHalted == "" {
			c.whyHalted = "The versions do not allow it: " + err.Error() + "."
			c.obstruct("run Kubernetes "+wanted, c.whyHalted)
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
	// A change that has begun must be finished, or it could go neither way.
	if etcd := etcdOf(c.want); etcd != etcdOf(c.record.Applied) {
		check(versions.CheckEtcd(etcdOf(c.record.baseline()), etcd))
	}
	for _, group := range s.Groups {
		check(spec.CheckKubelet(s.LabelsOf(group.Name)[spec.KubeTag], wanted))
	}
}

func etcdOf(d Desired) string {
	return versions.Etcd(d.Settings.Labels[spec.KubeTag], d.Settings.Labels[spec.EtcdTag])
}

// mastersBehind keeps a worker from joining masters whose upgrade is held up.
func (c *comparison) mastersBehind(worker spec.Node) string {
	version := c.want.Settings.LabelsOf(worker.Group)[spec.KubeTag]
	for _, master := range where(c.nodes, spec.Node.Master) {
		running := c.server(master).Metadata[versionKey]
		replaced := slices.ContainsFunc(c.newNodes, func(n spec.Node) bool { return n.Master() && n.Place() == master.Place() })
		if running != "" && !replaced && spec.Older(running, version) {
			return "The masters must be upgraded first."
		}
	}
	return ""
}

// Version is the Kubernetes of the oldest master that works, or else the one that is wanted.
func (r *Record) Version() string {
	v, oldest := r.view(), ""
	for _, master := range where(v.presentMasters(), v.mayRunPods) {
		if version := v.server(master).Metadata[versionKey]; version != "" && (oldest == "" || spec.Older(version, oldest)) {
			oldest = version
		}
	}
	return cmp.Or(oldest, r.Applied.Settings.Labels[spec.KubeTag])
}
