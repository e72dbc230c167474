package cluster

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func (f *fixture) useNativePods() {
	f.config.Template.NetworkDriver, f.config.Labels[addon.AgentImageLabel] = "neutron", "registry.example/bay-agent"
}

// playAgent makes one object of each kind that the agent of that cluster does.
func (f *fixture) playAgent(cluster cloud.Owner, vipSubnet string) {
	c, ctx, agent, seen := f.manager.Cloud, f.Context(), cluster.Agent(), f.record.Observed
	network := simtest.Must(c.CreateNetwork(ctx, agent.TagFor("namespace/u1"), "prod shop"))(f.T)
	group := simtest.Must(c.CreateSecurityGroup(ctx, agent.TagFor("group/1"), "prod open"))(f.T)
	owner := cluster.AgentService("prod.shop.web", "u2")
	lb := simtest.Must(c.CreateLoadBalancer(ctx, cloud.BalancerSpec{OwnerTag: owner.TagFor("load-balancer"), Name: owner.Name, SubnetID: vipSubnet}))(f.T)
	f.check(f.manager.Octavia().Await(ctx, lb))
	simtest.Must(c.CreateFloatingIP(ctx, owner.TagFor("floating-ip"), f.publicID(), lb.VIPPortID))(f.T)
	if cluster != f.record.State.Owner {
		return
	}
	subnet := simtest.Must(c.CreatePooledSubnet(ctx, network, seen.SubnetPools.Get(model.RolePods).ID, f.record.Spec.Settings.DriverNeeds().Pods.CIDR))(f.T)
	f.check(c.AttachSubnet(ctx, f.record.Router(), subnet.ID))
	ports := simtest.Must(c.CreatePorts(ctx, []cloud.Port{
		{Object: cloud.Object{OwnerTag: agent.TagFor("pool/prod-master-0")}, NetworkID: network.ID, FixedIPs: []cloud.FixedIP{{SubnetID: subnet.ID}}, SecurityGroups: []string{group.ID}},
		{Object: cloud.Object{OwnerTag: agent.TagFor("kept/u1/1")}, NetworkID: f.record.NetworkID(), FixedIPs: []cloud.FixedIP{{SubnetID: f.record.SubnetID()}}},
	}))(f.T)
	if trunk := simtest.Must(c.GetTrunk(ctx, seen.Ports.Get("node/prod-master-0")))(f.T); trunk.ID != "" {
		f.check(c.AddSubPorts(ctx, trunk, []cloud.SubPort{{PortID: ports[0].ID, VLAN: 1}}))
	} else {
		f.check(c.AttachPort(ctx, f.server("prod-master-0").ID, ports[0]))
	}
}

func TestNativePodsGetTheirStaticPartAndADestroyTakesTheRest(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.useNativePods()
	f.config.Labels["neutron_kube_proxy_enabled"] = "false"
	f.apply()
	seen := f.record.Observed
	services := seen.Subnets.Get(model.RoleServices)
	f.equal("the Services' gateway", services.Gateway, netip.MustParseAddr("10.254.255.254"))
	port := simtest.Must(f.manager.Cloud.CreatePorts(t.Context(), []cloud.Port{{NetworkID: services.NetworkID, FixedIPs: []cloud.FixedIP{{SubnetID: services.ID}}}}))(t)[0]
	f.equal("the first address that Neutron hands out", port.Address(), netip.MustParseAddr("10.254.128.0"))
	f.check(f.manager.Cloud.Delete(t.Context(), cloud.Ports, port.Object))

	files := f.Payload(f.server("prod-master-0").ID).Files
	for text, wanted := range map[string][]string{
		files["cluster.yaml"]:    {`serviceSubnet: "10.254.0.0/17"`, "proxy: {disabled: true}"},
		files["components.yaml"]: {"maxPods: 110"},
		files["cni.json"]:        {"\"cniVersion\": \"1.0.0\",\n  \"plugins\"", `"type": "bay-agent"`, `"allowMetadata": false`},
		f.applied():              {"registry.example/bay-agent:v1", "-subnet-pool=" + seen.SubnetPools.Get(model.RolePods).ID, "-vip-subnet=" + services.ID},
	} {
		for _, part := range wanted {
			f.equal("whether the cluster is told "+part, strings.Contains(text, part), true)
		}
	}

	before := f.Objects()
	f.playAgent(cloud.Owner{Kind: model.Kind, Name: "prod", ID: "another"}, f.lend("10.9.0.0/24", true).ID)
	bystanders := slices.DeleteFunc(f.Objects(), func(o simcloud.Object) bool { return slices.Contains(before, o) })
	f.playAgent(f.record.State.Owner, services.ID)
	plan := f.plan()
	f.equal("the plan beside the agent's objects", append(plan.Changes().Lines(), plan.Warnings...), nil)

	f.check(f.manager.Cloud.DetachSubnet(t.Context(), seen.Routers.Get(model.RoleRouter), f.vacated(services)))
	f.config.Labels["neutron_warm_ports"] = "5"
	f.equal("the plan", f.plan().Changes().Lines(), []string{"attach subnet prod-services to the router", "update the agent"})
	f.apply()

	f.record.Spec.Settings.Driver, f.record.Observed = "flannel", &model.Observed{} // as when another state clears an abandoned cluster
	f.record.Spec.Settings.Labels = spec.Cluster{Template: spec.Template{COE: spec.Kubernetes}}.Settle(nil).Labels
	f.destroy(bystanders...)
}

func TestNativePodsBorrowTheRouterOfAnExistingSubnet(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	c, ctx := f.manager.Cloud, t.Context()
	network := simtest.Must(c.CreateNetworkWithin(ctx, cloud.OwnerTag{}, "small", 1300))(t)
	lent := simtest.Must(c.CreateSubnet(ctx, cloud.Subnet{NetworkID: network.ID, CIDR: netip.MustParsePrefix("10.8.0.0/24")}))(t)
	f.useNativePods()
	f.config.Template.FixedSubnet = lent.ID
	simtest.WantError(t, f.problems(), "no router is the gateway")
	router := simtest.Must(c.CreateRouter(ctx, cloud.OwnerTag{}, "mine", f.publicID()))(t)
	f.check(c.AttachSubnet(ctx, router, lent.ID))
	f.check(c.AttachSubnet(ctx, router, f.lend("10.100.7.0/24", false).ID))
	simtest.WantError(t, f.problems(), "10.100.0.0/16 overlaps 10.100.7.0/24 of subnet mine", "neutron_network_cidr")

	before := f.Objects()
	f.config.Labels["neutron_network_cidr"] = "10.101.0.0/16"
	f.apply()
	f.equal("the MTU of the Services' network, and the routers", []int{f.record.Observed.Networks.Get(model.RoleServices).MTU, f.count("router")}, []int{1300, 1})
	for _, flag := range []string{"-router=" + router.ID, "-mtu=1300"} {
		f.equal("whether the agent is told "+flag, strings.Contains(f.applied(), flag), true)
	}
	f.playAgent(f.record.State.Owner, f.record.Observed.Subnets.Get(model.RoleServices).ID)
	f.loseState("prod")
	f.equal("the plan after an import", f.plan().Changes().Lines(), nil)
	f.record.Spec.ExistingRouter = model.ExistingRouter{} // as when another state clears an abandoned cluster
	f.destroy(before...)
}

func TestClustersOnOneRouterGetNoRangeTwice(t *testing.T) {
	first := newFixture(t, simcloud.Config{})
	second, lent := fixtureIn(t, first.World, first.Env()), first.lend("10.8.0.0/24", true)
	for _, f := range []*fixture{first, second} {
		f.useNativePods()
		f.config.Template.FixedSubnet = lent.ID
	}
	second.config.Name, second.config.Labels[spec.ServiceRange], second.config.Labels["neutron_network_cidr"] = "other", "10.253.0.0/16", "10.100.128.0/17"
	planned := second.want()
	first.apply()
	const clash = "10.100.128.0/17 overlaps 10.100.0.0/16 of cluster prod"
	simtest.WantError(t, second.problems(), clash)
	_, err := second.manager.Create(t.Context(), planned)
	simtest.WantError(t, err, clash)
}

func TestAPlanSaysWhenTheNodesHaveLeftTheExistingRouter(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	lent := f.lend("10.8.0.0/24", true)
	f.useNativePods()
	f.config.Template.FixedSubnet = lent.ID
	f.apply()
	for _, ip := range f.record.Observed.FloatingIPs.All() {
		f.check(f.manager.Cloud.Disassociate(t.Context(), ip))
	}
	f.check(f.manager.Cloud.DetachSubnet(t.Context(), f.record.Router(), lent.ID))
	simtest.WantError(t, errors.New(strings.Join(f.plan().Warnings, " ")), "no longer on router "+f.record.Router().ID)
}

func TestPortsOnOtherNetworksTakeNoAddressOfAnExistingSubnet(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.useNativePods()
	f.config.MasterLBEnabled, f.config.Template.FixedSubnet = new(false), f.lend("10.8.0.0/28", true).ID
	f.config.NodeCount = new(5)
	f.apply()
	f.equal("the servers", len(f.Servers()), 6)
}

func TestANetworkIsMadeWithinTheCloudsMTU(t *testing.T) {
	f := newFixture(t, simcloud.Config{MTU: 1442})
	f.equal("its MTU", simtest.Must(f.manager.Cloud.CreateNetworkWithin(t.Context(), cloud.OwnerTag{}, "jumbo", 9000))(t).MTU, 1442)
}

func TestSweepNativePodsOnAnExistingSubnet(t *testing.T) {
	simtest.Sweep(t, func(t *testing.T) simtest.Subject {
		s := newSwept(t, 1, 0)
		s.useNativePods()
		s.config.MasterLBEnabled, s.config.Template.FixedSubnet = new(false), s.lend("10.8.0.0/24", true).ID
		s.bystanders = s.Objects()
		subject := s.subject()
		subject.Only = "network"
		return subject
	})
}

func TestTrunksAreTheDefaultOnlyWhereTheCloudHasThem(t *testing.T) {
	f := newFixture(t, simcloud.Config{NoExtensions: []string{"trunk"}})
	f.useNativePods()
	f.apply()
	f.equal("the trunks", f.count("trunk"), 0)
	f.equal("whether a node takes 20 pods", strings.Contains(f.Payload(f.server("prod-master-0").ID).Files["components.yaml"], "maxPods: 20"), true)
	f.config.Labels["neutron_binding"] = "trunk"
	simtest.WantError(t, f.problems(), "neutron_binding", "trunk")
	delete(f.config.Labels, "neutron_binding")
	f.playAgent(f.record.State.Owner, f.record.Observed.Subnets.Get(model.RoleServices).ID)
	f.destroy()
}

func TestANewBindingReplacesTheNodes(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.useNativePods()
	f.config.Labels["neutron_binding"] = "interface"
	f.apply()
	for _, step := range []struct {
		binding string
		trunks  int
	}{{"trunk", len(f.names())}, {"interface", 0}} {
		before := f.server("prod-worker-0").ID
		f.config.Labels["neutron_binding"] = step.binding
		f.apply()
		f.equal("the trunks, and whether the worker stayed", []any{f.count("trunk"), f.server("prod-worker-0").ID == before}, []any{step.trunks, false})
	}
	f.destroy()
}

func (f *fixture) count(kind string) int {
	return lo.CountBy(f.Objects(), func(o simcloud.Object) bool { return o.Kind == kind })
}

// vacated takes the floating IPs off a subnet, which could not leave its router with them.
func (f *fixture) vacated(subnet cloud.Subnet) string {
	for _, ip := range simtest.Must(cloud.List[cloud.FloatingIP](f.Context(), f.manager.Cloud, cloud.FloatingIPs))(f.T) {
		if _, made := ip.OwnerTag.MadeIn(f.record.State.Owner); made {
			f.check(f.manager.Cloud.Disassociate(f.Context(), ip))
		}
	}
	return subnet.ID
}

func TestSweepNativePods(t *testing.T) {
	simtest.Sweep(t, func(t *testing.T) simtest.Subject {
		s := newSwept(t, 1, 0)
		s.useNativePods()
		s.config.MasterLBEnabled = new(false)
		subject := s.subject()
		subject.Only = "network"
		return subject
	})
}

func TestSweepDestroyOfNativePods(t *testing.T) {
	simtest.Sweep(t, func(t *testing.T) simtest.Subject {
		s := newSwept(t, 1, 0)
		s.useNativePods()
		s.config.MasterLBEnabled = new(false)
		s.check(s.tryApply())
		s.playAgent(s.record.State.Owner, s.record.Observed.Subnets.Get(model.RoleServices).ID)
		s.destroying = true
		return s.subject()
	})
}
