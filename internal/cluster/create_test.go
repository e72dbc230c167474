package cluster

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/planner"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func TestEveryShapeOfReachability(t *testing.T) {
	for name, test := range map[string]struct {
		masters                 int
		balancer, nodeIPs       bool
		apiIP                   string
		floatingIPs, balancers  int
		publicAPI, masterHasOne bool
	}{
		"everything floating":         {masters: 3, balancer: true, nodeIPs: true, floatingIPs: 5, balancers: 1, publicAPI: true, masterHasOne: true},
		"API only":                    {masters: 5, balancer: true, apiIP: "true", floatingIPs: 1, balancers: 1, publicAPI: true},
		"nodes only":                  {masters: 1, balancer: true, nodeIPs: true, apiIP: "false", floatingIPs: 2, balancers: 1, masterHasOne: true},
		"nothing":                     {masters: 3, balancer: true, balancers: 1},
		"no Octavia, all floating":    {masters: 1, nodeIPs: true, floatingIPs: 2, publicAPI: true, masterHasOne: true},
		"no Octavia, API only":        {masters: 1, apiIP: "true", floatingIPs: 1, publicAPI: true, masterHasOne: true},
		"no Octavia, nothing floats ": {masters: 1},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, simcloud.Config{NoOctavia: !test.balancer})
			f.config.MasterCount, f.config.MasterLBEnabled, f.config.FloatingIPEnabled = &test.masters, &test.balancer, &test.nodeIPs
			f.config.Labels[spec.PublicAPILabel] = test.apiIP
			f.apply()

			census := simtest.Census(f.World)
			f.equal("servers, floating IPs, load balancers, members",
				[]int{census["server"], census["floatingip"], census["loadbalancer"], census["member"]},
				[]int{test.masters + 1, test.floatingIPs, test.balancers, test.balancers * test.masters})
			f.equal("API is public", !strings.HasPrefix(f.record.Summary().APIURL, "https://10.0.0."), test.publicAPI)
			f.equal("master has a floating IP", f.server("prod-master-0").FloatingIP != "", test.masterHasOne)
			f.equal("health", f.record.Health(), model.Healthy)
			f.equal("warnings", f.warnings, nil)
			f.destroy()
		})
	}
}

func TestServersAreMadeAsConfigured(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.config.MasterCount, f.config.NodeCount, f.config.Keypair = new(3), new(0), "ops"
	f.config.NodeGroups = map[string]spec.NodeGroup{"big": {Flavor: "m1.large", Image: "other", AvailabilityZones: []string{"zone-b"}}}
	f.config.Labels = map[string]string{spec.AvailabilityZone: "nova,zone-b", spec.BootVolumeSize: "30", spec.BootVolumeType: "fast"}
	otherImage := f.AddImage("other")
	f.apply()

	zones, actions := map[string]string{}, map[string]string{}
	for _, s := range f.Servers() {
		zones[s.Name], actions[s.Name] = s.Zone, f.Payload(s.ID).Variable("ACTION")
		node, _ := f.record.Spec.Settings.NodeNamed(s.Name)
		role := map[bool]string{true: "masters", false: "soft-anti-affinity/" + node.Group}[node.Master()]
		f.equal(s.Name+" in its server group", s.GroupID != "" && s.GroupID == f.record.Observed.ServerGroups.Get(role).ID, true)
		f.equal(s.Name+" volume, key, config drive", []any{s.VolumeSize, s.VolumeType, s.KeyName, s.ConfigDrive}, []any{30, "fast", "ops", true})
		f.equal(s.Name+" sealing key left in Nova", s.Metadata[boot.KeyName], "")
	}
	f.equal("zones", zones, map[string]string{"prod-master-0": "nova", "prod-master-1": "zone-b", "prod-master-2": "nova", "prod-big-0": "zone-b"})
	f.equal("actions", actions, map[string]string{"prod-master-0": "init", "prod-master-1": "join-master", "prod-master-2": "join-master", "prod-big-0": "join-worker"})
	f.equal("image of the group", f.server("prod-big-0").ImageID, otherImage)
	f.equal("flavor of the group", f.server("prod-big-0").FlavorID, f.record.State.Applied.Flavors["m1.large"])
	f.equal("untagged objects", f.plan().Changes().Lines(), nil)
	f.destroy()
}

func TestBareMetalNeedsNoServerGroupOrConsole(t *testing.T) {
	f := newFixture(t, simcloud.Config{NoConsole: true})
	f.config.Template.ServerType = "bm"
	f.apply()
	f.equal("server groups", simtest.Census(f.World)["server_group"], 0)
	f.equal("nodes not seen ready", len(f.record.State.Boots), 0)
}

func TestConsolesAreTheSignalWhereTheAPIIsOutOfReach(t *testing.T) {
	for name, floating := range map[string]bool{"private": false, "public": true} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, simcloud.Config{})
			f.manager.APIProxy, f.config.FloatingIPEnabled, f.config.NodeCount = nil, &floating, new(6)
			f.apply()
			f.equal("health", f.record.Health(), model.Unknown)
			f.equal("warned that the API does not answer", len(f.warnings) == 1, floating)
		})
	}
}

func TestWithoutWaitingNoConsoleIsRead(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.manager.WaitForReady = false
	f.apply()
	f.equal("console read", slices.ContainsFunc(f.Calls(), on(http.MethodPost, "/action")), false)
	f.equal("server", f.server("prod-worker-0").Status, "ACTIVE")
}

func TestRoutedDriverGetsItsAddressPairs(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.config.Labels["flannel_backend"] = "host-gw"
	f.apply()
	for _, port := range f.record.Observed.Ports.All() {
		if len(port.AddressPairs) != 1 || port.AddressPairs[0].Range != "10.100.0.0/16" {
			t.Errorf("port %s has the pairs %v, want the pod range", port.Name, port.AddressPairs)
		}
	}
}

func TestAllowListIsEnforcedByAmphoraOrElseBySecurityGroup(t *testing.T) {
	for provider, onListener := range map[string][]string{"amphora": {"10.0.0.0/24", "192.0.2.0/24"}, "ovn": nil} {
		t.Run(provider, func(t *testing.T) {
			f := newFixture(t, simcloud.Config{OctaviaProviders: []string{provider}})
			f.config.Labels[spec.APISources] = "192.0.2.7/24, 192.0.2.0/24"
			f.config.Labels[spec.EtcdBalancer] = "true"
			f.apply()

			f.equal("listener's allow-list", model.SortedSet(f.record.Observed.Balancers.Get(model.RoleAPI).Tree.Listeners[0].Sources), onListener)
			inGroup := slices.ContainsFunc(f.record.Observed.SecurityGroups.Get(model.RoleMasters).Rules, func(r cloud.Rule) bool { return r.RemoteRange == "192.0.2.0/24" })
			f.equal("range is in the masters' group", inGroup, provider == "ovn")
			f.equal("etcd has an address", strings.HasSuffix(f.record.Summary().EtcdURL, ":2379"), true)
			f.destroy()
		})
	}
}

func TestWhatWasLentOutlivesTheCluster(t *testing.T) {
	f := newFixture(t, simcloud.Config{OctaviaProviders: []string{"ovn"}})
	subnet := f.lend("192.168.7.0/24", true)
	ip := simtest.Must(f.manager.Cloud.CreateFloatingIP(f.Context(), cloud.OwnerTag{}, f.publicID(), ""))(t)
	group := simtest.Must(f.manager.Cloud.CreateSecurityGroup(f.Context(), cloud.OwnerTag{}, "prod-workers"))(t)
	before := f.Objects()

	f.config.FixedNetwork, f.config.APIFloatingIP, f.config.SecurityGroups = "mine", ip.Address.String(), []string{group.ID}
	f.apply()
	summary := f.record.Summary()
	f.equal("subnet and API", []string{summary.SubnetID, summary.APIURL}, []string{subnet.ID, "https://" + ip.Address.String() + ":6443"})
	f.equal("lent router is shown", summary.RouterID != "", true)
	f.equal("node is on the subnet", subnet.CIDR.Contains(netip.MustParseAddr(f.server("prod-worker-0").Address)), true)
	f.equal("port has the user's group", slices.Contains(f.record.Observed.Ports.Get("node/prod-worker-0").SecurityGroups, group.ID), true)
	f.destroy(before...)
}

func TestAnotherMemberCanGrowAndDestroyTheCluster(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.config.Keypair = "ops"
	f.apply()

	f.manager.Cloud = simtest.Connect(t, f.AddUser("colleague", simcloud.DefaultProject))
	f.config.NodeCount = new(2)
	f.apply()
	added := f.server("prod-worker-1")
	f.equal("keypair, which is not the colleague's", added.KeyName, "")
	f.equal("keys in the user-data", f.Payload(added.ID).Config.SSHKeys, f.Payload(f.server("prod-worker-0").ID).Config.SSHKeys)
	f.equal("number of keys", len(f.Payload(added.ID).Config.SSHKeys), 1)
	f.destroy()
}

func TestObservingTakesNoMoreCallsForMoreNodes(t *testing.T) {
	f := newFixture(t, simcloud.Config{PageSize: 1000})
	calls := func(workers int) int {
		f.config.NodeCount = &workers
		f.apply()
		before := len(f.Calls())
		f.plan()
		return len(f.Calls()) - before
	}
	f.equal("calls of a plan at 25 workers and at 1", []int{calls(1), calls(25)}, []int{13, 13})
}

func TestSealingKeyLeavesNovaWhileOtherServersAreYetToBeMade(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.config.NodeCount = new(2)
	unsealing, unsealed := context.WithCancel(t.Context())
	defer unsealed()
	// The last server waits for the first one's key to go, so the apply fails if the key waits for the last server.
	f.Inject(simcloud.Fault{Until: unsealing.Done(), Match: func(c simcloud.Call) bool {
		if on(http.MethodDelete, "/metadata/"+boot.KeyName)(c) {
			unsealed()
		}
		return on(http.MethodPost, "/servers")(c) && strings.Contains(c.Body, "prod-worker-1")
	}})
	f.apply()
}

func TestNodesAreAwaitedOnceTheAPIHasItsAddress(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	steps := planner.Create(f.want()).Steps
	making := func(pattern reconcile.Key) int {
		i := slices.IndexFunc(steps, func(s reconcile.Step[*task.Env]) bool { return reconcile.Steps[*task.Env]{s}.Has(pattern) })
		if i < 0 {
			t.Fatalf("no step has %v", pattern)
		}
		return i
	}
	boot, pointing := making(reconcile.Key{Kind: "boot"}), making(reconcile.Key{Action: reconcile.Update, Kind: "floating IP"})
	f.equal("the boot's wait comes after the floating IP", slices.Contains(steps.Order()[boot], pointing), true)
}

func TestNoWorkerIsMadeBeforeTheLastPort(t *testing.T) {
	f := newFixture(t, simcloud.Config{PageSize: 100})
	f.config.NodeCount, f.config.FloatingIPEnabled = new(2*20+1), new(false)
	f.apply()
	calls := f.Calls()
	firstWorker := slices.IndexFunc(calls, func(c simcloud.Call) bool {
		return on(http.MethodPost, "/servers")(c) && strings.Contains(c.Body, `"prod-worker-`)
	})
	f.equal("ports are made after the first worker", slices.ContainsFunc(calls[firstWorker:], on(http.MethodPost, "/ports")), false)
}

func TestServersAreAwaitedWithoutTheirDetails(t *testing.T) {
	f := newFixture(t, simcloud.Config{ServerBuild: 20 * simtest.Pace.Second})
	f.check(f.tryApply())
	details := slices.DeleteFunc(f.Calls(), func(c simcloud.Call) bool { return !on(http.MethodGet, "/servers/detail")(c) })
	f.equal("detailed lists, one before the create and one after", len(details), 2)
}
