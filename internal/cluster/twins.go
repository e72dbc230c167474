package cluster

import (
	"context"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// A create call can take effect long after it has failed and been made again. A role
// then has a second object, which must never be taken for the one in use.

// putUsedFirst orders each role's objects: by use, and otherwise as at the last look.
func (i *Inventory) putUsedFirst(before *Inventory, at Endpoints) {
	prefer(&i.Subnets, &before.Subnets, func(cloud.Subnet) bool { return false })
	prefer(&i.Networks, &before.Networks, func(n cloud.Network) bool {
		return n.ID == i.Subnets.Get(roleSubnet).NetworkID || n.ID == i.Subnets.Get(roleServices).NetworkID
	})
	prefer(&i.Routers, &before.Routers, func(r cloud.Router) bool { return slices.Contains(i.AttachedRouters, r.ID) })
	prefer(&i.Ports, &before.Ports, func(p cloud.Port) bool { return p.DeviceID != "" })
	prefer(&i.Servers, &before.Servers, func(s cloud.Server) bool { return s.ID == i.Ports.Get(s.OwnerMark().Role).DeviceID })
	prefer(&i.Balancers, &before.Balancers, func(lb cloud.LoadBalancer) bool {
		return lb.VIP.IsValid() && (lb.VIP == at.API || lb.VIP == at.Etcd)
	})
	prefer(&i.FloatingIPs, &before.FloatingIPs, func(ip cloud.FloatingIP) bool { return ip.PortID != "" || ip.Address == at.PublicAPI })
	prefer(&i.SecurityGroups, &before.SecurityGroups, func(g cloud.SecurityGroup) bool {
		return slices.ContainsFunc(i.Ports.All(), func(p cloud.Port) bool { return slices.Contains(p.SecurityGroups, g.ID) })
	})
	prefer(&i.ServerGroups, &before.ServerGroups, func(g cloud.ServerGroup) bool { return len(g.Members) > 0 })
}

func prefer[T cloud.Marked](s, before *set[T], used func(T) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for role, objects := range s.byRole {
		first := before.Get(role).Identity().ID
		slices.SortStableFunc(objects, func(a, b T) int {
			if order := sooner(used(a), used(b)); order != 0 {
				return order
			}
			return sooner(a.Identity().ID == first, b.Identity().ID == first)
		})
	}
}

// spares lists the objects that are not the first in their roles.
func (s *set[T]) spares() []T {
	return slices.DeleteFunc(s.All(), func(o T) bool { return s.Get(o.OwnerMark().Role).Identity().ID == o.Identity().ID })
}

// twins deletes the spares that are idle. Neutron itself keeps a network, router or security group that is not.
func (c *comparison) twins() {
	words := func(kind string, o cloud.Marked) string {
		return "delete a second " + kind + " in the role " + o.OwnerMark().Role + ", " + o.Identity().ID
	}
	inUse := func(kind string, o cloud.Marked) {
		c.fault("The cluster has a second %s in the role %s, and %s may be in use. Delete it, or remove its mark.", kind, o.OwnerMark().Role, o.Identity().ID)
	}
	drop := func(kind string, in cloud.Collection, o cloud.Object, marked cloud.Marked, idle bool) {
		if idle {
			c.delete(words(kind, marked), "", nil, in, o)
		} else {
			inUse(kind, marked)
		}
	}
	for _, o := range c.seen.Networks.spares() {
		drop("network", cloud.Networks, o.Object, o, true)
	}
	for _, o := range c.seen.SubnetPools.spares() {
		drop("subnet pool", cloud.SubnetPools, o.Object, o, true)
	}
	for _, o := range c.seen.Routers.spares() {
		drop("router", cloud.Routers, o.Object, o, !slices.Contains(c.seen.AttachedRouters, o.ID))
	}
	for _, o := range c.seen.SecurityGroups.spares() {
		drop("security group", cloud.SecurityGroups, o.Object, o, true)
	}
	for _, o := range c.seen.Ports.spares() {
		drop("port", cloud.Ports, o.Object, o, o.DeviceID == "")
	}
	for _, o := range c.seen.FloatingIPs.spares() {
		drop("floating IP", cloud.FloatingIPs, o.Object, o, o.PortID == "")
	}
	for _, o := range c.seen.Balancers.spares() {
		c.disrupt(words("load balancer", o), "", nil, func(ctx context.Context, r *run) error { return r.balancers().Delete(ctx, o) })
	}
	for _, o := range c.seen.ServerGroups.spares() {
		c.disrupt(words("server group", o), "", nil, func(ctx context.Context, r *run) error { return r.Cloud.DeleteServerGroup(ctx, o) })
	}
	for _, o := range c.seen.Servers.spares() {
		if o.Status != cloud.ServerFailed {
			inUse("server", o)
			continue
		}
		c.disrupt(words("server", o), "", nil, func(ctx context.Context, r *run) error { return r.deleteServers(ctx, []cloud.Server{o}) })
	}
}
