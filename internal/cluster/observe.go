package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// ErrTakenOver means that another state has claimed the cluster, which can only
// happen to one whose Create had failed.
var ErrTakenOver = errors.New("another apply has taken this unfinished cluster over, and it now belongs to that state")

// observe replaces record.Seen with what the cloud has now. The number of calls
// does not grow with the cluster, and any failed call is an error: a cluster
// must never look smaller than it is.
func (m Manager) observe(ctx context.Context, record *Record) error {
	if record.ProjectID != m.Cloud.ProjectID || record.Region != m.Cloud.Region {
		return fmt.Errorf("the cluster is in project %s and region %s, but the provider is signed in to project %s and region %s; use credentials for the cluster's",
			record.ProjectID, record.Region, m.Cloud.ProjectID, m.Cloud.Region)
	}
	seen, owner := &Inventory{}, record.Owner
	var calls errgroup.Group
	calls.Go(func() error { return ownedBy(owner, &seen.Routers)(m.Cloud.ListRouters(ctx)) })
	calls.Go(func() error { return ownedBy(owner, &seen.SecurityGroups)(m.Cloud.ListSecurityGroups(ctx)) })
	calls.Go(func() error { return ownedBy(owner, &seen.ServerGroups)(m.Cloud.ListServerGroups(ctx)) })
	calls.Go(func() error { return ownedBy(owner, &seen.Servers)(m.Cloud.ListServers(ctx, owner)) })
	calls.Go(func() error { return m.observeNetwork(ctx, record, seen) })
	calls.Go(func() error { return m.observeFloatingIPs(ctx, record, seen) })
	calls.Go(func() error { return m.observeBalancers(ctx, record, seen) })
	if err := calls.Wait(); err != nil {
		return err
	}
	// The ports may have been listed just before a server came up, and losing its port costs a server its life.
	if slices.ContainsFunc(seen.Servers.All(), seen.unplugged) {
		if err := m.observeNetwork(ctx, record, seen); err != nil {
			return err
		}
	}
	if anchor := seen.SecurityGroups.Get(roleMasters); anchor.ID != "" {
		if anchor.Mark.Holder != record.Holder {
			return ErrTakenOver
		}
		record.Served = record.Served || anchor.Mark.Served
	}
	record.Seen = seen
	return nil
}

// ownedBy returns a sink for a list call that keeps the owner's objects. The
// mark is checked here, on each object, because a cloud may ignore a filter.
func ownedBy[T cloud.Marked](owner cloud.Owner, into *set[T]) func([]T, error) error {
	return func(objects []T, err error) error {
		into.fill(slices.DeleteFunc(slices.Clone(objects), func(o T) bool { return o.OwnerMark().Owner != owner }))
		return err
	}
}

func (m Manager) observeNetwork(ctx context.Context, record *Record, seen *Inventory) error {
	lent := record.Applied.Lent
	if lent.ID == "" {
		if err := ownedBy(record.Owner, &seen.Networks)(m.Cloud.ListNetworks(ctx)); err != nil {
			return err
		}
		if err := ownedBy(record.Owner, &seen.Subnets)(m.Cloud.ListSubnets(ctx)); err != nil {
			return err
		}
	}
	subnet := seen.Subnets.Get(roleSubnet)
	ports, err := m.Cloud.ListPorts(ctx, cmp.Or(lent.NetworkID, subnet.NetworkID))
	seen.AttachedRouters = nil
	for _, port := range ports {
		if port.Routes(cmp.Or(lent.ID, subnet.ID)) {
			seen.AttachedRouters = append(seen.AttachedRouters, port.DeviceID)
		}
	}
	slices.Sort(seen.AttachedRouters)
	// Of two ports for one node, the one that a server uses comes first.
	slices.SortStableFunc(ports, func(a, b cloud.Port) int { return cmp.Compare(b.DeviceID, a.DeviceID) })
	return ownedBy(record.Owner, &seen.Ports)(ports, err)
}

func (m Manager) observeFloatingIPs(ctx context.Context, record *Record, seen *Inventory) error {
	ips, err := m.Cloud.ListFloatingIPs(ctx)
	for _, ip := range ips {
		if ip.Address.String() == record.Applied.Settings.APIFloatingIP {
			seen.LentIP = ip
		}
	}
	slices.SortStableFunc(ips, func(a, b cloud.FloatingIP) int { return cmp.Compare(b.PortID, a.PortID) })
	return ownedBy(record.Owner, &seen.FloatingIPs)(ips, err)
}

func (m Manager) observeBalancers(ctx context.Context, record *Record, seen *Inventory) error {
	// A cluster without one must not depend on Octavia, or on the role that it may ask for.
	if record.Applied.Settings.Balancers() == 0 {
		return nil
	}
	return ownedBy(record.Owner, &seen.Balancers)(m.balancers().Observe(ctx, record.Owner))
}
