package machine

import (
	"context"
	"fmt"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/spec"
	"terraform.local/local/terraform-provider-bay/internal/versions"
)

// ObserveBoots finds out how the boots have ended that no apply has waited for.
func ObserveBoots(ctx context.Context, e *task.Env) {
	unknown := 0
	for _, node := range e.Present() {
		server := e.Server(node)
		state, _ := e.NodeState(node)
		booted := state.BootedServer == server.ID
		if server.ID == "" || (booted && (state.Ready || server.Status != cloud.ServerActive)) {
			e.SetBoot(server.ID, "")
			continue
		}
		// The state of an apply that was killed, or did not wait, knows of no boot. While the API is silent, only a master's console can say why.
		if booted || e.Boot(node) != model.BootRunning {
			if (e.Observed.API == nil && !node.Master()) || e.Failed(node) {
				continue
			}
			if unknown++; unknown > consolesPerRound {
				continue
			}
		}
		console, _ := e.Cloud.Console(ctx, server) // without one, the boot counts as it did
		switch report := boot.ReadConsole(console); {
		// Nova has since rebuilt or evacuated the server onto a blank disk.
		case booted && report.Failed && report.Step == boot.UnsealStep:
			e.FailBoot(node, report)
		case booted, report.Done:
			e.SetBoot(server.ID, "")
		case report.Failed:
			e.FailBoot(node, report)
		case e.WaitForReady && report.Step != "" && (e.Observed.API != nil || !e.State.Created() || e.State.Midway):
			e.SetBoot(server.ID, model.BootRunning)
		}
	}
}

// ObserveProvisioned finds out whether an unfinished cluster has an etcd to lose.
func ObserveProvisioned(ctx context.Context, e *task.Env) {
	masters := e.Present().Masters().Where(e.HasServer)
	hasServed := func(master spec.Node) bool {
		server := e.Server(master)
		if server.Status == cloud.ServerBuilding || (server.Status == cloud.ServerFailed && e.Sealed(master)) {
			return false
		}
		console, err := e.Cloud.Console(ctx, server)
		if err != nil {
			return !e.Boot(master).Failed() // when in doubt, it has
		}
		return MayHaveServed(e.Spec, boot.ReadConsole(console))
	}
	switch s := e.State; {
	case s.Created():
	case len(masters) == 0:
		s.Provisioned = e.LockGroup().OwnerTag.Created
	case !s.Provisioned && (e.Observed.API != nil || masters.Any(hasServed)):
		s.Provisioned, s.Creating, s.Midway = true, true, true
	}
}

// MayHaveServed reports whether a master's API server may have answered requests, going by its console.
func MayHaveServed(want model.Spec, report boot.Report) bool {
	return report.Done || (want.Engine().MayHaveServed(report.Step) && (report.Step != boot.InitStep || !report.Failed))
}

// OldRuntimes names the nodes whose containerd is older than its makers list for the Kubernetes that they are to run, or nothing.
func OldRuntimes(c *model.Cluster) string {
	var nodes []string
	for _, node := range c.Present() {
		state, _ := c.NodeState(node)
		minor, known := versions.Of(c.Spec.Settings.LabelsOf(node.Group)[spec.KubeTag])
		if containerd, is := strings.CutPrefix(state.Runtime, "containerd://"); is && known && minor.ContainerdTooOld(containerd) {
			nodes = append(nodes, fmt.Sprintf("%s has %s, and Kubernetes %s wants %s", node.Name, containerd, minor.Name, minor.Containerd))
		}
	}
	if len(nodes) == 0 {
		return ""
	}
	return fmt.Sprintf("The containerd of %s is older than its makers support for that Kubernetes. Use an image with a later one, or with none and the label containerd_version or containerd_binary_mirror.%s",
		phrase.Count(len(nodes), "node"), phrase.Bullets(nodes))
}
