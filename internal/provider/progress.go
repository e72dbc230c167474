package provider

import (
	"context"
	"log"
	"os"
	"path/filepath"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/local/terraform-provider-bay/internal/audit"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
)

// Terraform shows nothing of a resource's apply but that it goes on. So every step
// is also written to a file that is the same for all of a user's runs, to be followed with tail.

const maxProgressBytes = 1 << 20

// track records an operation in the audit log and in that file. The function that it returns records the outcome.
func (c *connection) track(client *cloud.Client, pace *reconcile.Pace, action audit.Action, target *cloud.Owner, diags *diag.Diagnostics) (end func()) {
	endAudit := c.audit(client, pace, action, target, diags)
	file, err := openProgress()
	if err != nil {
		return endAudit // the apply works without
	}
	progress := log.New(file, target.Kind+" "+target.Name+": ", log.LstdFlags|log.Lmsgprefix)
	progress.Printf("The %s begins", action)
	tee(pace, func(message string) { progress.Print(message) })
	return func() {
		if endAudit(); diags.HasError() {
			progress.Printf("The %s has failed: %s", action, diags.Errors()[0].Summary())
		} else {
			progress.Printf("The %s is done", action)
		}
		_ = file.Close() // each line is written already
	}
}

// cacheFolder is empty for a user who has none.
func cacheFolder() string {
	cache, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(cache, "terraform-provider-bay")
}

func openProgress() (*os.File, error) {
	if err := os.MkdirAll(cacheFolder(), 0o700); err != nil {
		return nil, err
	}
	name := filepath.Join(cacheFolder(), "progress.log")
	// Emptied in place, so that other runs go on writing to it.
	flags := os.O_CREATE | os.O_WRONLY | os.O_APPEND
	if info, err := os.Stat(name); err == nil && info.Size() > maxProgressBytes {
		flags |= os.O_TRUNC
	}
	return os.OpenFile(name, flags, 0o600)
}

// tee hands on each message that is logged.
func tee(pace *reconcile.Pace, also func(message string)) {
	first := pace.Log
	pace.Log = func(ctx context.Context, message string, fields ...map[string]any) {
		first(ctx, message, fields...)
		also(message)
	}
}
