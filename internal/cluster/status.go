package cluster

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"sync"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/engine/kubernetes"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Health is Magnum's health_status.
type Health string

// A cluster is healthy if all its nodes are Ready. It is unknown if its servers
// run and its API is out of reach.
const (
	Healthy   Health = "HEALTHY"
	Unhealthy Health = "UNHEALTHY"
	Unknown   Health = "UNKNOWN"
)

// Refresh observes the cluster, and returns its health.
func (m Manager) Refresh(ctx context.Context, record *Record) (Health, error) {
	// Side by side, as an API that is out of reach takes seconds to say so.
	var states map[string]kubernetes.NodeState
	var probe sync.WaitGroup
	address, keys := record.view().apiURL(), record.Keys
	probe.Go(func() { states = m.nodeStates(ctx, address, keys) })
	err := m.observe(ctx, record)
	probe.Wait()
	if err == nil {
		m.settleBoots(ctx, record, states)
	}
	return record.health(states), err
}

// settleBoots finds out how the boots have ended that a failed apply did not wait for.
func (m Manager) settleBoots(ctx context.Context, record *Record, states map[string]kubernetes.NodeState) {
	for _, server := range record.Seen.Servers.All() {
		if record.Boots[server.ID] != bootRunning {
			continue
		}
		console, _ := m.Cloud.Console(ctx, server) // without one, the boot counts as still running
		switch report := boot.ReadConsole(console); {
		case report.Done || states[nodeName(server.OwnerMark().Role)].BootedServer == server.ID:
			delete(record.Boots, server.ID)
		case report.Failed:
			record.Boots[server.ID] = bootFailed
		}
	}
}

// Health asks the API about a cluster that has just been observed.
func (m Manager) Health(ctx context.Context, record *Record) Health {
	return record.health(m.nodeStates(ctx, record.view().apiURL(), record.Keys))
}

// nodeStates returns nil if the API does not answer.
func (m Manager) nodeStates(ctx context.Context, address string, keys kubernetes.Keys) map[string]kubernetes.NodeState {
	if address == "" {
		return nil
	}
	api, err := kubernetes.Connect(address, keys, m.APIProxy)
	var states map[string]kubernetes.NodeState
	if err == nil {
		states, err = api.Nodes(ctx)
	}
	if err != nil {
		m.Log(ctx, "The cluster's API does not answer", map[string]any{"error": err.Error()})
	}
	return states
}

func (r *Record) health(states map[string]kubernetes.NodeState) Health {
	for _, node := range r.Applied.Settings.Nodes() {
		status := r.Seen.Servers.Get(nodeRole(node)).Status
		down := slices.Contains([]string{"", cloud.ServerStopped, cloud.ServerFailed}, status)
		if down || (states != nil && !states[node.Name].Ready) {
			return Unhealthy
		}
	}
	if states == nil {
		return Unknown
	}
	return Healthy
}

func (r *Record) view() view { return view{record: r, seen: r.Seen, want: r.Applied} }

// apiURL is the API's address for clients, or empty if it has none yet.
func (v view) apiURL() string {
	address := v.endpoints().API
	if v.want.Settings.PublicAPI {
		address = v.endpoints().PublicAPI
	}
	return urlOf(address, v.want.Settings.APIPort)
}

func urlOf(address netip.Addr, port int) string {
	if !address.IsValid() {
		return ""
	}
	return kubernetes.URL(netip.AddrPortFrom(address, uint16(port)))
}

// Summary is what a cluster shows of itself. What it lacks is empty.
type Summary struct {
	APIURL, EtcdURL               string
	NetworkID, SubnetID, RouterID string
	MasterGroupID, WorkerGroupID  string
	Nodes                         []NodeSummary
}

// NodeSummary is a node that has at least its port.
type NodeSummary struct {
	spec.Node
	ServerID          string
	Private, Floating netip.Addr
}

// Summary describes the cluster as last seen.
func (r *Record) Summary() Summary {
	v := r.view()
	s := Summary{
		APIURL:        v.apiURL(),
		EtcdURL:       urlOf(v.endpoints().Etcd, kubernetes.EtcdClientPort),
		NetworkID:     v.networkID(),
		SubnetID:      v.subnetID(),
		RouterID:      cmp.Or(append([]string{v.seen.Routers.Get(roleRouter).ID}, v.seen.AttachedRouters...)...),
		MasterGroupID: v.seen.SecurityGroups.Get(roleMasters).ID,
		WorkerGroupID: v.seen.SecurityGroups.Get(roleWorkers).ID,
	}
	for _, node := range r.Applied.Settings.Nodes() {
		role := nodeRole(node)
		if !v.seen.Ports.Has(role) {
			continue
		}
		ip := v.seen.FloatingIPs.Get(role)
		if v.hasAPIFloatingIP(node) {
			ip = v.apiIP()
		}
		s.Nodes = append(s.Nodes, NodeSummary{Node: node, ServerID: v.seen.Servers.Get(role).ID, Private: v.seen.Ports.Get(role).Address(), Floating: ip.Address})
	}
	return s
}
