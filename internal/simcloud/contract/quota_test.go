package contract

import (
	"cmp"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"

	"terraform.local/local/terraform-provider-bay/internal/cloud/signin"
)

func TestMemberReadsNovasAndOctaviasLimits(t *testing.T) {
	c := connect(t)
	var nova struct {
		Limits struct{ Absolute map[string]*int }
	}
	check(t, get(c.nova, "limits", &nova))
	for _, name := range []string{
		"maxTotalInstances", "totalInstancesUsed", "maxTotalCores", "totalCoresUsed", "maxTotalRAMSize", "totalRAMUsed",
		"maxServerGroups", "totalServerGroupsUsed", "maxServerGroupMembers",
	} {
		equal(t, "whether Nova shows "+name, nova.Limits.Absolute[name] != nil, true)
	}
	var octavia struct{ Quota map[string]*int }
	check(t, get(c.client(t, signin.LoadBalancer), "lbaas/quotas/"+c.project, &octavia))
	q := octavia.Quota
	for i, limit := range []*int{cmp.Or(q["load_balancer"], q["loadbalancer"]), q["listener"], q["pool"], q["member"], cmp.Or(q["health_monitor"], q["healthmonitor"])} {
		if limit == nil {
			t.Errorf("Octavia does not show limit %d: %v", i, q)
		}
	}
}

func TestVolumeShowsItsMetadataAndCountsAgainstTheQuota(t *testing.T) {
	c := connect(t)
	cinder, metadata := c.client(t, signin.Volume), map[string]string{"cinder.csi.openstack.org/cluster": c.name}
	var made struct{ Volume volumes.Volume }
	check(t, post(cinder, "volumes", object{"volume": object{"name": c.name, "size": 1, "metadata": metadata}}, &made))
	t.Cleanup(func() {
		check(t, volumes.Delete(ctx, cinder, made.Volume.ID, nil).Err)
		c.await(t, "the volume to go", func() bool { return gone(volumes.Get(ctx, cinder, made.Volume.ID).Err) })
	})
	c.await(t, "the volume", func() bool { return must(volumes.Get(ctx, cinder, made.Volume.ID).Extract())(t).Status == "available" })
	equal(t, "metadata", must(volumes.Get(ctx, cinder, made.Volume.ID).Extract())(t).Metadata, metadata)

	type usage struct {
		Limit *int
		Used  int `json:"in_use"`
	}
	var reply struct {
		Set struct{ Volumes, Gigabytes usage } `json:"quota_set"`
	}
	check(t, get(cinder, "os-quota-sets/"+c.project+"?usage=true", &reply))
	for _, u := range []usage{reply.Set.Volumes, reply.Set.Gigabytes} {
		equal(t, "whether there are a limit and a use", u.Limit != nil && u.Used > 0, true)
	}
}
