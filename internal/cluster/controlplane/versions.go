package controlplane

import (
	"cmp"

	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
	"terraform.local/local/terraform-provider-bay/internal/versions"
)

const kubernetes reconcile.Kind = "Kubernetes"

// CheckVersions holds an edit to Kubernetes' and etcd's rules on skew, against what the
// servers were booted with. It says why no node may change, or nothing.
func CheckVersions(p *task.Plan) (halted string) {
	s, baseline := p.Spec.Settings, p.State.Baseline()
	wanted, running := s.Labels[spec.KubeTag], false
	if wanted == "" {
		return "" // the nodes run whichever version their image has
	}
	var checks []error
	for _, node := range p.Present().Where(p.MayRunPods) {
		switch version := p.Server(node).Metadata[model.VersionKey]; {
		case version == "":
		case node.Master():
			running, checks = true, append(checks, spec.CheckUpgrade(version, wanted))
		default:
			checks = append(checks, spec.CheckKubelet(version, wanted))
		}
	}
	if !running {
		checks = append(checks, spec.CheckUpgrade(baseline.Settings.Labels[spec.KubeTag], wanted))
	}
	// A change that has begun must be finished, or it could go neither way.
	if etcd := etcdOf(p.Spec); etcd != etcdOf(p.State.Applied) {
		checks = append(checks, versions.CheckEtcd(etcdOf(baseline), etcd))
	}
	for _, group := range s.Groups {
		checks = append(checks, spec.CheckKubelet(s.LabelsOf(group.Name)[spec.KubeTag], wanted))
	}
	if err := cmp.Or(checks...); err != nil {
		halted = "The versions do not allow it: " + err.Error() + "."
		p.Can(kubernetes.Update(wanted).As("run Kubernetes {name}"), halted)
	}
	return halted
}

func etcdOf(s model.Spec) string {
	return versions.Etcd(s.Settings.Labels[spec.KubeTag], s.Settings.Labels[spec.EtcdTag])
}
