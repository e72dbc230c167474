package cluster

import (
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/infra"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

func TestCreatesThatTookEffectLateAreClearedAway(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.apply()
	before, v, c, ctx := f.Objects(), f.record, f.manager.Cloud, t.Context()
	simtest.Must(c.CreateLoadBalancer(ctx, infra.BalancerSpec(v, model.RoleAPI, v.Present().Masters())))(t)
	simtest.Must(c.CreateRouter(ctx, v.TagFor(model.RoleRouter), "prod", f.publicID()))(t)
	simtest.Must(c.CreateNetwork(ctx, v.TagFor(model.RoleNetwork), "prod"))(t)
	simtest.Must(c.CreateServerGroup(ctx, v.TagFor(model.RoleMasters), "anti-affinity"))(t)
	simtest.Must(c.CreateFloatingIP(ctx, v.TagFor(model.RoleAPI), f.publicID(), ""))(t)
	simtest.Must(c.CreatePorts(ctx, []cloud.Port{{
		Object: cloud.Object{OwnerTag: v.TagFor("node/prod-worker-0")}, NetworkID: v.NetworkID(), FixedIPs: []cloud.FixedIP{{SubnetID: v.SubnetID()}},
	}}))(t)
	simtest.ByHand(t, f.Cloud).Create(simtest.Neutron+"security-groups", simtest.Fields{"name": "prod-workers", "description": v.TagFor(model.RoleWorkers).String()})

	// Use alone must tell them apart, with the duplicates first at the last look.
	f.plan()
	seen := f.record.Observed
	seen.Networks.Fill(seen.Networks.Duplicates())
	seen.Routers.Fill(seen.Routers.Duplicates())
	seen.Balancers.Fill(seen.Balancers.Duplicates())
	seen.Ports.Fill(seen.Ports.Duplicates())
	seen.FloatingIPs.Fill(seen.FloatingIPs.Duplicates())
	seen.SecurityGroups.Fill(seen.SecurityGroups.Duplicates())
	seen.ServerGroups.Fill(seen.ServerGroups.Duplicates())
	f.apply()
	f.equal("objects", f.Objects(), before)
}
