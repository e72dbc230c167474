package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// ErrTakenOver means that another state has claimed a cluster whose Create had failed.
var ErrTakenOver = errors.New("another apply has taken this unfinished cluster over, and it now belongs to that state")

// observation is one look at the cloud.
type observation struct {
	Manager
	*sorter
	applied      Desired
	before, seen *Inventory
	keysInEscrow bool
}

// observe replaces record.Seen with what the cloud has now. The number of calls
// does not grow with the cluster, and any failed call is an error: a cluster
// must never look smaller than it is.
func (m Manager) observe(ctx context.Context, record *Record) error {
	if err := m.Cloud.CheckScope(record.ProjectID, record.Region); err != nil {
		return err
	}
	owner, before, seen := record.Owner, record.Seen, &Inventory{At: m.now()}
	o := observation{Manager: m, sorter: &sorter{owner: owner, defaced: map[string]Defaced{}}, applied: record.Applied, before: before, seen: seen}
	o.keysInEscrow = record.Escrowed && !record.Keys.CanSign()

	var servers []cloud.Server
	var calls errgroup.Group
	calls.Go(func() error {
		return gather(ctx, o, cloud.Routers, &before.Routers, &seen.Routers, m.Cloud.ListRouters)
	})
	calls.Go(func() error {
		return gather(ctx, o, cloud.SecurityGroups, &before.SecurityGroups, &seen.SecurityGroups, m.Cloud.ListSecurityGroups)
	})
	calls.Go(func() error {
		return ownedBy(owner, &seen.ServerGroups)(cloud.Confirmed(ctx, m.Cloud, cloud.ServerGroups, before.ServerGroups.All(), m.Cloud.ListServerGroups))
	})
	calls.Go(func() (err error) { servers, err = m.Cloud.ListServers(ctx, owner); return err })
	calls.Go(func() error { return o.network(ctx) })
	calls.Go(func() error { return o.floatingIPs(ctx) })
	calls.Go(func() error { return o.loadBalancers(ctx) })
	calls.Go(func() error { return o.credentials(ctx, record.Installed.Credential) })
	calls.Go(func() error { o.secrets(ctx); return nil })
	if err := calls.Wait(); err != nil {
		return err
	}
	if err := o.servers(ctx, servers); err != nil {
		return err
	}
	seen.putUsedFirst(before, record.Endpoints)
	if err := errors.Join(o.podNetwork(ctx), o.passThrough(ctx, view{record, seen, record.Applied})); err != nil {
		return err
	}
	// The ports may have been listed just before a server came up, and losing its port costs a server its life.
	if slices.ContainsFunc(seen.Servers.All(), seen.lostPort) {
		if err := o.network(ctx); err != nil {
			return err
		}
		seen.putUsedFirst(before, record.Endpoints)
	}
	for _, id := range slices.Sorted(maps.Keys(o.defaced)) {
		seen.Defaced = append(seen.Defaced, o.defaced[id])
	}

	if anchor := seen.SecurityGroups.Get(roleMasters); anchor.ID != "" && anchor.Mark.Holder != record.Holder {
		if record.Created() || anchor.Mark.Holder == "" {
			return fmt.Errorf("the description of security group %s says that another state holds this cluster. If none does, set it back to %q", anchor.ID, record.anchorMark())
		}
		return ErrTakenOver
	}
	record.Saw(seen)
	return nil
}

// gather lists the cluster's objects of one kind. The list is not believed against the last look.
func gather[T cloud.Marked, P markable[T]](ctx context.Context, o observation, in cloud.Collection, before, into *set[T], list func(context.Context) ([]T, error)) error {
	return sortInto[T, P](o.sorter, in, before, into)(cloud.Confirmed(ctx, o.Cloud, in, before.All(), list))
}

// servers asks for each server that should have been listed and was not. Nova
// leaves out a cell that is down, and a server whose tags were replaced.
func (o observation) servers(ctx context.Context, listed []cloud.Server) error {
	expected := map[string]bool{}
	for _, server := range o.before.Servers.All() {
		expected[server.ID] = true
	}
	for _, port := range o.seen.Ports.All() {
		expected[port.DeviceID] = true
	}
	delete(expected, "")
	for _, server := range listed {
		delete(expected, server.ID)
	}
	for id := range expected {
		server, err := o.Cloud.GetServer(ctx, id)
		if err != nil {
			return err
		}
		if mark := server.OwnerMark(); mark.Owner == o.owner && !slices.Contains(server.Tags, mark.Tag()) {
			o.addDefaced(Defaced{In: cloud.Servers, Object: cloud.Object{ID: id, Name: server.Name, Mark: mark}, TagOnly: true})
		}
		listed = append(listed, server)
	}
	return sortInto(o.sorter, cloud.Servers, &o.before.Servers, &o.seen.Servers)(withoutNote(listed), nil)
}

func (o observation) network(ctx context.Context) error {
	lent, seen := o.applied.Lent, o.seen
	if lent.ID == "" {
		if err := gather(ctx, o, cloud.Networks, &o.before.Networks, &seen.Networks, o.Cloud.ListNetworks); err != nil {
			return err
		}
		if err := gather(ctx, o, cloud.Subnets, &o.before.Subnets, &seen.Subnets, o.Cloud.ListSubnets); err != nil {
			return err
		}
	}
	subnet := seen.Subnets.Get(roleSubnet)
	ports, err := cloud.Confirmed(ctx, o.Cloud, cloud.Ports, o.before.Ports.All(), func(ctx context.Context) ([]cloud.Port, error) {
		return o.Cloud.ListPorts(ctx, cmp.Or(lent.NetworkID, subnet.NetworkID))
	})
	seen.AttachedRouters = nil
	for _, port := range ports {
		if port.IsRouterInterfaceOn(cmp.Or(lent.ID, subnet.ID)) {
			seen.AttachedRouters = append(seen.AttachedRouters, port.DeviceID)
		}
	}
	slices.Sort(seen.AttachedRouters)
	return sortInto(o.sorter, cloud.Ports, &o.before.Ports, &seen.Ports)(ports, err)
}

func (o observation) floatingIPs(ctx context.Context) error {
	ips, err := cloud.Confirmed(ctx, o.Cloud, cloud.FloatingIPs, append(o.before.FloatingIPs.All(), o.before.LentIP), o.Cloud.ListFloatingIPs)
	for _, ip := range ips {
		if ip.Address.String() == o.applied.Settings.APIFloatingIP {
			o.seen.LentIP = ip
		}
	}
	return sortInto(o.sorter, cloud.FloatingIPs, &o.before.FloatingIPs, &o.seen.FloatingIPs)(ips, err)
}

func (o observation) loadBalancers(ctx context.Context) error {
	// A cluster without one must not depend on Octavia, or on the role that it may ask for.
	expected := len(o.applied.Settings.Balancers()) > 0
	if !expected && (!o.destroying || !o.Cloud.HasLoadBalancers()) {
		return nil
	}
	if err := ownedBy(o.owner, &o.seen.Balancers)(o.balancers().Observe(ctx, o.owner, o.before.Balancers.All()...)); expected {
		return err
	}
	return nil
}

// passThrough looks for what needs the NodePorts open to anyone, if they are.
func (o observation) passThrough(ctx context.Context, v view) error {
	if o.destroying || !v.record.Served || !o.Cloud.HasLoadBalancers() || !v.nodePortsOpen() {
		return nil
	}
	all, err := o.Cloud.ListLoadBalancers(ctx, cloud.Owner{})
	if cloud.Refused(err) && len(o.applied.Settings.Balancers()) == 0 {
		return nil // whoever may not list them has made none
	}
	for _, lb := range all {
		if lb.Provider == cloud.OVN && lb.SubnetID == v.subnetID() && lb.Mark.Owner != o.owner {
			o.seen.PassThrough = append(o.seen.PassThrough, lb.Name)
		}
	}
	slices.Sort(o.seen.PassThrough)
	return err
}
