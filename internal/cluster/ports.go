package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// portsPerCall keeps a bulk request within the minute that proxies before Neutron allow.
const portsPerCall = 20

func (c *comparison) ports() {
	missing := where(c.nodes, func(n spec.Node) bool { return !c.seen.Ports.Has(nodeRole(n)) })
	c.take(cloud.Amounts{cloud.PortQuota: len(missing)})
	// Masters have a call of their own, as the load balancer waits for their addresses. The calls
	// take turns, or they would compete for addresses.
	calls := slices.Collect(slices.Chunk(where(missing, spec.Node.Master), portsPerCall))
	calls = slices.AppendSeq(calls, slices.Chunk(where(missing, func(n spec.Node) bool { return !n.Master() }), portsPerCall))
	isNew, previous := map[string]bool{}, keySubnet
	for _, nodes := range calls {
		key := keyPorts + " from " + nodes[0].Name
		if nodes[0].Master() {
			key = keyMasterPorts
		}
		words := fmt.Sprintf("create %s, for %s", count(len(nodes), "port"), strings.Join(names(nodes), ", "))
		c.add(words, key, []string{previous, keyGroups}, func(ctx context.Context, r *run) error { return r.createPorts(ctx, nodes) })
		for _, node := range nodes {
			isNew[node.Name] = true
		}
		previous = key
	}

	for _, node := range c.nodes {
		words, after := "", []string{keyGroups}
		switch _, differs := c.wantedPort(node); {
		case isNew[node.Name] && node.Master():
			after = append(after, keyMasterPorts)
		case isNew[node.Name]:
			// No worker boots before the last call, which takes thrice as long while Neutron binds servers.
			after = append(after, previous)
		case c.seen.Ports.Get(nodeRole(node)).Unfiltered():
			words = "switch port security back on for port " + node.Name
		case differs:
			words = "set the security groups and address pairs of port " + node.Name
		default:
			continue
		}
		// For a new port this is the read-back, and adds the pairs that a bulk request cannot.
		c.add(words, keyPortUpdate+nodeRole(node), after, func(ctx context.Context, r *run) error { return r.updatePort(ctx, node) })
	}
}

func (r *run) updatePort(ctx context.Context, node spec.Node) error {
	port, differs := r.wantedPort(node)
	if !differs {
		return nil
	}
	return r.seen.Ports.Keep(r.Cloud.UpdatePort(ctx, port))
}

func (r *run) createPorts(ctx context.Context, nodes []spec.Node) error {
	ports := make([]cloud.Port, len(nodes))
	for i, node := range nodes {
		ports[i] = cloud.Port{
			Object:         cloud.Object{Name: node.Name, Mark: r.mark(nodeRole(node))},
			NetworkID:      r.networkID(),
			FixedIPs:       []cloud.FixedIP{{SubnetID: r.subnetID()}},
			SecurityGroups: r.groupsOf(node),
		}
		if r.record.Served && node.Master() && !r.want.Settings.LoadBalancer {
			ports[i].FixedIPs[0].Address = r.record.Endpoints.API // the workers know no other
		}
	}
	made, err := r.Cloud.CreatePorts(ctx, ports)
	for _, port := range made {
		err = r.seen.Ports.Keep(port, err)
	}
	return err
}

func (v view) groupsOf(node spec.Node) []string {
	role := roleWorkers
	if node.Master() {
		role = roleMasters
	}
	return sortedSet(slices.AppendSeq([]string{cmp.Or(v.seen.SecurityGroups.Get(role).ID, role)}, maps.Values(v.want.SecurityGroups)))
}

// wantedPort returns a node's port as it should be. Security groups and address
// pairs that others have added stay.
func (v view) wantedPort(node spec.Node) (port cloud.Port, differs bool) {
	port = v.seen.Ports.Get(nodeRole(node))
	others := slices.DeleteFunc(slices.Clone(port.SecurityGroups), func(id string) bool { return slices.Contains(v.record.AddedGroups, id) })
	groups := sortedSet(append(others, v.groupsOf(node)...))
	differs = port.Unfiltered() || !slices.Equal(groups, sortedSet(port.SecurityGroups))
	port.SecurityGroups = groups

	needs := v.want.Settings.DriverNeeds()
	pods := needs.Pods.CIDR.String()
	if needs.Routed && !slices.ContainsFunc(port.AddressPairs, func(p cloud.AddressPair) bool { return p.Range == pods }) {
		port.AddressPairs, differs = append(slices.Clone(port.AddressPairs), cloud.AddressPair{Range: pods}), true
	}
	return port, differs
}
