package cluster

import (
	"context"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/converge"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// checkControlPlane guards etcd: nothing is built around a control plane that is
// gone, unless the user gives a snapshot of it.
func (c *comparison) checkControlPlane() bool {
	servers := where(c.presentMasters(), func(n spec.Node) bool { return c.server(n).ID != "" })
	gone := !slices.ContainsFunc(servers, func(n spec.Node) bool { return !c.failedRestore(n) })
	switch snapshot := c.want.Settings.Restore.SHA256; {
	case c.subnetID() == "" || c.networkID() == "":
		c.fault("The cluster's network or subnet cannot be found, so nothing is changed. If its description was edited, set it back to %q.",
			c.record.Owner.Mark("<network or subnet>"))
	case !gone:
		// The state of an apply that was killed does not know of its restore.
		begun := slices.ContainsFunc(servers, func(n spec.Node) bool { return c.server(n).Metadata[restoredKey] == snapshot })
		if snapshot != "" && snapshot != c.record.Applied.Settings.Restore.SHA256 && !begun {
			c.refuse("restore a snapshot while a master has a server", "Its data would be lost. If that is what you want, delete every master's server first.")
		}
		return true
	case snapshot == "":
		c.fault("Every master is gone, and %s's data with them. A new control plane would be an empty cluster, so nothing is changed. "+
			"%s To start afresh, taint the cluster.", c.storeName(), c.want.traits().Recovery)
	case snapshot == c.record.Restored && len(servers) == 0:
		c.fault("Every master is gone, and the snapshot in restore has been used before, so nothing is changed. " +
			"Give a later one. To use this one again, remove restore, apply, and put it back.")
	default:
		c.restoring = true
		return true
	}
	edited := c.want
	edited.Settings.Restore = c.record.Applied.Settings.Restore
	if !edited.sameAs(c.record.Applied) {
		c.refuse("edit a cluster whose control plane is gone", "Undo the edit, or bring the control plane back first.")
	}
	return false
}

// spendSnapshot keeps a snapshot that stays in the arguments from being used again, long after.
func (r *Record) spendSnapshot() {
	v := r.view()
	if sum := r.Applied.Settings.Restore.SHA256; sum == "" || slices.ContainsFunc(v.presentMasters(), v.mayRunPods) {
		r.Restored = sum
	}
}

// failedRestore reports whether a master was to start from a snapshot, and has never served.
func (c *comparison) failedRestore(master spec.Node) bool {
	server := c.server(master)
	neverBooted := server.Status == cloud.ServerFailed && server.Metadata[boot.KeyName] != ""
	return server.Metadata[restoredKey] != "" && c.seen.Cluster == nil && (neverBooted || c.record.Boots[server.ID] == bootFailedEarly)
}

// restoreMasters starts one master from the snapshot. The others join it as at
// the cluster's creation, since the snapshot's members are left behind.
func (c *comparison) restoreMasters() {
	masters := where(c.nodes, spec.Node.Master)
	if len(masters) == 0 {
		return
	}
	c.giveServers(c.presentMasters()...)
	c.takeServers(masters...)
	surplus := slices.Concat(c.superseded, where(c.leaving, spec.Node.Master))
	c.departing = append(c.departing, surplus...)
	first := c.replacement(masters[0], "its restore failed")
	if c.server(masters[0]).ID == "" {
		first = creation(masters[0])
	}
	c.then(converge.Changes{converge.Disruption("restore etcd from the snapshot "+c.want.Settings.Restore.SHA256, ""), first}, func(ctx context.Context, r *run) error {
		if err := r.withoutAPI().discard(ctx, r.presentMasters()); err != nil {
			return err
		}
		if err := r.deletePortsAndIPs(ctx, surplus); err != nil {
			return err
		}
		if err := r.createServer(ctx, masters[0], true); err != nil {
			return err
		}
		if err := r.awaitServers(ctx, masters[:1]); err != nil {
			return err
		}
		return r.awaitNodes(ctx, masters[:1])
	})
	if others := masters[1:]; len(others) > 0 {
		c.then(lineEach(others, creation), func(ctx context.Context, r *run) error { return r.withoutAPI().bringUp(ctx, others) })
	}
}

// withoutAPI is for a step that runs alone, and must work in a private cluster too.
func (r *run) withoutAPI() *run {
	return &run{Manager: r.Manager, view: r.view, keyName: r.keyName, creatingServers: r.creatingServers}
}
