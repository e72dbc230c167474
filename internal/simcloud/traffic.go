package simcloud

import (
	"net/netip"
	"slices"
)

// Behind returns the IDs of the servers that a connection to an address can reach: through a
// floating IP, through a load balancer's members that are switched on, or at a server's own port.
func (c *Cloud) Behind(address string) (serverIDs []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	target, _ := netip.ParseAddr(address) // no port has the zero one
	for _, front := range c.ports.where(func(p *port) bool {
		return p.has(target) || slices.ContainsFunc(c.floatingIPsOf(p), func(ip *floatingIP) bool { return ip.Address == target })
	}) {
		serverIDs = append(serverIDs, front.DeviceID)
		for _, m := range c.members.where(func(m *member) bool {
			return m.served() && m.lb.VIPPortID == front.ID
		}) {
			for _, p := range c.ports.where(func(p *port) bool { return p.network == front.network && p.has(m.Address) }) {
				serverIDs = append(serverIDs, p.DeviceID)
			}
		}
	}
	return serverIDs
}
