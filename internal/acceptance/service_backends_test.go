package acceptance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cloud/signin"
)

// plainServers boots servers that run testdata/service_backend.py, on a network that the test makes.
func (s *scenario) plainServers(count int) (existing, []node) {
	t, p := s.t, s.cloud
	t.Helper()
	if p.octavia == nil {
		t.Skip("the cloud has no Octavia")
	}
	ctx, own := context.WithoutCancel(t.Context()), createExisting(t, p, need(t, "BAY_TEST_EXTERNAL_NETWORK"))
	group := must(groups.ExtractGroups(must(groups.List(p.neutron, groups.ListOpts{Name: own.name}).AllPages(ctx))(t)))(t)[0].ID
	for _, protocol := range []rules.RuleProtocol{rules.ProtocolTCP, rules.ProtocolUDP, rules.ProtocolICMP} {
		must(rules.Create(ctx, p.neutron, rules.CreateOpts{SecGroupID: group, Direction: rules.DirIngress, EtherType: rules.EtherType4, Protocol: protocol}).Extract())(t)
	}
	lookup := must(cloud.Connect(ctx, signin.Options{}, cloud.NewThrottle(time.Second, func(context.Context, string, ...map[string]any) {})))(t)
	image := must(lookup.FindImage(ctx, need(t, "BAY_TEST_IMAGE")))(t)
	flavor := must(cloud.Pick("flavor", need(t, "BAY_TEST_FLAVOR"), must(lookup.Flavors(ctx))(t)))(t)

	var nodes []node
	for i := range count {
		name := fmt.Sprint(own.name, "-", i)
		port := must(ports.Create(ctx, p.neutron, ports.CreateOpts{Name: name, NetworkID: own.networkID, SecurityGroups: &[]string{group}}).Extract())(t)
		t.Cleanup(func() { noError(t, ports.Delete(ctx, p.neutron, port.ID).Err) })
		server := must(servers.Create(ctx, p.nova, servers.CreateOpts{
			Name: name, ImageRef: image.ID, FlavorRef: flavor.ID, Networks: []servers.Network{{Port: port.ID}},
			UserData: []byte(testdata(t, "service_backend.py")), ConfigDrive: new(true),
		}, nil).Extract())(t)
		t.Cleanup(func() { noError(t, servers.Delete(ctx, p.nova, server.ID).Err) })
		nodes = append(nodes, node{name: name, serverID: server.ID, address: port.FixedIPs[0].IPAddress})
	}
	for _, n := range nodes {
		eventually(t, n.name+" to boot", func() error {
			console, err := servers.ShowConsoleOutput(ctx, p.nova, n.serverID, servers.ShowConsoleOutputOpts{}).Extract()
			if err == nil && !strings.Contains(console, "backend is listening") {
				err = errors.New("its console does not say that it listens")
			}
			return err
		})
	}
	return own, nodes
}

func addressesOf(nodes ...node) (addresses []string) {
	for _, n := range nodes {
		addresses = append(addresses, n.address)
	}
	return addresses
}

// answersOf returns what the servers answer on a port.
func answersOf(port int, nodes ...node) (answers []string) {
	for _, n := range nodes {
		answers = append(answers, fmt.Sprint(n.name, ":", port))
	}
	return slices.Sorted(slices.Values(answers))
}
