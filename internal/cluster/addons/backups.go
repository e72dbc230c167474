package addons

import (
	"time"

	"github.com/robfig/cron/v3"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
)

// backupGrace is longer than a backup may take.
const backupGrace = time.Hour

// warnOfBackups finds one that has failed, and also one that was never tried.
func warnOfBackups(p *task.Plan) {
	api, labels := p.Observed.API, p.State.Applied.Settings.Labels
	schedule, err := cron.ParseStandard(labels[addon.BackupScheduleLabel])
	if err != nil || api == nil || api.Backups.Began.IsZero() || !p.Spec.Settings.HasAddon(addon.BackupName) {
		return
	}
	since, last := api.Backups.Began, "None has succeeded."
	if saved := api.Backups.Saved; !saved.IsZero() {
		since, last = saved, "The last good one is from "+saved.UTC().Format(time.RFC3339)+"."
	}
	const retry = "Mend that, and run: kubectl --namespace kube-system create job --from cronjob/bay-backup <name>"
	if due := schedule.Next(since.UTC()); api.Backups.Failure != "" {
		p.Warnf("The last backup of etcd has failed: %s. %s %s", api.Backups.Failure, last, retry)
	} else if api.At.Sub(due) > backupGrace {
		p.Warnf("No backup of etcd has been saved for %s. %s See whether the CronJob bay-backup is suspended, or its pod cannot start. %s", due.Format(time.RFC3339), last, retry)
	}
}
