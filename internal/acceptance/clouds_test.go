package acceptance

import (
	"cmp"
	"context"
	"os"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/portsecurity"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"

	"terraform.local/local/terraform-provider-bay/internal/cloud/signin"
)

// These tests are about the ways in which clouds are set up.

// newIdleDesk is for a cluster whose servers need not boot.
func newIdleDesk(t *testing.T) desk {
	d := newDesk(newScenario(t, "clouds.tf"))
	d.set(vars{"image": cmp.Or(os.Getenv("BAY_TEST_NOOP_IMAGE"), need(t, "BAY_TEST_IMAGE")), "wait_for_ready": false})
	return d
}

func (d desk) cluster() *cluster { return newCluster(d.scenario, d.state()[clusterAddress]) }

// refusedEarly returns what an apply has said that must make nothing.
func (d desk) refusedEarly() string {
	d.t.Helper()
	d.footprint.begin(d.t)
	said := d.fail("apply", "-auto-approve")
	equal(d.t, "objects of a refused apply", len(d.footprint.trace(d.t)), 0)
	return said
}

// addSubnet makes a network with a subnet and no router, and returns the subnet's ID.
func addSubnet(t *testing.T, neutron *gophercloud.ServiceClient, cidr string, shared, portSecurity bool) string {
	t.Helper()
	ctx, options := context.WithoutCancel(t.Context()), networks.CreateOpts{Name: uniqueName()}
	if shared {
		options.Shared = &shared
	}
	network := must(networks.Create(ctx, neutron, portsecurity.NetworkCreateOptsExt{CreateOptsBuilder: options, PortSecurityEnabled: &portSecurity}).Extract())(t)
	t.Cleanup(func() { noError(t, networks.Delete(ctx, neutron, network.ID).Err) })
	return must(subnets.Create(ctx, neutron, subnets.CreateOpts{NetworkID: network.ID, CIDR: cidr, IPVersion: gophercloud.IPv4}).Extract())(t).ID
}

func TestAccCloudWithSoftDelete(t *testing.T) {
	needTrait(t, "soft-delete")
	d := newDesk(newScenario(t, "clouds.tf"))
	var doomed []node
	d.live(func() {
		first := d.cluster()
		worker := first.workers[0]
		noError(t, servers.Delete(t.Context(), d.cloud.nova, worker.serverID).Err)
		d.cloud.awaitStatus(t, worker.serverID, "SOFT_DELETED")
		d.succeed("apply", "-auto-approve")
		repaired := d.cluster()
		repaired.checkReady(t, 1, 1)

		d.set(vars{"rebuild": vars{worker.name: "1"}})
		d.succeed("apply", "-auto-approve")
		rebuilt := d.cluster()
		rebuilt.checkReady(t, 1, 1)
		equal(t, "the worker's address", rebuilt.workers[0].address, worker.address)
		doomed = append(rebuilt.nodes(), worker, repaired.workers[0])
	})
	for _, n := range doomed {
		contains(t, "what Nova says of "+n.name, servers.Get(t.Context(), d.cloud.nova, n.serverID).Err.Error(), "could not be found")
	}
}

func TestAccCloudWithUnifiedLimits(t *testing.T) {
	needTrait(t, "unified-limits")
	d := newIdleDesk(t)
	contains(t, "the plan", d.succeed("plan"), "Cannot check the quota", "unified limits")
	d.live(func() { equal(t, "nodes", len(d.cluster().nodes()), 2) })
}

func TestAccCloudWithoutDNS(t *testing.T) {
	needTrait(t, "no-dns")
	d := newDesk(newScenario(t, "clouds.tf"))
	contains(t, "the create", d.fail("apply", "-auto-approve"), "no name server", "dns_nameserver")
	d.set(vars{"dns_nameserver": need(t, "BAY_TEST_DNS_SERVER")})
	d.live(func() { d.cluster().checkReady(t, 1, 1) })
}

func TestAccCloudThatRefusesCredentials(t *testing.T) {
	needTrait(t, "no-credentials")
	d := newIdleDesk(t)
	d.label(map[string]string{"cloud_provider_enabled": "true"})
	contains(t, "the create", d.refusedEarly(), "cannot make the add-ons' credential", "application_credential")
}

func TestAccCloudWithARestrictedCredential(t *testing.T) {
	d, ctx := newIdleDesk(t), context.WithoutCancel(t.Context())
	if hasTrait("no-credentials") {
		t.Skip("the test can make no credential")
	}
	session := must(signin.Open(ctx, signin.Options{}, os.Getenv, nil))(t)
	credential := must(applicationcredentials.Create(ctx, session.Identity(), session.User.ID, applicationcredentials.CreateOpts{Name: d.name}).Extract())(t)
	t.Cleanup(func() {
		noError(t, applicationcredentials.Delete(ctx, session.Identity(), session.User.ID, credential.ID).Err)
	})
	d.Set(map[string]string{
		"OS_CLOUD": "", "OS_AUTH_URL": session.PublicAuthURL(), "OS_AUTH_TYPE": "v3applicationcredential",
		"OS_APPLICATION_CREDENTIAL_ID": credential.ID, "OS_APPLICATION_CREDENTIAL_SECRET": credential.Secret,
	})
	d.label(map[string]string{"cloud_provider_enabled": "true"})
	said := d.refusedEarly()
	contains(t, "the plan", said, "Cannot make the cluster's credential", "restricted application credential", `lacks = "application_credentials`)
}

func TestAccCloudWithPortSecurityOff(t *testing.T) {
	d := newIdleDesk(t)
	d.set(vars{"fixed_subnet": addSubnet(t, d.cloud.neutron, "10.78.0.0/24", false, false), "floating_ip_enabled": false})
	d.live(func() {
		contains(t, "what the subnet lacks", d.output("lacks"), "subnet_route")
		for _, n := range d.cluster().nodes() {
			port := must(ports.ExtractPorts(must(ports.List(d.cloud.neutron, ports.ListOpts{DeviceID: n.serverID}).AllPages(t.Context()))(t)))(t)[0]
			equal(t, "security groups of "+n.name, len(port.SecurityGroups), 1)
		}
	})
}

func TestAccCloudWithASharedNetwork(t *testing.T) {
	d, ctx := newIdleDesk(t), context.WithoutCancel(t.Context())
	operator := must(must(signin.Open(ctx, signin.Options{Cloud: need(t, "BAY_TEST_ADMIN_CLOUD")}, os.Getenv, nil))(t).Client(ctx, signin.Network))(t)
	d.set(vars{"fixed_subnet": addSubnet(t, operator, "10.78.0.0/24", true, false), "floating_ip_enabled": false})
	d.label(map[string]string{"flannel_backend": "host-gw"})
	contains(t, "the plan", d.refusedEarly(), "No port security", "Another project's network")

	d.set(vars{"fixed_subnet": addSubnet(t, operator, "10.79.0.0/24", true, true)})
	d.label(map[string]string{"flannel_backend": "vxlan"})
	d.live(func() { contains(t, "what the subnet lacks", d.output("lacks"), "subnet_control") })
}
