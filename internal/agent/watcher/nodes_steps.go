package watcher

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

const (
	// portsPerCall keeps the first pod of a burst from waiting for the ports of all the rest.
	portsPerCall = 10
	// detachSeconds is short, as the node waits. A detach that takes longer is taken up again.
	detachSeconds = 20
)

func (w *watcher) carryOut(ctx context.Context, node, server string, next step) error {
	port := next.port.PluggedPort
	switch next.action {
	case create:
		return w.createPorts(ctx, node, next.demand, min(next.count, portsPerCall))
	case attach:
		// A kept port may be on its last pod's node. If that is cut off, this also fences the pod.
		if err := w.detach(ctx, port); err != nil {
			return err
		}
		w.Log(ctx, "Attaching port "+port.ID)
		return w.cloud.AttachPort(ctx, server, port.Port)
	}

	release, seized := w.pools.get(node).seize(port.ID, next.action == evict)
	if !seized {
		return nil
	}
	defer release()
	if next.action == reset {
		return w.recast(ctx, node, port, node, port.OwnerTag.Role, next.demand.groups)
	}
	// A host that has died in the middle of an attach never detaches that port, so after two tries it is deleted as it is.
	if next.port.kept() || next.port.failures < 2 {
		if err := w.detach(ctx, port); err != nil || next.port.kept() {
			return err
		}
	}
	w.Log(ctx, "Deleting port "+port.ID)
	return w.cloud.Delete(ctx, cloud.Ports, port.Object)
}

func (w *watcher) createPorts(ctx context.Context, node string, d demand, count int) error {
	w.Log(ctx, fmt.Sprintf("Creating %d ports on %s", count, d.cidr))
	_, err := w.cloud.CreatePorts(ctx, slices.Repeat([]cloud.Port{{
		Object:    cloud.Object{Name: w.name(node), OwnerTag: w.ownerTag(rolePool + node)},
		NetworkID: d.networkID, FixedIPs: []cloud.FixedIP{{SubnetID: d.id}}, SecurityGroups: d.groups,
	}}, count))
	if cloud.HasStatus(err, http.StatusNotFound) {
		w.forgetSubnet(d.id)
	} else if cloud.Refused(err) && count > 1 && d.waiting > 0 {
		return w.createPorts(ctx, node, d, 1) // the quota or the subnet may have room for that
	}
	return err
}

// forgetSubnet has the namespaces on a subnet look for theirs again.
func (w *watcher) forgetSubnet(id string) {
	for _, network := range w.networks.values.Range {
		if known := &network.(*namespaceNetwork).known; known.Load() != nil && known.Load().id == id {
			known.Store(nil)
		}
	}
}

func (w *watcher) detach(ctx context.Context, port cloud.PluggedPort) error {
	if port.DeviceID == "" {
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
