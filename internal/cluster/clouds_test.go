package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/machine"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/planner"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// These tests are about the ways in which clouds are set up.

var bothProviders = []string{"amphora", "ovn"}

func (f *fixture) findings() (summaries []string) {
	f.Helper()
	_, problems := f.resolve()
	for _, p := range problems {
		summaries = append(summaries, map[bool]string{true: "warning: "}[p.Warning]+p.Summary)
	}
	return summaries
}

func TestSoftDeletedServersMakeWayAndGoForGood(t *testing.T) {
	f := newFixture(t, simcloud.Config{SoftDelete: true, PageSize: 100})
	f.config.Labels[spec.BootVolumeSize] = "10"
	f.apply()
	simtest.ByHand(t, f.Cloud).Delete(simtest.Nova + "servers/" + f.server("prod-worker-0").ID)
	f.apply()
	f.config.Flavor = "m1.medium"
	f.apply()
	f.equal("servers", simtest.Census(f.World)["server"], 2)
	f.destroy()
}

func TestARepairLeavesOtherSoftDeletedServersToBeRestored(t *testing.T) {
	f := newFixture(t, simcloud.Config{SoftDelete: true, PageSize: 100})
	f.config.MasterCount = new(3)
	f.apply()
	before, hand := f.serverIDs(), simtest.ByHand(t, f.Cloud)
	for _, name := range []string{"prod-master-0", "prod-master-1", "prod-worker-0"} {
		hand.Delete(simtest.Nova + "servers/" + before[name])
	}
	f.plan()
	err := machine.CreateServer(t.Context(), f.manager.Env(t.Context(), f.record), f.record.Spec.Settings.Node(spec.DefaultGroup, 0), false)
	simtest.WantError(t, err, reconcile.ErrLookAgain.Error())
	delete(before, "prod-worker-0")
	f.equal("the servers that are left", f.serverIDs(), before)
}

func TestLimitsThatAreNotRegisteredRefuseNothing(t *testing.T) {
	f := newFixture(t, simcloud.Config{UnifiedLimits: true})
	simtest.WantError(t, f.manager.CheckQuotas(t.Context(), planner.Create(f.want())).Unread, "cores, ram", "unified limits")
	f.SetQuota("instances", 1)
	f.refused("Nova's instances")
	f.SetQuota("instances", 2)
	f.apply()
}

func TestAUserWhoCanMakeNoCredentialLearnsItBeforeAnythingBoots(t *testing.T) {
	f := newFixture(t, simcloud.Config{Federated: true})
	f.config.Labels[addon.CloudProviderLabel] = "true"
	f.equal("findings", f.findings(), []string{"warning: A federated user's credential may not last"})
	simtest.WantError(t, f.tryApply(), "application_credential", "role assignment")
	f.equal("whether there is a state, and the objects", []any{f.record != nil, len(f.Objects())}, []any{false, 0})
	f.equal("whether a server was asked for", strings.Contains(fmt.Sprint(f.writes(0)), "/servers"), false)
}

func TestANewClusterMakesOneCredential(t *testing.T) {
	f := withCloudController(t)
	made := 0
	for _, call := range f.Calls() {
		if on("POST", "/application_credentials")(call) {
			made++
		}
	}
	f.equal("credentials made", made, 1)
}

func TestWhatAUserOrACloudLacksIsFound(t *testing.T) {
	for name, c := range map[string]struct {
		simcloud.Config
		want []string
	}{
		"a reader":                 {simcloud.Config{Swift: true, Roles: []string{"reader", "load-balancer_member"}}, []string{"The user may only read"}},
		"a member by another name": {simcloud.Config{Swift: true, Roles: []string{"reader", "tenant_admin"}}, nil},
		"no revisions":             {simcloud.Config{Swift: true, NoExtensions: []string{"revision-if-match"}}, []string{"warning: Neutron lacks revision-if-match"}},
		"no Swift":                 {simcloud.Config{}, []string{"Add-on without its service"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.Config)
			f.config.Template.RegistryEnabled = true
			f.equal("findings", f.findings(), c.want)
		})
	}
}

func TestNodesHavePortSecurityOnANetworkWithout(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	hand := simtest.ByHand(t, f.Cloud)
	network := hand.Create(simtest.Neutron+"networks", simtest.Fields{"name": "open", "port_security_enabled": false})
	hand.Create(simtest.Neutron+"subnets", simtest.Fields{"network_id": network["id"], "cidr": "10.7.0.0/24", "ip_version": 4, "enable_dhcp": false})
	f.config.FixedNetwork, f.config.FloatingIPEnabled = "open", new(false)
	f.equal("findings", f.findings(), []string{"warning: No name server", "warning: No route out"})
	f.apply()
	for _, port := range f.record.Observed.Ports.All() {
		f.equal("whether "+port.Name+" is unfiltered", port.Unfiltered(), false)
	}
}

func TestAnotherProjectsNetwork(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.AddSharedNetwork("open", "10.7.0.0/24", false)
	f.AddSharedNetwork("shared", "10.8.0.0/24", true)
	f.config.FixedNetwork, f.config.FloatingIPEnabled, f.config.Labels["flannel_backend"] = "open", new(false), "host-gw"
	f.equal("findings", f.findings(), []string{"No port security", "Another project's network"})
	f.config.FixedNetwork, f.config.MasterLBEnabled, f.config.Labels["flannel_backend"] = "shared", new(false), "vxlan"
	f.equal("findings", f.findings(), []string{"warning: Another project's network"})
	before := f.Objects()
	f.apply()
	f.destroy(before...)
}

func TestSecurityGroupsAreStatefulWhateverTheDefault(t *testing.T) {
	f := newFixture(t, simcloud.Config{StatelessGroups: true})
	f.apply()
	for _, group := range f.record.Observed.SecurityGroups.All() {
		f.equal("whether "+group.Name+" is stateful", *group.Stateful, true)
	}
	simtest.ByHand(t, f.Cloud).Create(simtest.Neutron+"security-groups", simtest.Fields{"name": "mine"})
	f.config.SecurityGroups = []string{"mine"}
	f.equal("findings", f.findings(), []string{"Stateless security group"})
}

func TestTheAPIsLoadBalancerTakesAFlavorAndAZoneAtItsAddress(t *testing.T) {
	f := newFixture(t, simcloud.Config{OctaviaProviders: bothProviders})
	f.apply()
	before, servers := f.record.Summary().APIURL, f.serverIDs()
	f.config.Labels[spec.BalancerFlavor], f.config.Labels[spec.BalancerZone] = "retired", "retired"
	f.equal("findings for what the operator has disabled", len(f.findings()), 2)
	f.config.Labels[spec.BalancerFlavor], f.config.Labels[spec.BalancerZone] = "ha", "lb-zone"
	simtest.WantError(t, fmt.Errorf("%q", f.plan().Warnings), "prod-api may still be serving", "flavor unset to")
	f.apply()
	lb := f.record.Observed.Balancers.Get(model.RoleAPI)
	f.equal("flavor, zone, address and servers", []any{lb.FlavorID != "", lb.Zone, f.record.Summary().APIURL, f.serverIDs()}, []any{true, "lb-zone", before, servers})

	f.BreakBalancer(lb.ID)
	simtest.WantError(t, fmt.Errorf("%q", f.plan().Warnings), "may still be serving", "ERROR")
	f.config.Labels[spec.OctaviaProvider] = cloud.OVN
	f.equal("findings", f.findings(), []string{"The load balancer cannot do this"})
}

func TestTheCloudControllerLearnsOfOVNWithoutALoadBalancerOfTheClusters(t *testing.T) {
	for _, providers := range [][]string{{"ovn"}, {"ovn", "amphora"}, bothProviders} {
		t.Run(fmt.Sprint(providers), func(t *testing.T) {
			f := newFixture(t, simcloud.Config{OctaviaProviders: providers, PageSize: 100})
			f.config.MasterLBEnabled, f.config.FloatingIPEnabled, f.config.Labels[addon.CloudProviderLabel] = new(false), new(false), "true"
			f.apply()
			f.equal("whether it is on OVN, and OVN's orphans", []any{f.record.OnOVN(), f.InOVN().Orphans}, []any{providers[0] == "ovn", 0})
			open := slices.ContainsFunc(f.record.Observed.SecurityGroups.Get(model.RoleWorkers).Rules, func(r cloud.Rule) bool {
				return r.FirstPort == 30000 && r.Canonical().RemoteRange == ""
			})
			f.equal("whether NodePorts admit anyone, which only a plan may decide", open, len(providers) == 1)
		})
	}
}

func TestAFlavorKeepsTheAPIOffOVNAndTheCloudControllerOnIt(t *testing.T) {
	f := newFixture(t, simcloud.Config{OctaviaProviders: []string{"ovn", "amphora"}, PageSize: 100})
	f.config.Labels[spec.BalancerFlavor], f.config.Labels[addon.CloudProviderLabel] = "ha", "true"
	f.apply()
	f.equal("the API's provider, and whether the default is OVN", []any{f.record.Observed.Balancers.Get(model.RoleAPI).Provider, f.record.DefaultIsOVN()}, []any{"amphora", true})
	f.config.Labels[spec.BalancerZone] = "lb-zone"
	f.apply()
	delete(f.config.Labels, spec.BalancerFlavor)
	f.apply()
	f.equal("findings without the flavor", len(f.findings()), 0)
}

func TestOVNsPortForChecksBlocksNoDestroy(t *testing.T) {
	f := newFixture(t, simcloud.Config{OctaviaProviders: []string{"ovn"}})
	f.apply()
	hand := simtest.ByHand(t, f.Cloud)
	hand.Delete(hand.Part("loadbalancer", "prod-api") + "?cascade=true")
	hand.ID("port", "ovn-lb-hm-"+f.record.SubnetID())
	f.destroy()
}
