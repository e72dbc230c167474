package simcloud

import (
	"fmt"
	"net/http"
	"strings"
)

const unlimited = -1

// defaultQuotas are far above OpenStack's own, so that a test meets only the limit that it sets.
var defaultQuotas = map[string]int{
	"network": 200, "subnet": 200, "subnetpool": unlimited, "trunk": unlimited, "router": 100, "port": 3000, "floatingip": 500,
	"security_group": 500, "security_group_rule": 5000,

	"instances": 1000, "cores": 8000, "ram": 16384000,
	"server_groups": 200, "server_group_members": 1000, "metadata_items": 128,

	"volumes": 1000, "gigabytes": 100000,

	"secrets": unlimited,

	"loadbalancer": unlimited, "listener": unlimited, "pool": unlimited, "member": unlimited, "healthmonitor": unlimited,
}

// SetQuota changes one limit for every project; see Config.Quotas. It panics on
// an unknown resource, which would otherwise leave a test proving nothing.
func (c *Cloud) SetQuota(resource string, limit int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.setQuota(resource, limit); err != nil {
		panic(err)
	}
}

func (c *Cloud) setQuota(resource string, limit int) error {
	if resource == "load_balancer" || resource == "health_monitor" { // Octavia takes both spellings.
		resource = strings.ReplaceAll(resource, "_", "")
	}
	if _, ok := c.quotas[resource]; !ok {
		return fmt.Errorf("simcloud: no quota is named %q", resource)
	}
	c.quotas[resource] = limit
	return nil
}

func (c *Cloud) overQuota(resource string, total int) bool {
	limit := c.quotas[resource]
	return limit != unlimited && total > limit
}

func (c *Cloud) showNeutronQuota(r *request) (any, error) {
	if r.id() != r.project {
		return nil, refuseAs(http.StatusForbidden, "AdminRequired",
			"User does not have admin privileges: Only admin is authorized to access quotas for another tenant.")
	}
	quota := object{}
	for name, used := range map[string]int{
		"network":             len(c.networks.ownedBy(r.project)),
		"subnetpool":          len(c.subnetPools.ownedBy(r.project)),
		"trunk":               len(c.trunks.ownedBy(r.project)),
		"subnet":              len(c.subnets.ownedBy(r.project)),
		"router":              len(c.routers.ownedBy(r.project)),
		"port":                len(c.ports.ownedBy(r.project)),
		"floatingip":          len(c.floatingIPs.ownedBy(r.project)),
		"security_group":      len(c.groups.ownedBy(r.project)),
		"security_group_rule": len(c.rules.ownedBy(r.project)),
	} {
		quota[name] = object{"limit": c.quotas[name], "used": used, "reserved": 0}
	}
	return object{"quota": quota}, nil
}

func (c *Cloud) computeUsage(project string) map[string]int {
	used := map[string]int{}
	for _, s := range c.servers.ownedBy(project) {
		used["instances"]++
		used["cores"] += s.flavor.VCPUs
		used["ram"] += s.flavor.RAM
	}
	return used
}

func (c *Cloud) checkComputeQuota(project string, f *flavor) error {
	used := c.computeUsage(project)
	for _, need := range []struct {
		name   string
		amount int
	}{{"instances", 1}, {"cores", f.VCPUs}, {"ram", f.RAM}} {
		if c.overQuota(need.name, used[need.name]+need.amount) {
			return refuse(http.StatusForbidden, "Quota exceeded for %[1]s: Requested %d, but already used %d of %d %[1]s",
				need.name, need.amount, used[need.name], c.quotas[need.name])
		}
	}
	return nil
}

func (c *Cloud) showNovaLimits(r *request) (any, error) {
	used := c.computeUsage(r.project)
	limits := c.quotas
	if c.cfg.UnifiedLimits {
		limits = map[string]int{"instances": c.quotas["instances"]}
	}
	return object{"limits": object{"rate": []any{}, "absolute": object{
		"maxTotalInstances":     limits["instances"],
		"maxTotalCores":         limits["cores"],
		"maxTotalRAMSize":       limits["ram"],
		"maxServerGroups":       limits["server_groups"],
		"maxServerGroupMembers": limits["server_group_members"],
		"maxServerMeta":         limits["metadata_items"],
		"totalInstancesUsed":    used["instances"],
		"totalCoresUsed":        used["cores"],
		"totalRAMUsed":          used["ram"],
		"totalServerGroupsUsed": len(c.serverGroups.ownedBy(r.project)),
	}}}, nil
}

func (c *Cloud) showOctaviaQuota(r *request) (any, error) {
	if r.id() != r.project {
		return nil, refuse(http.StatusForbidden, "Policy does not allow this request to be performed.")
	}
	quota := object{}
	for _, name := range []string{"load_balancer", "listener", "pool", "member", "health_monitor"} {
		quota[name] = c.quotas[strings.ReplaceAll(name, "_", "")]
	}
	return object{"quota": quota}, nil
}

func (c *Cloud) showCinderQuota(r *request) (any, error) {
	if r.id() != r.project {
		return nil, refuse(http.StatusForbidden, "Access was denied to this resource.")
	}
	used := map[string]int{"volumes": 0, "gigabytes": 0}
	for _, v := range c.volumes.ownedBy(r.project) {
		used["volumes"]++
		used["gigabytes"] += v.size
	}
	quota := object{"id": r.project}
	for name, n := range used {
		if quota[name] = c.quotas[name]; r.URL.Query().Get("usage") == "true" {
			quota[name] = object{"limit": c.quotas[name], "in_use": n, "reserved": 0}
		}
	}
	return object{"quota_set": quota}, nil
}

// checkOctaviaQuota takes the name of Octavia's model, such as "Load Balancer".
func (c *Cloud) checkOctaviaQuota(model string, used, more int) error {
	if more > 0 && c.overQuota(strings.ToLower(strings.ReplaceAll(model, " ", "")), used+more) {
		return refuse(http.StatusForbidden, "Quota has been met for resources: %s", model)
	}
	return nil
}
