package watcher

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

const (
	// portsPerCall keeps the first pod of a burst from waiting for the ports of all the rest.
	portsPerCall = 10
	// detachSeconds is short, as the node waits. A detach that takes longer is taken up again.
	detachSeconds = 20
)

// carryOut breaks off between two ports if rules have become urgent. The next pass finds the rest.
func (w *watcher) carryOut(ctx context.Context, node string, s stock, next step) error {
	ports := append([]slot{next.port}, next.more...)
	switch next.action {
	case create:
		made, err := w.createPorts(ctx, node, next.demand, min(next.count, portsPerCall))
		if err != nil || s.trunk.ID == "" {
			return err
		}
		return w.addToTrunk(ctx, s, lo.Map(made, func(p cloud.Port, _ int) string { return p.ID }))
	case attach:
		return w.attach(ctx, s, ports)
	}

	var seized []slot
	for _, port := range ports {
		if release, free := w.pools.get(node).seize(port.ID, next.action == evict); free {
			defer release() //nolint:gocritic,revive // All are held to the end.
			seized = append(seized, port)
		}
	}
	if next.action == evict {
		return w.evict(ctx, s.trunk, seized)
	}
	for _, port := range seized {
		if err := w.recast(ctx, node, port.PluggedPort, node, port.OwnerTag.Role, next.demand.groups); err != nil || w.groups.urgent.Load() {
			return err
		}
	}
	return nil
}

func (w *watcher) attach(ctx context.Context, s stock, ports []slot) error {
	// A kept port may be on its last pod's node. If that is cut off, this also fences the pod.
	first := ports[0]
	if err := w.detach(ctx, first); err != nil {
		return err
	}
	if first.DeviceOwner == cloud.SubPortOwner || (first.kept() && s.trunk.ID != "") {
		if err := w.takeOffOtherTrunks(ctx, first.ID); err != nil {
			return err
		}
	}
	if s.trunk.ID != "" {
		return w.addToTrunk(ctx, s, idsOf(ports))
	}
	w.Log(ctx, "Attaching port "+first.ID)
	return w.cloud.AttachPort(ctx, s.server, first.Port)
}

func (w *watcher) evict(ctx context.Context, trunk cloud.Trunk, ports []slot) error {
	if err := w.cloud.RemoveSubPorts(ctx, trunk, idsOf(ports)...); err != nil {
		return err
	}
	for _, port := range ports {
		// A host that has died in the middle of an attach never detaches that port, so after two tries it is deleted as it is.
		if port.kept() || port.failures < 2 {
			if err := w.detach(ctx, port); err != nil || port.kept() {
				return err
			}
		}
		w.Log(ctx, "Deleting port "+port.ID)
		if err := w.cloud.Delete(ctx, cloud.Ports, port.Object); err != nil || w.groups.urgent.Load() {
			return err
		}
	}
	return nil
}

func idsOf(ports []slot) []string { return lo.Map(ports, func(p slot, _ int) string { return p.ID }) }

func (w *watcher) createPorts(ctx context.Context, node string, d demand, count int) ([]cloud.Port, error) {
	w.Log(ctx, fmt.Sprintf("Creating %d ports on %s", count, d.cidr))
	made, err := w.cloud.CreatePorts(ctx, slices.Repeat([]cloud.Port{{
		Object:    cloud.Object{Name: w.name(node), OwnerTag: w.ownerTag(rolePool + node)},
		NetworkID: d.networkID, SecurityGroups: d.groups,
		FixedIPs: lo.Map(d.ids(), func(id string, _ int) cloud.FixedIP { return cloud.FixedIP{SubnetID: id} }),
	}}, count))
	if cloud.HasStatus(err, http.StatusNotFound) {
		w.forgetSubnet(d.id)
	} else if cloud.Refused(err) && count > 1 && d.waiting > 0 {
		return w.createPorts(ctx, node, d, 1) // the quota or the subnet may have room for that
	}
	return made, err
}

// forgetSubnet has the namespaces on a subnet look for theirs again.
func (w *watcher) forgetSubnet(id string) {
	for _, network := range w.networks.values.Range {
		if known := &network.(*namespaceNetwork).known; known.Load() != nil && known.Load().id == id {
			known.Store(nil)
		}
	}
}

func (w *watcher) detach(ctx context.Context, port slot) error {
	if !port.onAServer() {
		return nil
	}
	w.Log(ctx, "Detaching port "+port.ID)
	if err := w.cloud.DetachPort(ctx, port.Port); err != nil {
		return err
	}
	for range detachSeconds {
		if err := w.Sleep(ctx, time.Second); err != nil {
			return err
		}
		if now, err := w.cloud.GetPort(ctx, port.ID); err != nil || now.DeviceID != port.DeviceID {
			return err
		}
	}
	return fmt.Errorf("server %s has not let go of port %s; if its host is down, delete that server", port.DeviceID, port.ID)
}
