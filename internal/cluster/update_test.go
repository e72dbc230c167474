package cluster

import (
	"slices"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/planner"
	"terraform.local/local/terraform-provider-bay/internal/netdriver"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simnode"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func TestEditsThatAreMadeInPlace(t *testing.T) {
	for name, test := range map[string]struct {
		edit func(*spec.Cluster)
		want []string
	}{
		"more workers": {func(c *spec.Cluster) { c.NodeCount = new(2) }, []string{
			"create 1 port, for prod-worker-1", "create a floating IP for prod-worker-1", "create worker prod-worker-1: m1.small, node",
		}},
		"SSH opened": {func(c *spec.Cluster) { c.Labels[spec.SSHSources] = "192.0.2.9/24" }, []string{
			"open tcp 22 on the masters to 192.0.2.0/24", "open tcp 22 on the workers to 192.0.2.0/24",
		}},
		"NodePorts opened": {func(c *spec.Cluster) { c.Labels[spec.NodePortSources] = spec.Anywhere }, []string{
			"open tcp 30000-32767 on the workers to 0.0.0.0/0", "open udp 30000-32767 on the workers to 0.0.0.0/0",
		}},
		"API narrowed": {func(c *spec.Cluster) { c.Labels[spec.APISources] = "192.0.2.0/24" }, []string{
			"let listener prod-api admit 10.0.0.0/24, 192.0.2.0/24: it admits anyone now",
		}},
		"a default spelt out": {func(c *spec.Cluster) { c.Labels[spec.CgroupDriver], c.Flavor = "systemd", "m1.small" }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, simcloud.Config{})
			f.apply()
			before := f.serverIDs()
			test.edit(&f.config)
			f.equal("plan", model.SortedSet(f.plan().Changes().Lines()), model.SortedSet(test.want))
			f.apply()
			for name, id := range before {
				f.equal("server "+name, f.server(name).ID, id)
			}
		})
	}
}

func TestNeitherARetiredImageNorANewDefaultChangesThePlan(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.config.Labels[spec.KubeTag] = "v1.33.0"
	f.apply()
	delete(f.config.Labels, spec.KubeTag)
	f.RemoveImage(f.record.State.Applied.Images["node"])
	f.AddImage("node")
	// As if this release's default were not the one that the cluster was made with.
	f.record.State.LabelDefaults[spec.KubeTag] = "v1.33.0"
	plan := f.plan()
	f.equal("plan", slices.Concat(plan.Changes().Lines(), plan.Errors), nil)
	f.equal("version", f.want().Settings.Labels[spec.KubeTag], "v1.33.0")
}

func TestLostWorkerComesBackOnItsPort(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.apply()
	old := f.server("prod-worker-0")
	f.deleteServer("prod-worker-0")
	f.equal("plan", f.plan().Changes().Lines(), []string{"create worker prod-worker-0: its server is gone; m1.small, node"})
	f.equal("health", f.record.Health(), model.Unhealthy)
	f.apply()
	now := f.server("prod-worker-0")
	f.equal("addresses", []string{now.Address, now.FloatingIP}, []string{old.Address, old.FloatingIP})
}

func TestStoppedServerIsStartedAndNeverReplaced(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.apply()
	before := f.serverIDs()
	f.StopServer(before["prod-master-0"])
	f.equal("plan", f.plan().Changes().Lines(), []string{"start the stopped server of prod-master-0"})
	f.apply()
	f.equal("servers", f.serverIDs(), before)
	f.equal("health and warnings", []any{f.record.Health(), len(f.warnings)}, []any{model.Healthy, 0})
}

func TestWorkerWhoseServerWasDeletedCanBeScaledIn(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.apply()
	before := simtest.Census(f.World)
	f.config.NodeCount = new(2)
	f.apply()
	f.deleteServer("prod-worker-1")
	f.config.NodeCount = new(1)
	f.apply()
	f.equal("objects", simtest.Census(f.World), before)
}

func TestDamageIsMendedAndAdditionsOfOthersStay(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.config.Labels["flannel_backend"] = "host-gw"
	f.apply()
	c, ctx, seen, servers, api := f.manager.Cloud, f.Context(), f.record.Observed, f.serverIDs(), f.record.Summary().APIURL

	port := seen.Ports.Get("node/prod-worker-0")
	port.AddressPairs = []cloud.AddressPair{{Range: "192.0.2.1"}}
	simtest.Must(c.UpdatePort(ctx, port))(t)
	workers := seen.SecurityGroups.Get(model.RoleWorkers)
	f.check(c.DeleteRule(ctx, workers.Rules[slices.IndexFunc(workers.Rules, func(r cloud.Rule) bool { return r.Protocol == "icmp" })]))
	theirs := cloud.Traffic{Direction: "ingress", EtherType: "IPv4", Protocol: "tcp", FirstPort: 80, LastPort: 80}
	f.check(c.CreateRules(ctx, workers, cloud.OwnerTag{}, []cloud.Traffic{theirs}))
	f.check(c.Delete(ctx, cloud.FloatingIPs, seen.FloatingIPs.Get("node/prod-worker-0").Object))
	f.check(f.manager.Octavia().Delete(ctx, seen.Balancers.Get(model.RoleAPI)))

	f.equal("plan", f.plan().Changes().Lines(), []string{
		"open icmp on the workers to 10.0.0.0/24",
		"set the security groups and address pairs of port prod-worker-0",
		"create load balancer prod-api: it is gone",
		"let listener prod-api admit anyone",
		"point the API's floating IP at it",
		"create a floating IP for prod-worker-0",
	})
	f.apply()
	seen = f.record.Observed
	f.equal("servers", f.serverIDs(), servers)
	f.equal("API", []any{f.record.Summary().APIURL, seen.Balancers.Get(model.RoleAPI).VIP}, []any{api, f.record.State.Endpoints.API})
	f.equal("address pairs", len(seen.Ports.Get("node/prod-worker-0").AddressPairs), 2)
	f.equal("their rule stays", slices.ContainsFunc(seen.SecurityGroups.Get(model.RoleWorkers).Rules, func(r cloud.Rule) bool { return r.Traffic == theirs }), true)
}

func TestUsersSecurityGroupComesOffAndAStrangersStaysOn(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	group := func(name string) string {
		return simtest.Must(f.manager.Cloud.CreateSecurityGroup(f.Context(), cloud.OwnerTag{}, name))(t).ID
	}
	group("mine")
	f.config.SecurityGroups = []string{"mine"}
	f.apply()
	port, theirs := f.record.Observed.Ports.Get("node/prod-worker-0"), group("theirs")
	port.SecurityGroups = append(port.SecurityGroups, theirs)
	simtest.Must(f.manager.Cloud.UpdatePort(f.Context(), port))(t)

	f.config.SecurityGroups = nil
	f.apply()
	f.equal("groups", model.SortedSet(f.record.Observed.Ports.Get("node/prod-worker-0").SecurityGroups), model.SortedSet([]string{theirs, f.record.Summary().WorkerGroupID}))
}

func TestScaleOutWhoseBootsAllFailCanBeCorrectedOrUndone(t *testing.T) {
	for name, groups := range map[string]map[string]spec.NodeGroup{"corrected": {"new": {NodeCount: new(3), Flavor: "m1.large"}}, "undone": nil} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, simcloud.Config{})
			f.apply()
			f.SetOutcome(func(node string) simnode.Outcome {
				return map[bool]simnode.Outcome{true: {Step: "install"}, false: {Step: "install", Cause: "no"}}[node == "prod-new-1"]
			})
			f.config.NodeGroups = map[string]spec.NodeGroup{"new": {NodeCount: new(3)}}
			simtest.WantError(t, f.tryApply(), "failed at boot step")
			f.SetOutcome(nil)
			f.config.NodeGroups = groups
			f.apply()
			f.equal("servers", len(f.Servers()), 2+3*len(groups))
		})
	}
}

func TestApplyDestroysNothingThatThePlanDidNotShow(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.apply()
	f.config.Labels[spec.SSHSources] = "192.0.2.0/24"
	f.plan()
	f.BreakBalancer(f.record.Observed.Balancers.Get(model.RoleAPI).ID)
	from := len(f.Calls())
	simtest.WantError(t, f.manager.Apply(f.Context(), f.record, f.want()), "would now also replace load balancer", "Plan again")
	f.equal("writes", f.writes(from), nil)
}

func TestNewNodesTakeTheImageThatHasReplacedARetiredOne(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.apply()
	old := f.server("prod-worker-0")
	f.RemoveImage(old.ImageID)
	f.config.NodeCount = new(2)
	from := len(f.Calls())
	simtest.WantError(t, f.tryApply(), `no active image named "node"`)
	f.equal("writes", f.writes(from), nil)

	image := f.AddImage("node")
	f.apply()
	f.equal("new node's image, old node", []string{f.server("prod-worker-1").ImageID, f.server("prod-worker-0").ID}, []string{image, old.ID})
	f.equal("refusals", f.plan().Errors, nil)
}

func TestEditsWithoutEffectAreNoChange(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.config.MasterLBEnabled, f.config.Template.PreJoinCommands = new(false), []string{"a\nb\n"}
	f.config.Labels = map[string]string{spec.OctaviaProvider: "ovn", spec.BootVolumeType: "fast"}
	f.apply()
	f.config.Labels, f.config.Template.PreJoinCommands = nil, []string{"\ufeffa\r\nb\r\n"}
	plan := f.plan()
	f.equal("changes and refusals", append(plan.Changes().Lines(), plan.Errors...), nil)
	f.equal("identity changes", len(planner.IdentityChanges(f.record.State, f.record.State.Region, f.config, nil, f.want())), 0)
}

func TestCustomDriversManifestIsPublishedByNewNodes(t *testing.T) {
	f := newFixture(t, simcloud.Config{PageSize: 100})
	declare := func(manifest string) {
		f.config.Template.NetworkDriverSpec = &spec.Driver{Driver: "custom", Custom: &netdriver.Declaration{Manifest: manifest, Routed: true}}
	}
	f.config.NodeCount = new(0)
	declare("first")
	f.apply()
	published := f.record.Observed.API.Published
	declare("second")
	f.applies("replace master prod-master-0: the network driver changed; prod-master-10 takes its place")
	f.equal("the manifest", f.Payload(f.server("prod-master-10").ID).Secret("driver.yaml"), "second")
	f.equal("whether it is applied again", f.record.Observed.API.Published != published, true)
	f.equal("address pairs", f.record.Observed.Ports.All()[0].AddressPairs[0].Range, "10.100.0.0/16")
	imported, _, err := f.manager.Import(f.Context(), "prod")
	f.check(err)
	f.equal("the manifest in the import metadata", imported.Spec.Settings.Custom.Manifest, "")
	f.config.Template.NetworkDriverSpec.Custom.Routed = false
	f.equal("edits that need a new cluster", len(planner.IdentityChanges(f.record.State, f.record.State.Region, f.config, nil, f.want())), 1)
}
