package acceptance

import (
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
)

func TestAccPrivate(t *testing.T) {
	s := newScenario(t, "cluster.tf")
	s.set(map[string]any{"floating_ip_enabled": false})
	s.run(s.create(func(c *cluster) {
		equal(t, "floating IPs", s.footprint.ids("floatingips"), nil)
		equal(t, "status", c.attributes["status"], "CREATE_COMPLETE")
		// With the API out of reach, only the consoles can have ended the wait.
		equal(t, "health_status", c.attributes["health_status"], "UNKNOWN")
		equal(t, "nodes", len(c.nodes()), 2)
		for _, n := range c.nodes() {
			equal(t, "the console of "+n.name, boot.ReadConsole(s.cloud.console(t, n.serverID)), boot.Report{Step: "ready", Done: true})
		}
	}))
}
