package cluster

import (
	"context"
	"sync"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Refresh replaces record.Seen with what the cloud and the cluster's API say now.
func (m Manager) Refresh(ctx context.Context, record *Record) error {
	// Side by side, as an API that is out of reach takes seconds to say so. Keys in Barbican must be read first.
	var state *engine.State
	var probe sync.WaitGroup
	address, keys, answered := record.view().apiURL(), record.view().keys(), record.Seen.Cluster != nil
	coe := record.Applied.engine()
	early := keys.CanSign() || keys.Admin.Private != ""
	if early {
		probe.Go(func() { state = m.apiState(ctx, coe, address, keys, answered) })
	}
	err := m.observe(ctx, record)
	if probe.Wait(); err != nil {
		return err
	}
	if !early {
		state = m.apiState(ctx, coe, address, record.view().keys(), answered)
	}
	record.heard(state)
	m.settleBoots(ctx, record)
	m.findWiped(ctx, record)
	return nil
}

// settleBoots finds out how the boots have ended that no apply has waited for.
func (m Manager) settleBoots(ctx context.Context, record *Record) {
	v, unknown := record.view(), 0
	for _, node := range v.present() {
		server := v.server(node)
		if state, _ := v.state(node); server.ID == "" || state.BootedServer == server.ID {
			delete(record.Boots, server.ID)
			continue
		}
		// The state of an apply that was killed knows of no boot.
		if record.Boots[server.ID] != bootRunning {
			if unknown++; v.seen.Cluster == nil || v.broken(node) != "" || unknown > consolesPerRound {
				continue
			}
		}
		console, _ := m.Cloud.Console(ctx, server) // without one, the boot counts as it did
		switch report := boot.ReadConsole(console); {
		case report.Done:
			record.setBoot(server.ID, "")
		case report.Failed:
			record.setBoot(server.ID, v.want.failedAt(report.Step))
		case m.WaitForReady && report.Step != "":
			record.setBoot(server.ID, bootRunning)
		}
	}
}

// findWiped counts the boot of a node as failed if Nova has since rebuilt or evacuated its server onto a blank disk.
func (m Manager) findWiped(ctx context.Context, record *Record) {
	v := record.view()
	down := where(v.present(), func(n spec.Node) bool {
		state, _ := v.state(n)
		return !state.Ready && v.server(n).Status == cloud.ServerActive && state.BootedServer == v.server(n).ID
	})
	for _, node := range down[:min(len(down), consolesPerRound)] {
		console, _ := m.Cloud.Console(ctx, v.server(node)) // without one, the node is only NotReady
		if report := boot.ReadConsole(console); report.Failed && report.Step == boot.UnsealStep {
			record.setBoot(v.server(node).ID, bootFailed)
		}
	}
}

func (m Manager) look(ctx context.Context, v view, expected bool) *engine.State {
	return m.apiState(ctx, v.want.engine(), v.apiURL(), v.keys(), expected)
}

// apiState returns nil if the API does not answer. One that is expected to is asked again,
// since a plan that has no answer refuses every edit that needs one.
func (m Manager) apiState(ctx context.Context, coe engine.Engine, address string, keys engine.Keys, expected bool) (state *engine.State) {
	api, err := coe.Connect(address, keys, m.APIProxy)
	look := func() (err error) { state, err = api.Look(ctx); return err }
	if err == nil && expected {
		err = m.insist(ctx, 0, "the cluster's API", look)
	} else if err == nil {
		err = look()
	}
	if err != nil {
		m.Log(ctx, "The cluster's API does not answer", map[string]any{"error": err.Error()})
	}
	return state
}
