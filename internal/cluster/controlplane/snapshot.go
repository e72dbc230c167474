package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	snapshot reconcile.Kind = "snapshot"

	backupTimeout = 30 * time.Minute
)

// saveBeforeUpgrade plans nothing once a master has the new version, as the snapshot from before is the one to keep.
func (p *planner) saveBeforeUpgrade() {
	from := p.State.Baseline().Settings.Labels[spec.KubeTag]
	begun := p.Present().Masters().Where(p.MayRunPods).Any(func(master spec.Node) bool {
		_, latest := p.Versions(master)
		return spec.Older(from, latest)
	})
	if begun || p.InFlight.Saved || !spec.Older(from, p.Spec.Settings.Labels[spec.KubeTag]) {
		return
	}
	change, save := snapshot.Create(from).As("save a snapshot of etcd at {name}, in the user's cache folder"), saveFile
	if p.State.Installed.Addons[addon.BackupName] != "" {
		change, save = change.As("save a backup of etcd at {name}"), saveBackup
	}
	p.Then(reconcile.Changes{change}, func(ctx context.Context, e *task.Env) error {
		if err := save(ctx, e); err != nil {
			return fmt.Errorf("the upgrade has not begun, as etcd could not be saved first: %w", err)
		}
		e.InFlight.Saved = true
		return nil
	})
}

func saveBackup(ctx context.Context, e *task.Env) error {
	name := fmt.Sprint("upgrade-", e.Now().Unix())
	if err := e.Ask(ctx, task.APITimeout, "a backup to start", func(api engine.API) error { return api.(engine.Upgrader).StartBackup(ctx, name) }); err != nil {
		return err
	}
	return e.AwaitAddon(ctx, backupTimeout, addon.BackupName, "the backup")
}

// saveFile keeps only the last one.
func saveFile(ctx context.Context, e *task.Env) error {
	folder := e.SnapshotFolder()
	if folder == "" {
		return errors.New("the user has no cache folder; set HOME, or switch scheduled backups on")
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return fmt.Errorf("%w; set XDG_CACHE_HOME to a folder that can be written to, or switch scheduled backups on", err)
	}
	older, _ := filepath.Glob(filepath.Join(folder, "*")) // the pattern is sound
	var saved engine.Snapshot
	err := e.Ask(ctx, task.APITimeout, "a snapshot", func(api engine.API) (err error) {
		saved, err = api.(engine.Upgrader).SaveSnapshot(ctx, folder, e.State.Owner.Name)
		return err
	})
	if err != nil {
		return err
	}
	e.Warn("A snapshot from before the upgrade is on this machine", "It is "+saved.Path+", with the SHA-256 "+saved.SHA256+". The next upgrade, or a destroy, deletes it.")
	for _, file := range older {
		if file != saved.Path {
			err = errors.Join(err, os.Remove(file))
		}
	}
	return err
}
