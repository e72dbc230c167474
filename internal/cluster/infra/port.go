package infra

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	port reconcile.Kind = "port"
	// Masters' ports are made in a call of their own, as the load balancer waits for their addresses.
	masterPorts reconcile.Kind = "masters' ports"
	workerPorts reconcile.Kind = "workers' ports"

	// portsPerCall keeps a bulk request within the minute that proxies before Neutron allow.
	portsPerCall = 20
)

var ports = kind[cloud.Port]{
	noun: port, in: cloud.Ports, onNetwork: true,
	of:   func(o *model.Observed) *model.Set[cloud.Port] { return &o.Ports },
	list: listPorts, plan: planPorts, holds: one[cloud.Port](cloud.PortQuota),
	inUse:   func(_ *model.Cluster, p cloud.Port) bool { return p.DeviceID != "" },
	idle:    func(_ *model.Cluster, p cloud.Port) bool { return p.DeviceID == "" },
	destroy: destroyPorts,
}

// listPorts also finds the routers on the nodes' subnet.
func listPorts(ctx context.Context, o *observer, known []cloud.Port) ([]cloud.Port, error) {
	networkIDs := []string{cmp.Or(o.Spec.ExistingSubnet.NetworkID, o.Observed.Subnets.Get(model.RoleSubnet).NetworkID)}
	// An apply that was killed may have put a group on a subnet that no state knows of.
	if len(o.Spec.GroupSubnets)+len(o.State.Baseline().GroupSubnets) > 0 || o.InFlight.GroupSubnets || mayHaveAttachments(o.Cluster) ||
		(o.InFlight.Destroying && o.Spec.Settings.ExistingNetwork()) {
		networkIDs = append(networkIDs, "")
	}
	all, err := o.Cloud.ConfirmedPorts(ctx, known, networkIDs...)
	var routerIDs []string
	for _, p := range all {
		if p.IsRouterInterfaceOn(o.SubnetID()) {
			routerIDs = append(routerIDs, p.DeviceID)
		}
	}
	o.Observed.AttachedRouters, o.listedPorts = slices.Sorted(slices.Values(routerIDs)), all
	return all, err
}

func planPorts(p *task.Plan, nodes model.Roster) {
	refuseMoves(p, nodes.Staying)
	missing := nodes.Staying.Except(p.HasPort)
	further := lo.SumBy(nodes.Staying, func(n spec.Node) int {
		had := lo.Ternary(p.HasPort(n), len(p.State.Applied.Settings.Group(n.Group).Networks), 0)
		return max(0, len(p.Spec.Settings.Group(n.Group).Networks)-had)
	})
	p.Quota.Take(cloud.Amounts{cloud.PortQuota: len(missing)})
	p.Quota.TakeElsewhere(cloud.Amounts{cloud.PortQuota: further})
	// The calls take turns, or they would compete for addresses.
	afterAll := task.After{nodesSubnet(p), ipv6Subnet(p), securityGroup.Any(), masterPorts.Any(), workerPorts.Any()}
	create := func(k reconcile.Kind, all model.Nodes) {
		for some := range slices.Chunk(all, portsPerCall) {
			change := k.Create(strings.Join(some.Names(), ", ")).As("create " + phrase.Count(len(some), "port") + ", for {name}")
			p.Add(change, afterAll, func(ctx context.Context, e *task.Env) error { return CreatePorts(ctx, e, some) })
		}
	}
	create(masterPorts, missing.Masters())
	create(workerPorts, missing.Workers())

	for _, node := range nodes.Staying {
		change, after := port.Update(node.Name), task.After{securityGroup.Any()}
		switch _, differs := wantedPort(p.Cluster, node); {
		// For a new port this is the read-back, and adds the pairs that a bulk request cannot.
		case !p.HasPort(node) && node.Master():
			change, after = change.Hidden(), append(after, masterPorts.Any())
		case !p.HasPort(node):
			// No worker boots before the last call, which takes thrice as long while Neutron binds servers.
			change, after = change.Hidden(), append(after, workerPorts.Any())
		case p.Port(node).Unfiltered():
			change = change.To("port security").As("switch port security back on for port {name}")
		case differs:
			change = change.As("set the security groups and address pairs of port {name}")
		default:
			continue
		}
		p.Add(change, after, func(ctx context.Context, e *task.Env) error { return UpdatePort(ctx, e, node) })
	}
}

// refuseMoves keeps a group on its subnet, as a replaced worker keeps its port.
func refuseMoves(p *task.Plan, nodes model.Nodes) {
	moved := nodes.Where(func(n spec.Node) bool {
		subnetID, _ := p.SubnetOf(n)
		named := p.Spec.Settings.Group(n.Group).Subnet+p.State.Applied.Settings.Group(n.Group).Subnet != ""
		return named && p.HasPort(n) && !slices.ContainsFunc(p.Port(n).FixedIPs, func(ip cloud.FixedIP) bool { return ip.SubnetID == subnetID })
	})
	for _, node := range lo.UniqBy(moved, func(n spec.Node) string { return n.Group }) {
		p.Refuse("move group "+node.Group+" to another subnet", "Its nodes would lose their addresses. Add a group of another name there, and then remove this one.")
	}
}

// PlanSurplusPort deletes the port of a node that is not wanted, after its server.
func PlanSurplusPort(p *task.Plan, surplus cloud.Port) {
	if !p.Observed.Disowned(surplus.ID) {
		p.Add(port.Delete(model.NodeName(surplus)).As("delete the port of {name}"), task.After{Server.Any()}, func(ctx context.Context, e *task.Env) error {
			return deletePort(ctx, e, surplus)
		})
	}
}

// CreatePorts makes those of nodes in one call.
func CreatePorts(ctx context.Context, e *task.Env, nodes model.Nodes) error {
	wanted := make([]cloud.Port, len(nodes))
	for i, node := range nodes {
		subnetID, networkID := e.SubnetOf(node)
		wanted[i] = cloud.Port{
			Object:         cloud.Object{Name: node.Name, OwnerTag: e.TagFor(model.NodeRole(node))},
			NetworkID:      networkID,
			FixedIPs:       []cloud.FixedIP{{SubnetID: subnetID}},
			SecurityGroups: groupsOf(e.Cluster, node),
		}
		servesAPI := e.State.Provisioned && node.Master() && !e.Spec.Settings.LoadBalancer
		if servesAPI {
			wanted[i].FixedIPs[0].Address = e.State.Endpoints.API // the workers know no other
		}
		if ipv6 := e.IPv6Subnet(node.Group); ipv6.ID != "" {
			wanted[i].FixedIPs = append(wanted[i].FixedIPs, cloud.FixedIP{SubnetID: ipv6.ID, Address: lo.Ternary(servesAPI && !ipv6.Derived, e.State.Endpoints.IPv6API, netip.Addr{})})
		}
	}
	made, err := e.Cloud.CreatePorts(ctx, wanted)
	for _, p := range made {
		err = e.Observed.Ports.Keep(p, err)
	}
	return err
}

// UpdatePort makes a node's port what it should be.
func UpdatePort(ctx context.Context, e *task.Env, node spec.Node) error {
	if wanted, differs := wantedPort(e.Cluster, node); differs {
		return e.Observed.Ports.Keep(e.Cloud.UpdatePort(ctx, wanted))
	}
	return nil
}

// DeletePortsAndIPs deletes what is left of nodes without a server. The port goes last, as it is what makes a node present.
func DeletePortsAndIPs(ctx context.Context, e *task.Env, nodes ...spec.Node) error {
	for _, node := range nodes {
		if ip := e.Observed.FloatingIPs.Get(model.NodeRole(node)); ip.ID != "" {
			if err := e.Cloud.Delete(ctx, cloud.FloatingIPs, ip.Object); err != nil {
				return err
			}
		}
		if p := e.Port(node); p.ID != "" {
			if err := deletePort(ctx, e, p); err != nil {
				return err
			}
			e.Observed.Ports.Forget(p)
		}
	}
	return nil
}

func groupsOf(c *model.Cluster, node spec.Node) []string {
	role := model.RoleWorkers
	if node.Master() {
		role = model.RoleMasters
	}
	return model.SortedSet(append(c.Spec.Additions(node.Group).Groups, cmp.Or(c.Observed.SecurityGroups.Get(role).ID, role)))
}

// wantedPort returns a node's port as it should be. Security groups and address
// pairs that others have added stay.
func wantedPort(c *model.Cluster, node spec.Node) (p cloud.Port, differs bool) {
	p = c.Port(node)
	others := lo.Without(p.SecurityGroups, c.Withdrawn(node.Group).Groups...)
	groups := model.SortedSet(append(others, groupsOf(c, node)...))
	differs = p.Unfiltered() || !slices.Equal(groups, model.SortedSet(p.SecurityGroups))
	p.SecurityGroups = groups

	needs := c.Spec.Settings.DriverNeeds()
	for _, pods := range withIPv6(c, needs.Pods.CIDR.String()) {
		if needs.Routed && !slices.ContainsFunc(p.AddressPairs, func(pair cloud.AddressPair) bool { return pair.Range == pods }) {
			p.AddressPairs, differs = append(slices.Clone(p.AddressPairs), cloud.AddressPair{Range: pods}), true
		}
	}
	return p, differs
}

func destroyPorts(p *task.Plan) {
	for _, doomed := range p.Observed.Ports.All() {
		if !p.Observed.Disowned(doomed.DeviceID) && !p.Observed.Disowned(doomed.ID) {
			p.Add(port.Delete(doomed.Name), AfterServers, func(ctx context.Context, e *task.Env) error {
				if !e.Observed.Ports.Has(doomed.OwnerTag.Role) {
					return nil // it went with its server
				}
				return e.Cloud.DeletePort(ctx, doomed)
			})
		}
	}
}

func describePorts(all []cloud.Port) string {
	var list strings.Builder
	for _, p := range all {
		fmt.Fprintf(&list, "\n  port %s (name %q, address %s, owner %q, device %q)", p.ID, p.Name, p.Address(), p.DeviceOwner, p.DeviceID)
	}
	return list.String()
}
