package cluster

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
	"terraform.local/local/terraform-provider-bay/internal/versions"
)

const cronJob = "/apis/batch/v1/namespaces/kube-system/cronjobs/bay-backup"

func withBackups(t *testing.T) *fixture {
	f := newFixture(t, simcloud.Config{PageSize: 100, Swift: true})
	f.config.NodeCount, f.config.Labels[addon.BackupStorageLabel] = new(0), addon.Swift
	f.apply()
	return f
}

func TestAPlanShowsABackupThatFailedOrNeverRan(t *testing.T) {
	f := withBackups(t)
	f.equal("warnings", f.plan().Warnings, nil)
	f.EditObjects("prod-master-0", func(objects map[string]map[string]any) {
		objects[cronJob]["status"] = map[string]any{"lastSuccessfulTime": time.Now().Add(-8 * time.Hour).Format(time.RFC3339)}
	})
	f.warned("No backup of etcd has been saved for", "suspended")
	f.EditObjects("prod-master-0", func(objects map[string]map[string]any) {
		objects["/apis/batch/v1/namespaces/kube-system/jobs/bay-backup-first-0"]["status"] = map[string]any{
			"conditions": []any{map[string]any{"type": "Failed", "status": "True", "message": "past its deadline"}},
		}
	})
	f.warned("The last backup of etcd has failed", "past its deadline", "The last good one is from")
	f.EditObjects("prod-master-0", func(objects map[string]map[string]any) { delete(objects, cronJob) })
	f.applies("repair the backups, which is incomplete")
}

func TestTheLatestBackupIsRestoredEachTimeThatTheMastersAreLost(t *testing.T) {
	f := withBackups(t)
	f.deleteServer("prod-master-0")
	f.warned(`restore = { backup = "latest" }`)
	f.config.Restore.Backup = spec.LatestBackup
	for range 2 {
		f.apply()
		_, data := f.Etcd("prod-master-0")
		f.equal("etcd's data", data, spec.LatestBackup)
		settings := f.Payload(f.server("prod-master-0").ID).Secret("fetcher/settings")
		simtest.WantError(t, errors.New(settings), "PASSWORDS='"+f.record.Keys().BackupPasswords()[0]+"'", "FOLDER='bay-backups/prod-"+f.record.State.Owner.ID+"'")
		f.equal("credentials", f.credentials(), []string{f.record.State.Installed.Credential.ID})
		f.equal("whether the master's is still valid", strings.Contains(settings, f.credentials()[0]), false)
		f.deleteServer("prod-master-0")
	}
}

var dataKeyName = regexp.MustCompile(`"name":"(bay[-\d]*)"`)

// dataKeys returns, for each master, the names of its keys for Secrets in their order.
func (f *fixture) dataKeys() (masters []string) {
	for _, master := range f.record.Present().Masters() {
		var names []string
		for _, match := range dataKeyName.FindAllStringSubmatch(f.Payload(f.record.Server(master).ID).Secret("pki/encryption.yaml"), -1) {
			names = append(names, match[1])
		}
		masters = append(masters, strings.Join(names, " "))
	}
	return masters
}

func TestTheKeyForSecretsIsRotatedInTwoStages(t *testing.T) {
	f := withBackups(t)
	first, unrotated := f.record.Keys().BackupPasswords(), f.saved()
	f.config.SecretsRotation = spec.Rotation{Name: "2027", Stage: spec.StageUse}
	f.refused("prod-master-0 lacks that key", `stage = "add"`)

	f.config.SecretsRotation.Stage = spec.StageAdd
	f.check(f.tryApply())
	f.equal("keys", f.dataKeys(), []string{"bay bay-1"})
	added, servers := f.record.Keys().BackupPasswords(), f.serverIDs()
	f.record = unrotated // as if that apply had been killed at its end
	f.check(f.tryApply())
	f.equal("keys and servers of the second try", []any{f.record.Keys().BackupPasswords(), f.serverIDs()}, []any{added, servers})

	f.Events()
	f.config.SecretsRotation.Stage = spec.StageUse
	f.check(f.tryApply())
	f.equal("keys", f.dataKeys(), []string{"bay-1 bay"})
	f.equal("passwords", f.record.Keys().BackupPasswords(), []string{added[1], first[0]})
	events := f.events("join", "rewrite")
	slices.Sort(events[1:]) // Secrets are rewritten at the same time
	f.equal("events", events, []string{"join prod-master-0", "rewrite bay-backup", "rewrite bay-cloud-credential"})
	f.config.SecretsRotation = spec.Rotation{}
	f.equal("the plan without the argument", f.plan().Changes().Lines(), nil)

	clear(f.encryption)
	f.rotate(spec.StageTrust, spec.StageSign, spec.StageComplete)
	f.equal("passwords under new CAs", f.record.Keys().BackupPasswords(), []string{added[1], first[0]})
}

func TestAStateWithoutTheKeyInUseMakesNoMaster(t *testing.T) {
	f := running(t, 1, 0)
	old := f.saved()
	for _, stage := range []string{spec.StageAdd, spec.StageUse} {
		f.config.SecretsRotation = spec.Rotation{Name: "2027", Stage: stage}
		f.check(f.tryApply())
	}
	f.equal("the formats", []int{old.State.Format, f.record.State.Format}, []int{1, 2})
	f.record, f.config.SecretsRotation = old, spec.Rotation{}
	f.warned("encrypts Secrets with a key that this state lacks")
}

func TestBackupsToS3NeedTheirSettings(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.config.Labels[addon.BackupStorageLabel] = addon.S3
	simtest.WantError(t, f.problems(), addon.BackupEndpointLabel, addon.BackupBucketLabel, "need s3_credential")
	f.config.Labels = map[string]string{addon.BackupStorageLabel: addon.Swift, addon.BackupScheduleLabel: "daily"}
	simtest.WantError(t, f.problems(), "write minute, hour")
	f.config.Labels, f.config.Restore.Backup = nil, spec.LatestBackup
	simtest.WantError(t, f.problems(), "Set the label backup_storage")
}

func TestBackupsRunOnEveryVersion(t *testing.T) {
	for _, minor := range versions.Minors {
		t.Run(minor.Release, func(t *testing.T) {
			f := newFixture(t, simcloud.Config{PageSize: 100, Swift: true})
			f.config.NodeCount, f.config.Labels[addon.BackupStorageLabel], f.config.Labels[spec.KubeTag] = new(0), addon.Swift, minor.Release
			f.apply()
			simtest.WantError(t, errors.New(f.applied()), "registry.k8s.io/etcd:"+versions.Etcd(minor.Release, minor.Etcd))
		})
	}
}
