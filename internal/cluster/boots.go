package cluster

import (
	"context"
	"fmt"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
)

// Boot is how far a server's first boot has come.
type Boot string

const (
	bootRunning Boot = "running"
	bootFailed  Boot = "failed"
	// bootFailedEarly means that the boot failed before init, so a restoring master has taken no writes.
	bootFailedEarly Boot = "failed early"
)

func (d Desired) failedAt(step string) Boot {
	if d.engine().MayHaveServed(step) {
		return bootFailed
	}
	return bootFailedEarly
}

func (b Boot) failed() bool { return b == bootFailed || b == bootFailedEarly }

// setBoot notes how far a server's boot has come, or with "" that it is over.
func (r *Record) setBoot(serverID string, state Boot) {
	if r.Boots == nil {
		r.Boots = map[string]Boot{}
	}
	r.Boots[serverID] = state
	if state == "" {
		delete(r.Boots, serverID)
		delete(r.BootErrors, serverID)
	}
}

func (r *Record) failBoot(serverID string, report boot.Report) {
	state := r.Applied.failedAt(report.Step)
	if report.Step == boot.UnsealStep && r.Boots[serverID] == "" {
		state = bootFailed // it has run before, on the disk that it has lost
	}
	r.setBoot(serverID, state)
	r.BootErrors = overlay(r.BootErrors, map[string]string{serverID: fmt.Sprintf(" at step %q (%s)", report.Step, report.Cause)})
}

func (r *Record) bootFailure(serverID string) string {
	return "its boot failed" + r.BootErrors[serverID]
}

// settleBoots finds out how the boots have ended that no apply has waited for.
func (m Manager) settleBoots(ctx context.Context, record *Record) {
	v, unknown := record.view(), 0
	for _, node := range v.present() {
		server := v.server(node)
		state, _ := v.state(node)
		booted := state.BootedServer == server.ID
		if server.ID == "" || (booted && (state.Ready || server.Status != cloud.ServerActive)) {
			record.setBoot(server.ID, "")
			continue
		}
		// The state of an apply that was killed, or did not wait, knows of no boot. While the API is silent, only a master's console can say why.
		if booted || record.Boots[server.ID] != bootRunning {
			if (v.seen.Cluster == nil && !node.Master()) || v.broken(node) != "" {
				continue
			}
			if unknown++; unknown > consolesPerRound {
				continue
			}
		}
		console, _ := m.Cloud.Console(ctx, server) // without one, the boot counts as it did
		switch report := boot.ReadConsole(console); {
		// Nova has since rebuilt or evacuated the server onto a blank disk.
		case booted && report.Failed && report.Step == boot.UnsealStep:
			record.failBoot(server.ID, report)
		case booted, report.Done:
			record.setBoot(server.ID, "")
		case report.Failed:
			record.failBoot(server.ID, report)
		case m.WaitForReady && report.Step != "" && (v.seen.Cluster != nil || !record.Created() || record.Midway):
			record.setBoot(server.ID, bootRunning)
		}
	}
}
