package cloud_test

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
)

func TestSetMetadataMerges(t *testing.T) {
	v, ctx := startVault(t, simcloud.Config{}), t.Context()
	network, err := v.CreateNetwork(ctx, keeper.TagFor("network"), "n")
	v.ok(err)
	subnet, err := v.CreateSubnet(ctx, cloud.Subnet{NetworkID: network.ID, CIDR: netip.MustParsePrefix("10.0.0.0/24")})
	v.ok(err)
	ports, err := v.CreatePorts(ctx, []cloud.Port{{NetworkID: network.ID, FixedIPs: []cloud.FixedIP{{SubnetID: subnet.ID}}}})
	v.ok(err)
	image, err := v.FindImage(ctx, "node")
	v.ok(err)
	flavors, err := v.Flavors(ctx)
	v.ok(err)
	server, err := v.CreateServer(ctx, cloud.NewServer{
		OwnerTag: keeper.TagFor("node"), Name: "n", ImageID: image.ID, PortID: ports[0].ID,
		FlavorID: flavors[slices.IndexFunc(flavors, func(f cloud.Flavor) bool { return f.Name == "m1.small" })].ID,
		Metadata: map[string]string{"kept": "1", "changed": "1"},
	})
	v.ok(err)
	for ; server.Status == cloud.ServerBuilding; time.Sleep(10 * time.Millisecond) {
		server, err = v.GetServer(ctx, server.ID)
		v.ok(err)
	}

	v.ok(v.SetMetadata(ctx, server, nil))
	v.ok(v.SetMetadata(ctx, server, map[string]string{"changed": "2", "added": "3"}))
	server, err = v.GetServer(ctx, server.ID)
	v.ok(err)
	if m := server.Metadata; m["kept"] != "1" || m["changed"] != "2" || m["added"] != "3" || server.Ownership() != keeper.TagFor("node") {
		t.Errorf("the metadata is %v", m)
	}
}
