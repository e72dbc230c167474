package cluster

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/graph"
)

// strangerPolls gives Octavia a moment to take its own ports away.
const strangerPolls = 5

type anchorFate bool

const (
	keepAnchor   anchorFate = true
	deleteAnchor anchorFate = false
)

// Delete removes all that has the cluster's mark, and what programs in the cluster
// have made for it. It goes on past what it cannot remove, and can be run again.
func (m Manager) Delete(ctx context.Context, record *Record) error {
	return m.clear(ctx, record, deleteAnchor)
}

func (m Manager) clear(ctx context.Context, record *Record, anchor anchorFate) error {
	m.destroying = true
	if err := m.Retry(ctx, func(ctx context.Context) error { return m.observe(ctx, record) }); err != nil {
		return err
	}
	for _, d := range record.Seen.Defaced {
		if !d.TagOnly {
			m.Warn("An object without its mark is left alone", "The cluster made "+d.String()+", but its mark was removed. Delete it yourself if it is not wanted.")
		}
	}
	if why := record.Seen.SecretsError; why != "" && !cloud.Unclear(record.Seen.secretsFault) {
		m.Warn("The cluster's keys may be left in Barbican", fmt.Sprintf("Delete the secrets named %q yourself.%s", record.Owner.Mark(roleKeys), why))
	}
	done := cleared{nodeVolumes: record.view().nodeVolumes()}
	return m.loop(ctx, record, graph.KeepGoing, func(error) (Plan, error) { return teardown(record, anchor, &done), nil }, m.observe)
}

// teardown is Compare's mirror: the plan from what is there to nothing.
func teardown(record *Record, anchor anchorFate, done *cleared) Plan {
	c := newComparison(record, record.Applied)
	if servers := slices.DeleteFunc(c.seen.Servers.All(), func(s cloud.Server) bool { return c.seen.unmarked(s.ID) }); len(servers) > 0 {
		c.add("delete "+count(len(servers), "server"), keyServers, nil, func(ctx context.Context, r *run) error {
			return r.deleteServersWith(ctx, servers, r.deleteServerAndPort)
		})
	}
	for _, ip := range c.seen.FloatingIPs.All() {
		c.delete("release floating IP "+ip.Address.String(), keyFloatingIPs, nil, cloud.FloatingIPs, ip.Object)
	}
	for _, lb := range c.seen.Balancers.All() {
		c.add("delete load balancer "+lb.Name, keyBalancer, nil, func(ctx context.Context, r *run) error { return r.balancers().Delete(ctx, lb) })
	}
	for _, group := range c.seen.ServerGroups.All() {
		c.add("delete the server group", keyServerGroup, []string{keyServers}, func(ctx context.Context, r *run) error {
			return r.Cloud.DeleteServerGroup(ctx, group)
		})
	}
	for _, port := range c.seen.Ports.All() {
		if !c.seen.unmarked(port.DeviceID) && !c.seen.unmarked(port.ID) {
			c.add("delete port "+port.Name, keyPorts, []string{keyServers}, func(ctx context.Context, r *run) error {
				if !r.seen.Ports.Has(port.Mark.Role) {
					return nil // it went with its server
				}
				return r.Cloud.Delete(ctx, cloud.Ports, port.Object)
			})
		}
	}
	c.leftovers(done)
	c.teardownNetwork()
	for _, group := range c.seen.SecurityGroups.All() {
		if group.Mark.Role != roleMasters {
			c.deleteGroup(group, keyGroups, []string{keyPorts})
		}
	}
	for _, secret := range c.seen.Secrets {
		c.add("delete the keys from Barbican", keySecrets, []string{keyServers}, func(ctx context.Context, r *run) error {
			return r.Cloud.DeleteSecret(ctx, cloud.Secret{ID: secret.ID})
		})
	}
	if err := c.seen.secretsFault; cloud.Unclear(err) {
		c.add("", keySecrets, nil, func(context.Context, *run) error { return err })
	}
	c.revocations(engine.Credential{})
	// The anchor goes last: while anything is left, the name stays taken.
	everything := []string{keyCredentials, keySecrets, keyVolumes, keyLeftovers, keyServers, keyFloatingIPs, keyBalancer, keyServerGroup, keyPorts, keyRouter, keySubnetPool, keyNetwork, keyGroups}
	for _, group := range c.seen.SecurityGroups.All() {
		if group.Mark.Role == roleMasters && anchor == deleteAnchor {
			c.deleteGroup(group, "", everything)
		}
	}
	return c.Plan
}

// deleteGroup names the ports of others that keep a security group from being deleted.
func (c *comparison) deleteGroup(group cloud.SecurityGroup, key string, after []string) {
	if c.seen.unmarked(group.ID) {
		return
	}
	c.add("delete security group "+group.Name, key, after, func(ctx context.Context, r *run) error {
		refusal := r.Cloud.Delete(ctx, cloud.SecurityGroups, group.Object)
		if !cloud.HasStatus(refusal, http.StatusConflict) {
			return refusal
		}
		ports, _ := r.Cloud.ListPorts(ctx, "") // without them, the refusal must do
		if ports = slices.DeleteFunc(ports, func(p cloud.Port) bool { return !slices.Contains(p.SecurityGroups, group.ID) }); len(ports) == 0 {
			return refusal
		}
		return fmt.Errorf("security group %s is on ports that are not the cluster's, and they were left alone:%s\n\nTake the group off them, and destroy again", group.Name, describePorts(ports))
	})
}

func describePorts(ports []cloud.Port) string {
	var list strings.Builder
	for _, p := range ports {
		fmt.Fprintf(&list, "\n  port %s (name %q, address %s, owner %q, device %q)", p.ID, p.Name, p.Address(), p.DeviceOwner, p.DeviceID)
	}
	return list.String()
}

// deleteServerAndPort spares Nova the unbinding of the port, which costs Neutron as much as deleting it.
// A port that is left, such as one whose floating IP is being released, has a later step of its own.
func (r *run) deleteServerAndPort(ctx context.Context, server cloud.Server) error {
	if err := r.Cloud.DeleteServer(ctx, server); err != nil {
		return err
	}
	role := server.OwnerMark().Role
	port := r.seen.Ports.Get(role)
	if port.DeviceID == server.ID && !r.seen.unmarked(port.ID) && !r.seen.FloatingIPs.Has(role) && r.Cloud.Delete(ctx, cloud.Ports, port.Object) == nil {
		r.seen.Ports.forget(map[string]bool{port.ID: true})
	}
	return nil
}

func (c *comparison) teardownNetwork() {
	const keyVacated = "vacated"
	users := []string{keyPorts, keyFloatingIPs, keyBalancer, keyLeftovers}
	for _, network := range c.seen.Networks.All() {
		if !c.seen.unmarked(network.ID) || c.planned(users...) {
			c.add("", keyVacated, users, func(ctx context.Context, r *run) error { return r.checkVacated(ctx, network) })
		}
	}
	// Only after that check, so that a stranger's server keeps its route.
	vacated := append([]string{keyVacated}, users...)
	for _, router := range c.seen.Routers.All() {
		if slices.Contains(c.seen.AttachedRouters, router.ID) {
			c.add("detach the subnet from router "+router.Name, keyRoute, vacated, func(ctx context.Context, r *run) error {
				return r.Cloud.DetachSubnet(ctx, router, r.subnetID())
			})
		}
		if subnet := c.seen.Subnets.Get(roleServices); c.seen.ServicesRouted {
			c.add("detach subnet "+subnet.Name+" from router "+router.Name, keyRoute, vacated, func(ctx context.Context, r *run) error {
				return r.Cloud.DetachSubnet(ctx, router, subnet.ID)
			})
		}
		c.delete("delete router "+router.Name, keyRouter, append([]string{keyRoute}, vacated...), cloud.Routers, router.Object)
	}
	for _, subnet := range c.seen.Subnets.All() {
		c.delete("delete subnet "+subnet.Name, keySubnet, append([]string{keyRoute}, vacated...), cloud.Subnets, subnet.Object)
	}
	for _, pool := range c.seen.SubnetPools.All() {
		c.delete("delete subnet pool "+pool.Name, keySubnetPool, users, cloud.SubnetPools, pool.Object)
	}
	for _, network := range c.seen.Networks.All() {
		c.delete("delete network "+network.Name, keyNetwork, []string{keySubnet, keySubnetPool, keyVacated}, cloud.Networks, network.Object)
	}
}

// checkVacated names the ports of others that keep the cluster's network from being deleted.
func (r *run) checkVacated(ctx context.Context, network cloud.Network) error {
	ours := func(p cloud.Port) bool {
		// DHCP, and OVN's metadata port, go with the network.
		return p.DeviceOwner == "network:dhcp" || p.DeviceOwner == "network:distributed" ||
			slices.ContainsFunc(r.seen.Routers.All(), func(router cloud.Router) bool { return router.ID == p.DeviceID })
	}
	polls := 0
	return r.Poll(ctx, func() (string, error) {
		ports, err := r.Cloud.ListPorts(ctx, network.ID)
		ports = slices.DeleteFunc(ports, ours)
		if err == nil && polls == 0 {
			err = r.balancers().ReleaseStrayVIPs(ctx, ports)
		}
		if polls++; err != nil || len(ports) == 0 || polls < strangerPolls {
			return wordsIf(len(ports), "%s to leave the network", "port"), err
		}
		return "", fmt.Errorf("network %s still has ports that are not the cluster's, and they were left alone:%s\n\nRemove them, or what they belong to, and destroy again",
			network.Name, describePorts(ports))
	})
}
