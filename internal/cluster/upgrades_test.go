package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simnode"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const v133, v135, v136, v137 = "v1.33.13", "v1.35.12", "v1.36.8", "v1.37.3"

func runningAt(t *testing.T, release, strategy string, masters, workers int) *fixture {
	f := newFixture(t, simcloud.Config{PageSize: 100, Swift: true})
	f.config.MasterCount, f.config.NodeCount, f.config.FloatingIPEnabled = &masters, &workers, new(false)
	f.config.Labels[spec.KubeTag], f.config.Rollout.Strategy = release, strategy
	f.apply()
	f.Events()
	return f
}

// booted has the name and version of each server that was asked for, from the nth call on.
func (f *fixture) booted(from int) (servers []string) {
	for _, call := range f.Calls()[from:] {
		if on("POST", "/servers")(call) {
			value := func(key string) string {
				_, rest, _ := strings.Cut(call.Body, `"`+key+`":"`)
				text, _, _ := strings.Cut(rest, `"`)
				return text
			}
			servers = append(servers, value("name")+" "+value(model.VersionKey))
		}
	}
	return servers
}

func (f *fixture) snapshots() []string {
	return simtest.Must(filepath.Glob(filepath.Join(f.manager.CacheFolder, "snapshots", "*", "*")))(f.T)
}

func TestOneEditUpgradesThroughEachMinorAndWorkersSkip(t *testing.T) {
	f := runningAt(t, v135, "", 1, 1)
	f.config.Labels[spec.KubeTag], f.config.Repair = v137, new(false)
	from := len(f.Calls())
	f.applies(
		"save a snapshot of etcd at v1.35.12, in the user's cache folder",
		"replace master prod-master-0: etcd_tag unset to 3.6.16-0, kube_tag v1.35.12 to v1.36.8; prod-master-10 takes its place",
		"then go on to Kubernetes v1.37.3",
		"replace master prod-master-10: kube_tag v1.36.8 to v1.37.3; prod-master-0 takes its place",
		"add surge worker prod-worker-t0", "replace worker prod-worker-0: kube_tag v1.35.12 to v1.37.3", "remove surge worker prod-worker-t0",
	)
	f.equal("the new servers", f.booted(from), []string{"prod-master-10 " + v136, "prod-master-0 " + v137, "prod-worker-t0 " + v137, "prod-worker-0 " + v137})
	f.equal("whether a master may outgrow its image", f.Payload(f.server("prod-master-0").ID).Variable("CREATED"), "true")
	f.equal("snapshots", len(f.snapshots()), 1)
	f.check(f.manager.Delete(t.Context(), f.record))
	f.equal("snapshots after a destroy", f.snapshots(), nil)
}

func TestWorkersCatchUpWhereTheSkewDemandsIt(t *testing.T) {
	f := runningAt(t, v133, spec.InPlace, 1, 1)
	f.config.Labels[spec.KubeTag] = v137
	f.apply()
	f.equal("the upgrades", f.events("install"), []string{
		"install prod-master-0 v1.34.13", "install prod-master-0 " + v135, "install prod-master-0 " + v136,
		"install prod-worker-0 " + v136, "install prod-master-0 " + v137, "install prod-worker-0 " + v137,
	})
}

func TestAnUpgradeInPlaceKeepsEveryServerAndDrainsForAMinor(t *testing.T) {
	f := runningAt(t, "v1.36.1", spec.InPlace, 1, 2)
	f.AddPod("prod-worker-0", "web")
	before := f.serverIDs()
	f.config.Labels[spec.KubeTag] = v136
	f.applies(
		"save a snapshot of etcd at v1.36.1, in the user's cache folder",
		"upgrade master prod-master-0 in place: kube_tag v1.36.1 to v1.36.8",
		"upgrade worker prod-worker-0 in place: kube_tag v1.36.1 to v1.36.8", "upgrade worker prod-worker-1 in place: kube_tag v1.36.1 to v1.36.8",
	)
	f.equal("drains for a patch", f.events("cordon", "evict"), nil)
	first := f.snapshots()

	f.config.Labels[spec.KubeTag] = v137
	f.apply()
	f.equal("the events", f.events("cordon", "evict", "install", "uncordon"), []string{
		"cordon prod-master-0", "install prod-master-0 " + v137, "uncordon prod-master-0",
		"cordon prod-worker-0", "evict web from prod-worker-0", "install prod-worker-0 " + v137, "uncordon prod-worker-0",
		"cordon prod-worker-1", "evict web from prod-worker-1", "install prod-worker-1 " + v137, "uncordon prod-worker-1",
	})
	f.equal("the servers", f.serverIDs(), before)
	f.equal("the version", f.record.Version(), v137)
	f.equal("snapshots", []int{len(first), len(f.snapshots())}, []int{1, 1})
}

func TestAnyOtherEditBesideAnUpgradeInPlaceReplaces(t *testing.T) {
	f := runningAt(t, v136, spec.InPlace, 1, 1)
	f.config.Labels[spec.KubeTag], f.config.Flavor = v137, "m1.medium"
	f.apply()
	f.equal("the events", f.events("install", "join"), []string{"install prod-master-0 " + v137, "join prod-worker-t0", "join prod-worker-0"})
}

func TestAnUpgradeInPlaceCanBeUndoneOnlyUntilItInstalls(t *testing.T) {
	f := runningAt(t, v136, spec.InPlace, 3, 1)
	f.SetOutcome(failing("prod-master-0", simnode.Outcome{Step: "download", Cause: "no such release"}))
	f.config.Labels[spec.KubeTag] = "v1.37.99"
	simtest.WantError(t, f.tryApply(), "prod-master-0", "no such release")
	f.config.Labels[spec.KubeTag] = v136
	f.applies()

	f.SetOutcome(failing("prod-master-0", simnode.Outcome{Step: "install", Cause: "etcd did not come back"}))
	f.config.Labels[spec.KubeTag] = v137
	simtest.WantError(t, f.tryApply(), "stops at prod-master-0", "etcd did not come back")
	f.equal("upgrades", f.events("install"), nil)
	f.config.Labels[spec.KubeTag] = v136
	f.refused("cannot be downgraded")

	f.SetOutcome(nil)
	f.config.Labels[spec.KubeTag] = v137
	f.apply()
	f.equal("new nodes", f.events("join"), nil)
}

func TestANodeThatCannotDownloadIsNotTouched(t *testing.T) {
	f := runningAt(t, v136, spec.InPlace, 3, 1)
	f.SetOutcome(failing("prod-master-1", simnode.Outcome{Step: "download", Cause: "no space left"}))
	f.config.Labels[spec.KubeTag] = v137
	simtest.WantError(t, f.tryApply(), "prod-master-1", "no space left")
	f.equal("the events", f.events("cordon", "install"), []string{"cordon prod-master-0", "install prod-master-0 " + v137})
}

func TestAnUpgradeInPlaceStopsAtAnUnhealthyNode(t *testing.T) {
	f := runningAt(t, v136, spec.InPlace, 1, 2)
	f.Sicken("prod-worker-1", time.Now())
	f.config.Labels[spec.KubeTag] = v137
	simtest.WantError(t, f.tryApply(), "prod-worker-1 is not Ready")
	f.equal("upgrades", f.events("install"), []string{"install prod-master-0 " + v137})
}

func TestAKilledUpgradeGoesOn(t *testing.T) {
	for _, strategy := range []string{"rolling", spec.InPlace} {
		t.Run(strategy, func(t *testing.T) {
			f := runningAt(t, v135, strategy, 3, 1)
			before, kills := f.serverIDs(), 0
			_, data := f.Etcd("prod-master-0")
			f.config.Labels[spec.KubeTag] = v137
			for f.interrupt(2+kills%7, true) {
				if kills++; kills > 200 {
					t.Fatal("it gets no further")
				}
			}
			f.apply()
			members, now := f.Etcd("prod-master-0")
			f.equal("etcd", []any{len(members), now, f.record.Version()}, []any{3, data, v137})
			f.equal("whether it was killed often", kills > 5, true)
			if strategy == spec.InPlace {
				f.equal("the servers", f.serverIDs(), before)
			}
		})
	}
}

func TestAnUpgradeBeginsWithABackupOrNotAtAll(t *testing.T) {
	f := runningAt(t, v136, "", 1, 0)
	file := filepath.Join(t.TempDir(), "file")
	f.check(os.WriteFile(file, nil, 0o600))
	f.manager.CacheFolder, f.config.Labels[spec.KubeTag] = file, v137
	simtest.WantError(t, f.tryApply(), "the upgrade has not begun", "XDG_CACHE_HOME")
	f.equal("new nodes", f.events("join"), nil)

	f.config.Labels[spec.KubeTag], f.config.Labels[addon.BackupStorageLabel] = v136, addon.Swift
	f.apply()
	f.config.Labels[spec.KubeTag] = v137
	f.equal("the first change", f.plan().Changes()[0].String(), "save a backup of etcd at v1.36.8")
	f.apply()
	f.equal("whether a Job was started", strings.Contains(f.applied(), "bay-backup-upgrade-"), true)
}

func TestAPlanNamesTheAPIsThatAnUpgradeRemoves(t *testing.T) {
	f := runningAt(t, v135, "", 3, 0)
	f.SetMetrics(`# TYPE apiserver_requested_deprecated_apis gauge
apiserver_requested_deprecated_apis{group="",removed_release="",resource="endpoints",subresource="",version="v1"} 1
apiserver_requested_deprecated_apis{group="networking.k8s.io",removed_release="1.37",resource="ipaddresses",subresource="",version="v1beta1"} 1
apiserver_request_total{code="200"} 7
`)
	for release, want := range map[string][]string{v136: nil, v137: {"ipaddresses of networking.k8s.io/v1beta1, removed in 1.37"}} {
		f.config.Labels[spec.KubeTag] = release
		f.equal("the APIs at "+release, simtest.Must(f.manager.RemovedAPIs(t.Context(), f.record, f.want()))(t), want)
	}
}

func TestAMasterThatRenewsItsCertificatesIsKept(t *testing.T) {
	f := running(t, 1, 0)
	later := time.Now().Add(43700 * time.Hour)
	f.manager.Clock = func() time.Time { return later }
	replaces := func() bool { return strings.Contains(strings.Join(f.plan().Changes().Lines(), ""), "replace master") }
	f.equal("whether one that has not is replaced", replaces(), true)
	f.EditNode("prod-master-0", func(n *corev1.Node) {
		n.Annotations[engine.Prefix+"certificates-expire"] = later.Add(30000 * time.Hour).Format(time.RFC3339)
	})
	f.equal("whether one that has is", replaces(), false)
}

func TestInPlaceUpgradeFillsAnEmptyMastersPlaceFirst(t *testing.T) {
	f := runningAt(t, v135, spec.InPlace, 3, 0)
	kept := f.server("prod-master-1").ID
	f.deleteServer("prod-master-0")
	f.config.Labels[spec.KubeTag] = v136
	f.apply()
	f.equal("the version, and a server", []string{f.record.Version(), f.server("prod-master-1").ID}, []string{v136, kept})
}

func TestUpgradeIsRefusedWhileWorkersThatLeaveAreTooOldForIt(t *testing.T) {
	f := runningAt(t, v133, spec.InPlace, 1, 1)
	f.config.NodeGroups = map[string]spec.NodeGroup{"old": {Labels: map[string]string{spec.KubeTag: v133}}}
	f.apply()
	f.config.Labels[spec.KubeTag] = v136
	f.apply()
	f.config.Labels[spec.KubeTag], f.config.NodeGroups = v137, nil
	f.refused("too new for prod-old-0", "an apply of their own")
}
