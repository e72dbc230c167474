package cluster

import (
	"context"
	"sync"

	"terraform.local/local/terraform-provider-bay/internal/engine"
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
	m.settleServed(ctx, record)
	return nil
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
