package main

import (
	"errors"
	"fmt"
	"net/http"
	"sync"

	"golang.org/x/sync/errgroup"
)

// This file is the limit: it makes the baselines' objects with the fewest calls, side
// by side where it can. It checks nothing, tags nothing, and keeps the IDs in memory.

const callsAtOnce = 8

func together(steps ...func()) {
	var running sync.WaitGroup
	for _, step := range steps {
		running.Go(step)
	}
	running.Wait()
}

func forEach(items []reply, do func(i int, item reply)) {
	var running errgroup.Group
	running.SetLimit(callsAtOnce)
	for i, item := range items {
		running.Go(func() error { do(i, item); return nil })
	}
	_ = running.Wait() // api keeps the error
}

type bareCluster struct {
	*api
	masters, workers int

	public, network, subnet, router, balancer, address string
	groups                                             [2]string
	ports, servers                                     []reply
}

func (c *bareCluster) apply() {
	var image, flavor string
	together(func() {
		c.public = c.get(c.neutron, "networks?name=public").first("networks").text("id")
		c.router = c.create(c.neutron, "routers", object{"external_gateway_info": object{"network_id": c.public}}).text("id")
	}, func() {
		c.network, c.subnet = c.makeSubnet("10.0.0.0/22")
	}, c.makeGroups, func() {
		image = c.get(c.glance, "images?name=noop").first("images").text("id")
		for _, f := range c.get(c.nova, "flavors").list("flavors") {
			if f.text("name") == "m1.tiny" {
				flavor = f.text("id")
			}
		}
	})
	together(c.makePorts, func() {
		c.call(c.neutron, http.MethodPut, "routers/"+c.router+"/add_router_interface", object{"subnet_id": c.subnet})
	})
	together(c.makeAPI, func() {
		c.servers = make([]reply, len(c.ports))
		forEach(c.ports, func(i int, port reply) {
			c.servers[i] = c.create(c.nova, "servers", object{
				"name": fmt.Sprint("bare-", i), "imageRef": image, "flavorRef": flavor, "config_drive": true, "networks": []object{{"port": port.text("id")}},
			})
		})
		c.await(func() int { return len(c.get(c.nova, "servers?name=^bare-&status=BUILD").list("servers")) })
		if len(c.get(c.nova, "servers?name=^bare-&status=ACTIVE").list("servers")) != len(c.ports) {
			c.fail(errors.New("not every server is ACTIVE"))
		}
	})
}

func (a *api) makeSubnet(cidr string) (network, subnet string) {
	network = a.create(a.neutron, "networks", object{"name": "bare"}).text("id")
	return network, a.create(a.neutron, "subnets", object{"network_id": network, "cidr": cidr, "ip_version": 4}).text("id")
}

func (c *bareCluster) makeGroups() {
	type opening struct {
		protocol    string
		first, last int
	}
	both := []opening{{"tcp", 22, 22}, {"tcp", 10250, 10250}, {"udp", 8472, 8472}}
	for i, own := range [][]opening{{{"tcp", 6443, 6443}, {"tcp", 2379, 2380}}, {{"tcp", 30000, 32767}}} {
		c.groups[i] = c.create(c.neutron, "security-groups", object{"name": "bare"}).text("id")
		var rules []object
		for _, o := range append(own, both...) {
			rules = append(rules, object{
				"security_group_id": c.groups[i], "direction": "ingress", "remote_ip_prefix": "10.0.0.0/22",
				"protocol": o.protocol, "port_range_min": o.first, "port_range_max": o.last,
			})
		}
		c.call(c.neutron, http.MethodPost, "security-group-rules", object{"security_group_rules": rules})
	}
}

func (c *bareCluster) makePorts() {
	ports := make([]object, c.masters+c.workers)
	for i := range ports {
		ports[i] = object{"network_id": c.network, "security_groups": []string{c.groups[min(1, i/c.masters)]}}
	}
	c.ports = c.call(c.neutron, http.MethodPost, "ports", object{"ports": ports}).list("ports")
}

func (c *bareCluster) makeAPI() {
	var addresses []string
	for _, port := range c.ports[:min(c.masters, len(c.ports))] {
		addresses = append(addresses, port.first("fixed_ips").text("ip_address"))
	}
	lb := c.makeBalancer(c.subnet, listener(6443, 6443, addresses))
	c.balancer = lb.text("id")
	c.address = c.create(c.neutron, "floatingips", object{"floating_network_id": c.public, "port_id": lb.text("vip_port_id")}).text("id")
}

func listener(port, target int, addresses []string) object {
	var members []object
	for _, address := range addresses {
		members = append(members, object{"address": address, "protocol_port": target})
	}
	// Octavia tells the pools of a populated load balancer apart by their names.
	return object{"protocol": "TCP", "protocol_port": port, "default_pool": object{
		"name": fmt.Sprint(port), "protocol": "TCP", "lb_algorithm": "ROUND_ROBIN", "members": members,
		"healthmonitor": object{"type": "TCP", "delay": 5, "timeout": 5, "max_retries": 5},
	}}
}

func (a *api) makeBalancer(subnet string, listeners ...object) reply {
	lb := a.create(a.octavia, "lbaas/loadbalancers", object{"vip_subnet_id": subnet, "listeners": listeners})
	a.awaitBalancer(lb.text("id"), "ACTIVE")
	return lb
}

func (a *api) deleteBalancer(id string) {
	a.delete(a.octavia, "lbaas/loadbalancers/"+id+"?cascade=true")
	a.awaitBalancer(id, "")
}

func (a *api) awaitBalancer(id, status string) {
	a.awaitStatus(status, func() string {
		return a.get(a.octavia, "lbaas/loadbalancers/"+id).get("loadbalancer").text("provisioning_status")
	})
}

// read lists all that a refresh must see.
func (c *bareCluster) read() {
	reads := []func(){func() { c.get(c.nova, "servers/detail?name=^bare-") }, func() { c.get(c.octavia, "lbaas/loadbalancers/"+c.balancer+"/status") }}
	for _, path := range []string{"networks/" + c.network, "subnets/" + c.subnet, "routers/" + c.router, "security-groups", "floatingips", "ports?network_id=" + c.network} {
		reads = append(reads, func() { c.get(c.neutron, path) })
	}
	together(reads...)
}

func (c *bareCluster) destroy() {
	together(func() {
		c.delete(c.neutron, "floatingips/"+c.address)
		c.deleteBalancer(c.balancer)
		c.call(c.neutron, http.MethodPut, "routers/"+c.router+"/remove_router_interface", object{"subnet_id": c.subnet})
		c.delete(c.neutron, "routers/"+c.router)
	}, func() {
		forEach(c.servers, func(i int, server reply) {
			c.delete(c.nova, "servers/"+server.text("id"))
			c.delete(c.neutron, "ports/"+c.ports[i].text("id")) // at once, which spares Nova the unbinding
		})
		c.await(func() int { return len(c.get(c.nova, "servers?name=^bare-").list("servers")) })
	})
	together(
		func() { c.delete(c.neutron, "networks/"+c.network) },
		func() { c.delete(c.neutron, "security-groups/"+c.groups[0]) },
		func() { c.delete(c.neutron, "security-groups/"+c.groups[1]) },
	)
}

// makeService returns the ID of its load balancer.
func (a *api) makeService(subnet string) string {
	var addresses []string
	for i := range 10 {
		addresses = append(addresses, fmt.Sprint("10.9.0.", 100+i))
	}
	var listeners []object
	for i := range 5 {
		listeners = append(listeners, listener(8000+i, 9000+i, addresses))
	}
	return a.makeBalancer(subnet, listeners...).text("id")
}
