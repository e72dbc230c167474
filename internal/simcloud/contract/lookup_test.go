package contract

import (
	"net/http"
	"slices"
	"testing"

	volumezones "github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/availabilityzones"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/availabilityzones"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/keypairs"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/external"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
	"github.com/gophercloud/gophercloud/v2/openstack/utils"

	"terraform.local/local/terraform-provider-bay/internal/cloud/signin"
)

func only[T any](t *testing.T, what string, items []T) T {
	t.Helper()
	if len(items) != 1 {
		t.Fatalf("found %d of %s, want one", len(items), what)
	}
	return items[0]
}

func (c *cloud) imageID(t *testing.T) string {
	t.Helper()
	glance := c.client(t, signin.Image)
	return only(t, c.image, all(t, images.List(glance, images.ListOpts{Name: c.image, Limit: 1}), images.ExtractImages)).ID
}

func (c *cloud) flavorID(t *testing.T) string {
	t.Helper()
	found := all(t, flavors.ListDetail(c.nova, flavors.ListOpts{Limit: 4}), flavors.ExtractFlavors)
	return only(t, c.flavor, slices.DeleteFunc(found, func(f flavors.Flavor) bool { return f.Name != c.flavor })).ID
}

func (c *cloud) externalNetwork(t *testing.T) networks.Network {
	t.Helper()
	opts := external.ListOptsExt{ListOptsBuilder: networks.ListOpts{Name: c.external}, External: new(true)}
	return only(t, c.external, all(t, networks.List(c.neutron, opts), networks.ExtractNetworks))
}

func TestLookups(t *testing.T) {
	c := connect(t)

	t.Run("an image is listed by name and got only by ID", func(t *testing.T) {
		glance := c.client(t, signin.Image)
		equal(t, "status", must(images.Get(ctx, glance, c.imageID(t)).Extract())(t).Status, images.ImageStatusActive)
		for id, want := range map[string]int{c.imageID(t): 1, absentID: 0} {
			equal(t, "listed by ID", len(all(t, images.List(glance, images.ListOpts{ID: id, Status: images.ImageStatusActive}), images.ExtractImages)), want)
		}
		refused(t, images.Get(ctx, glance, c.image).Err, http.StatusNotFound, "No image found")
	})

	t.Run("a flavor is got by ID", func(t *testing.T) {
		equal(t, "name", must(flavors.Get(ctx, c.nova, c.flavorID(t)).Extract())(t).Name, c.flavor)
		refused(t, flavors.Get(ctx, c.nova, c.name).Err, http.StatusNotFound, `"itemNotFound"`)
	})

	t.Run("the external network is visible, with its subnets", func(t *testing.T) {
		n := c.externalNetwork(t)
		equal(t, "names subnets", len(n.Subnets) > 0, true)
		equal(t, "subnets listed", len(all(t, subnets.List(c.neutron, subnets.ListOpts{NetworkID: n.ID}), subnets.ExtractSubnets)), len(n.Subnets))
		equal(t, "listed as the project's", all(t, networks.List(c.neutron, networks.ListOpts{ID: n.ID, ProjectID: c.project}), networks.ExtractNetworks), nil)
	})

	t.Run("a name given as an ID finds nothing", func(t *testing.T) {
		equal(t, "networks", all(t, networks.List(c.neutron, networks.ListOpts{ID: c.external}), networks.ExtractNetworks), nil)
		neutronRefused(t, networks.Get(ctx, c.neutron, absentID).Err, http.StatusNotFound, "NetworkNotFound")
	})

	t.Run("a zone is available", func(t *testing.T) {
		zones := must(availabilityzones.ExtractAvailabilityZones(must(availabilityzones.List(c.nova).AllPages(ctx))(t)))(t)
		equal(t, "found", slices.ContainsFunc(zones, func(z availabilityzones.AvailabilityZone) bool { return z.ZoneState.Available }), true)
	})

	t.Run("Cinder shows its zones to a member", func(t *testing.T) {
		zones := must(volumezones.ExtractAvailabilityZones(must(volumezones.List(c.client(t, signin.Volume)).AllPages(ctx))(t)))(t)
		equal(t, "found", slices.ContainsFunc(zones, func(z volumezones.AvailabilityZone) bool { return z.ZoneName != "" }), true)
	})

	t.Run("Nova states its microversions and refuses others", func(t *testing.T) {
		equal(t, "supports 2.67", must(must(utils.GetSupportedMicroversions(ctx, c.nova))(t).IsSupported("2.67"))(t), true)
		refused(t, flavors.Get(ctx, c.novaAt("2.999"), absentID).Err, http.StatusNotAcceptable, "is not supported by the API")
	})

	t.Run("a key pair belongs to a user", func(t *testing.T) {
		refused(t, keypairs.Get(ctx, c.nova, c.name, nil).Err, http.StatusNotFound, "not found for user")
		check(t, keypairs.Create(ctx, c.nova, keypairs.CreateOpts{Name: c.name}).Err)
		cleanUp(t, func() error { return keypairs.Delete(ctx, c.nova, c.name, nil).Err })
		equal(t, "owner", must(keypairs.Get(ctx, c.nova, c.name, nil).Extract())(t).UserID, c.userID(t))
	})
}
