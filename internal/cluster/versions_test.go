package cluster

import (
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simnode"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// madeWithDefaults creates the cluster as a release with those defaults would have.
func (f *fixture) madeWithDefaults(defaults map[string]string) {
	want := f.want()
	all := lo.Assign(spec.DefaultsAt(spec.Labels.Defaults(), want.Settings.Labels[spec.KubeTag]), defaults)
	want.Settings = f.config.Settle(all)
	record, err := f.manager.Create(f.Context(), want)
	f.check(err)
	f.record, record.State.LabelDefaults = record, all
}

func TestPlansWarnOfVersionsOutsideSupport(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.manager.Clock = func() time.Time { return time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC) }
	for _, test := range []struct{ masters, group, want string }{
		{"", "", ""},
		{"v1.35.0", "", ""},
		{"v1.34.13", "v1.34.1", "Kubernetes 1.34 is past its end of life"},
		{"v1.36.8", "v1.33.4", "Kubernetes 1.33 is past its end of life"},
		{"v1.99.0", "", "Kubernetes 1.99 is newer than this provider"},
	} {
		f.config.Labels[spec.KubeTag] = test.masters
		f.config.NodeGroups = map[string]spec.NodeGroup{"old": {Labels: map[string]string{spec.KubeTag: test.group}}}
		_, problems := f.resolve()
		var summaries []string
		for _, problem := range problems {
			summaries = append(summaries, problem.Summary)
		}
		f.equal("the warnings of "+test.masters, strings.Join(summaries, "; "), test.want)
		f.equal("whether it is refused", problems.HasError(), false)
	}
}

func TestDefaultsFollowTheMinorVersionAndThenStay(t *testing.T) {
	f := newFixture(t, simcloud.Config{PageSize: 100})
	f.config.NodeCount, f.config.Labels = new(0), map[string]string{spec.KubeTag: "v1.35.1", addon.CloudProviderLabel: "true"}
	f.madeWithDefaults(map[string]string{"cloud_provider_tag": "v1.34.1"})
	f.applies()

	for _, step := range []struct{ release, controller, etcd string }{{"v1.35.12", "v1.34.1", ""}, {"v1.36.8", "v1.36.0", "3.6.16-0"}, {"v1.37.3", "v1.37.1", ""}} {
		f.config.Labels[spec.KubeTag] = step.release
		f.apply()
		f.equal("the controller at "+step.release, strings.Contains(f.applied(), "controller-manager:"+step.controller), true)
		master := f.Payload(f.record.Summary().Nodes[0].ServerID)
		f.equal("etcd at "+step.release, strings.Contains(master.Files["cluster.yaml"], "etcd\n    imageTag: \""+step.etcd+`"`), true)
		f.equal("the kept default", f.record.State.LabelDefaults["cloud_provider_tag"], step.controller)
	}
}

func TestAnUpgradeThatIsUndoneGetsItsDefaultsBack(t *testing.T) {
	f := newFixture(t, simcloud.Config{PageSize: 100})
	f.config.Labels = map[string]string{spec.KubeTag: "v1.35.1", addon.CloudProviderLabel: "true"}
	f.madeWithDefaults(map[string]string{"cloud_provider_tag": "v1.34.1"})
	before := f.saved().State.LabelDefaults
	f.SetOutcome(failing("prod-master-10", simnode.Outcome{Step: "images", Cause: "cannot pull"}))
	f.config.Labels[spec.KubeTag] = "v1.36.8"
	simtest.WantError(t, f.tryApply(), "cannot pull")

	f.config.Labels[spec.KubeTag] = "v1.35.1"
	f.applies(`remove master prod-master-10: its boot failed at step "images" (cannot pull)`)
	f.equal("the defaults", f.record.State.LabelDefaults, before)
}

func TestEtcdUpgradesOnlyFromAReleaseThatItSupports(t *testing.T) {
	f := newFixture(t, simcloud.Config{PageSize: 100})
	f.config.NodeCount, f.config.Labels[spec.KubeTag] = new(0), "v1.36.0"
	f.madeWithDefaults(map[string]string{spec.EtcdTag: ""})
	f.applies()
	f.config.Labels[spec.KubeTag] = "v1.37.3"
	f.refused("only from 3.6.11 or later", "run 3.6.8-0", `etcd_tag = "3.6.16-0"`)

	f.config.Labels = map[string]string{spec.KubeTag: "v1.36.0", spec.EtcdTag: "3.6.16-0"}
	f.apply()
	f.config.Labels = map[string]string{spec.KubeTag: "v1.37.3"}
	f.apply()
	f.config.Labels[spec.EtcdTag] = "3.6.16-0"
	f.refused("cannot go back")
}

func TestAWithdrawnDefaultGivesWayButNotAUsersChoice(t *testing.T) {
	f := newFixture(t, simcloud.Config{PageSize: 100})
	f.config.NodeCount, f.config.Labels = new(0), map[string]string{addon.NetworkPolicyLabel: "kube-network-policies", "kube_network_policies_tag": "v1.1.0"}
	f.madeWithDefaults(map[string]string{"kube_network_policies_tag": "v1.1.0"})
	f.applies()
	delete(f.config.Labels, "kube_network_policies_tag")
	f.applies("update the network policy controller")
	f.equal("the image", strings.Contains(f.applied(), "kube-network-policies:v1.1.1"), true)
}

func TestAnApplyWarnsOfAnOldContainerd(t *testing.T) {
	f := running(t, 1, 0)
	for runtime, want := range map[string][]string{"containerd://2.2.0": nil, "containerd://1.7.24~ds1": {"Nodes have an unsupported containerd"}} {
		f.SetRuntime(runtime)
		f.warnings = nil
		f.apply()
		f.equal("the warnings of "+runtime, f.warnings, want)
	}
}
