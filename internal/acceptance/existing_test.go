package acceptance

import (
	"context"
	"crypto/ed25519"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/keypairs"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/mtu"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
	"golang.org/x/crypto/ssh"
)

// existingMTU is below that of any cloud's own networks.
const existingMTU = 1380

// existing is what a user had before the cluster. The clean-ups delete each
// object, and so fail the test if the destroy has taken one.
type existing struct {
	name, networkID, subnetID, routerID, floatingIP, publicKey string
}

func createExisting(t *testing.T, p *project, externalNetwork string) existing {
	t.Helper()
	ctx, name := context.WithoutCancel(t.Context()), uniqueName()
	external := p.networkID(t, externalNetwork)
	undo := func(what string, remove func() error) {
		t.Cleanup(func() {
			if err := remove(); err != nil {
				t.Errorf("removing the existing %s: %v", what, err)
			}
		})
	}

	network := must(networks.Create(ctx, p.neutron, mtu.CreateOptsExt{CreateOptsBuilder: networks.CreateOpts{Name: name}, MTU: existingMTU}).Extract())(t)
	undo("network", func() error { return networks.Delete(ctx, p.neutron, network.ID).Err })
	subnet := must(subnets.Create(ctx, p.neutron, subnets.CreateOpts{Name: name, NetworkID: network.ID, CIDR: "10.77.0.0/24", IPVersion: gophercloud.IPv4}).Extract())(t)
	undo("subnet", func() error { return subnets.Delete(ctx, p.neutron, subnet.ID).Err })
	router := must(routers.Create(ctx, p.neutron, routers.CreateOpts{Name: name, GatewayInfo: &routers.GatewayInfo{NetworkID: external}}).Extract())(t)
	undo("router", func() error { return routers.Delete(ctx, p.neutron, router.ID).Err })
	must(routers.AddInterface(ctx, p.neutron, router.ID, routers.AddInterfaceOpts{SubnetID: subnet.ID}).Extract())(t)
	undo("router interface", func() error {
		return routers.RemoveInterface(ctx, p.neutron, router.ID, routers.RemoveInterfaceOpts{SubnetID: subnet.ID}).Err
	})
	address := must(floatingips.Create(ctx, p.neutron, floatingips.CreateOpts{FloatingNetworkID: external}).Extract())(t)
	undo("floating IP", func() error { return floatingips.Delete(ctx, p.neutron, address.ID).Err })

	group := must(groups.Create(ctx, p.neutron, groups.CreateOpts{Name: name}).Extract())(t)
	undo("security group", func() error { return groups.Delete(ctx, p.neutron, group.ID).Err })
	p.openHealthPort(t, group.ID)

	public, _, err := ed25519.GenerateKey(nil)
	noError(t, err)
	key := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(must(ssh.NewPublicKey(public))(t))))
	must(keypairs.Create(ctx, p.nova, keypairs.CreateOpts{Name: name, PublicKey: key}).Extract())(t)
	undo("keypair", func() error { return keypairs.Delete(ctx, p.nova, name, nil).Err })

	return existing{name, network.ID, subnet.ID, router.ID, address.FloatingIP, key}
}

func (p *project) networkID(t *testing.T, nameOrID string) string {
	t.Helper()
	for _, network := range must(networks.ExtractNetworks(must(networks.List(p.neutron, nil).AllPages(t.Context()))(t)))(t) {
		if network.Name == nameOrID || network.ID == nameOrID {
			return network.ID
		}
	}
	t.Fatalf("there is no network %s", nameOrID)
	return ""
}
