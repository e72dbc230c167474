package contract

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumetypes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/keypairs"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/limits"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servergroups"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"terraform.local/local/terraform-provider-bay/internal/cloud/signin"
)

// maxUserData is the most bytes whose base64 fits in Nova's 65,535.
const maxUserData = 49149

func (c *cloud) serverOpts(t *testing.T) servers.CreateOpts {
	t.Helper()
	return servers.CreateOpts{Name: c.name, ImageRef: c.imageID(t), FlavorRef: c.flavorID(t), Networks: "none"}
}

func (c *cloud) boot(t *testing.T, nova *gophercloud.ServiceClient, opts servers.CreateOptsBuilder, group string) (string, error) {
	t.Helper()
	s, err := servers.Create(ctx, nova, opts, servers.SchedulerHintOpts{Group: group}).Extract()
	if err != nil {
		return "", err
	}
	t.Cleanup(func() { c.deleteServer(t, s.ID) })
	return s.ID, nil
}

func (c *cloud) deleteServer(t *testing.T, id string) {
	t.Helper()
	if err := servers.Delete(ctx, c.nova, id).Err; !gone(err) {
		check(t, err)
	}
	c.await(t, "the server to go", func() bool { return gone(servers.Get(ctx, c.nova, id).Err) })
}

func (c *cloud) server(t *testing.T, id string) *servers.Server {
	t.Helper()
	return must(servers.Get(ctx, c.nova, id).Extract())(t)
}

// settled waits until nothing is being done to a server.
func (c *cloud) settled(t *testing.T, id string) (s *servers.Server) {
	t.Helper()
	c.await(t, "the server to settle", func() bool {
		s = c.server(t, id)
		return s.Status != "BUILD" && s.TaskState == ""
	})
	return s
}

func TestServerRequests(t *testing.T) {
	c := connect(t)
	valid := c.serverOpts(t)
	tooMuch := bytes.Repeat([]byte("#"), maxUserData+1)
	tooMany := map[string]string{}
	for i := range must(limits.Get(ctx, c.nova, nil).Extract())(t).Absolute.MaxServerMeta + 1 {
		tooMany[fmt.Sprint("key", i)] = "v"
	}
	typed := servers.BlockDevice{SourceType: servers.SourceImage, DestinationType: servers.DestinationVolume, UUID: valid.ImageRef, VolumeSize: 1, VolumeType: c.name}

	for name, tc := range map[string]struct {
		microversion string
		edit         func(*servers.CreateOpts)
		status       int
		phrase       string
	}{
		"tags before 2.52":        {"2.51", func(o *servers.CreateOpts) { o.Tags = []string{"a"} }, 400, "'tags' was unexpected"},
		"a tag of 61 characters":  {"2.52", func(o *servers.CreateOpts) { o.Tags = []string{strings.Repeat("t", 61)} }, 400, "is too long"},
		"a tag with a slash":      {"2.52", func(o *servers.CreateOpts) { o.Tags = []string{"a/b"} }, 400, "does not match"},
		"a key with a slash":      {"2.52", func(o *servers.CreateOpts) { o.Metadata = map[string]string{"a/b": "v"} }, 400, "does not match"},
		"a long metadata value":   {"2.52", func(o *servers.CreateOpts) { o.Metadata = map[string]string{"k": strings.Repeat("v", 256)} }, 400, "is too long"},
		"over quota":              {"2.52", func(o *servers.CreateOpts) { o.Metadata = tooMany }, 403, `"forbidden"`},
		"long user data, echoed":  {"2.52", func(o *servers.CreateOpts) { o.UserData = tooMuch }, 400, base64.StdEncoding.EncodeToString(tooMuch)},
		"no networks":             {"2.52", func(o *servers.CreateOpts) { o.Networks = nil }, 400, "'networks' is a required property"},
		"an unknown port":         {"2.52", func(o *servers.CreateOpts) { o.Networks = []servers.Network{{Port: absentID}} }, 400, "could not be found"},
		"an unknown image":        {"2.52", func(o *servers.CreateOpts) { o.ImageRef = absentID }, 400, "Can not find requested image"},
		"an unknown flavor":       {"2.52", func(o *servers.CreateOpts) { o.FlavorRef = absentID }, 400, "could not be found"},
		"an unknown zone":         {"2.52", func(o *servers.CreateOpts) { o.AvailabilityZone = c.name }, 400, "availability zone is not available"},
		"volume_type before 2.67": {"2.66", func(o *servers.CreateOpts) { o.BlockDevice = []servers.BlockDevice{typed} }, 400, "'volume_type' was unexpected"},
	} {
		t.Run(name, func(t *testing.T) {
			opts := valid
			tc.edit(&opts)
			refused(t, errOf(c.boot(t, c.novaAt(tc.microversion), opts, "")), tc.status, tc.phrase)
		})
	}

	t.Run("an unknown key pair", func(t *testing.T) {
		opts := keypairs.CreateOptsExt{CreateOptsBuilder: valid, KeyName: c.name}
		refused(t, errOf(c.boot(t, c.nova, opts, "")), http.StatusBadRequest, `"badRequest"`, "Invalid key_name")
	})
}

func TestServer(t *testing.T) {
	c := connect(t)
	p := c.port(t, ports.CreateOpts{NetworkID: c.subnet(t, "10.250.4.0/24", false).NetworkID})
	opts := c.serverOpts(t)
	opts.Networks, opts.Tags, opts.ConfigDrive = []servers.Network{{Port: p.ID}}, []string{c.name, "role=test"}, new(true)
	opts.Metadata, opts.UserData = map[string]string{"secret": "s"}, bytes.Repeat([]byte("#"), maxUserData)
	id := must(c.boot(t, c.nova, opts, ""))(t)
	console := func() error {
		return servers.ShowConsoleOutput(ctx, c.nova, id, servers.ShowConsoleOutputOpts{Length: 10}).Err
	}
	listed := func(t *testing.T, nova *gophercloud.ServiceClient, opts servers.ListOpts) []string {
		t.Helper()
		return each(all(t, servers.List(nova, opts), servers.ExtractServers), func(s servers.Server) string { return s.ID })
	}

	t.Run("while it builds it is listed, but has no console and fixed metadata", func(t *testing.T) {
		consoleErr := console()
		metadataErr := servers.CreateMetadatum(ctx, c.nova, id, servers.MetadatumOpts{"secret": "s"}).Err
		equal(t, "listed", listed(t, c.nova, servers.ListOpts{Tags: c.name}), []string{id})
		if c.server(t, id).Status != "BUILD" {
			t.Skip("the build ended too soon to tell")
		}
		refused(t, consoleErr, http.StatusConflict, `"conflictingRequest"`)
		refused(t, metadataErr, http.StatusConflict, "vm_state building")
	})

	s := c.settled(t, id)
	if s.Status != "ACTIVE" {
		t.Fatalf("the server is %s: %s", s.Status, s.Fault.Message)
	}

	t.Run("it shows its flavor by name, and hides its user data", func(t *testing.T) {
		equal(t, "flavor", []any{s.Flavor["original_name"], s.Flavor["id"]}, []any{c.flavor, nil})
		equal(t, "image", s.Image["id"], any(opts.ImageRef))
		equal(t, "tags", *s.Tags, opts.Tags)
		equal(t, "user data", s.Userdata, nil)
		check(t, console())
	})

	t.Run("it holds its port", func(t *testing.T) {
		bound := must(ports.Get(ctx, c.neutron, p.ID).Extract())(t)
		equal(t, "device", []string{bound.DeviceID, bound.DeviceOwner}, []string{id, "compute:" + s.AvailabilityZone})
		refused(t, errOf(c.boot(t, c.nova, opts, "")), http.StatusConflict, "is still in use")
	})

	t.Run("the name filter is a pattern, and the tag filter is dropped before 2.26", func(t *testing.T) {
		filter := servers.ListOpts{Name: c.name[1:], Tags: c.name + ",absent"}
		equal(t, "at 2.26", listed(t, c.novaAt("2.26"), filter), nil)
		equal(t, "at 2.25", listed(t, c.novaAt("2.25"), filter), []string{id})
	})

	t.Run("the short list filters by tag and status", func(t *testing.T) {
		for status, want := range map[string][]string{"ACTIVE": {id}, "BUILD": nil} {
			found := all(t, servers.ListSimple(c.nova, servers.ListOpts{Tags: c.name, Status: status}), servers.ExtractServers)
			equal(t, status, each(found, func(s servers.Server) string { return s.ID }), want)
		}
	})

	t.Run("metadata changes one key at a time", func(t *testing.T) {
		check(t, servers.CreateMetadatum(ctx, c.nova, id, servers.MetadatumOpts{"mark": "m"}).Err)
		check(t, servers.DeleteMetadatum(ctx, c.nova, id, "secret").Err)
		refused(t, servers.DeleteMetadatum(ctx, c.nova, id, "secret").Err, http.StatusNotFound, "Metadata item was not found")
		equal(t, "metadata", c.server(t, id).Metadata, map[string]string{"mark": "m"})
	})

	t.Run("it stops and starts, but not twice", func(t *testing.T) {
		refused(t, servers.Start(ctx, c.nova, id).Err, http.StatusConflict, "vm_state active")
		check(t, servers.Stop(ctx, c.nova, id).Err)
		equal(t, "status", c.settled(t, id).Status, "SHUTOFF")
		refused(t, servers.Stop(ctx, c.nova, id).Err, http.StatusConflict, "vm_state stopped")
		check(t, servers.Start(ctx, c.nova, id).Err)
		equal(t, "status", c.settled(t, id).Status, "ACTIVE")
	})

	t.Run("its port outlives it, unbound", func(t *testing.T) {
		c.deleteServer(t, id)
		after := must(ports.Get(ctx, c.neutron, p.ID).Extract())(t)
		equal(t, "device", after.DeviceID+after.DeviceOwner, "")
		equal(t, "addresses", after.FixedIPs, p.FixedIPs)
	})
}

func TestBootVolume(t *testing.T) {
	c := connect(t)
	cinder := c.client(t, signin.Volume)
	types := all(t, volumetypes.List(cinder, volumetypes.ListOpts{Limit: 1}), volumetypes.ExtractVolumeTypes)
	if len(types) == 0 {
		t.Fatal("no volume type is listed")
	}
	opts := c.serverOpts(t)
	opts.BlockDevice = []servers.BlockDevice{{
		SourceType: servers.SourceImage, DestinationType: servers.DestinationVolume, UUID: opts.ImageRef,
		VolumeSize: 10, VolumeType: c.name, DeleteOnTermination: true,
	}}
	opts.ImageRef = ""
	refused(t, errOf(c.boot(t, c.novaAt("2.67"), opts, "")), http.StatusBadRequest, "Volume type", "could not be found")

	opts.BlockDevice[0].VolumeType = types[0].Name
	s := c.settled(t, must(c.boot(t, c.novaAt("2.67"), opts, ""))(t))
	equal(t, "status", s.Status+s.Fault.Message, "ACTIVE")
	equal(t, "image shown", s.Image, nil)
	id := only(t, "volumes", s.AttachedVolumes).ID
	v := only(t, "listed volumes", slices.DeleteFunc(all(t, volumes.List(cinder, nil), volumes.ExtractVolumes), func(v volumes.Volume) bool { return v.ID != id }))
	equal(t, "volume", []any{v.Status, v.Size, v.VolumeType}, []any{"in-use", 10, types[0].Name})

	c.deleteServer(t, s.ID)
	c.await(t, "the volume to go with its server", func() bool { return gone(volumes.Get(ctx, cinder, id).Err) })
}

func TestServerGroups(t *testing.T) {
	c := connect(t)
	create := servergroups.CreateOpts{Name: c.name, Policies: []string{"anti-affinity"}}
	g := must(servergroups.Create(ctx, c.nova, create).Extract())(t)
	cleanUp(t, func() error { return servergroups.Delete(ctx, c.nova, g.ID).Err })

	t.Run("policies is refused from 2.64", func(t *testing.T) {
		refused(t, servergroups.Create(ctx, c.novaAt("2.64"), create).Err, http.StatusBadRequest)
	})

	t.Run("a member too many is accepted, and then fails", func(t *testing.T) {
		opts := c.serverOpts(t)
		var members []string
		for range 4 {
			members = append(members, must(c.boot(t, c.nova, opts, g.ID))(t))
		}
		groups := must(servergroups.ExtractServerGroups(must(servergroups.List(c.nova, nil).AllPages(ctx))(t)))(t)
		listed := only(t, "groups", slices.DeleteFunc(groups, func(other servergroups.ServerGroup) bool { return other.ID != g.ID }))
		equal(t, "members", listed.Members, members)

		var failed *servers.Server
		for _, id := range members {
			if s := c.settled(t, id); s.Status == "ERROR" {
				failed = s
			}
		}
		if failed == nil && c.real {
			t.Skip("the cloud has more than three hosts")
		}
		if failed == nil || failed.Fault.Message == "" {
			t.Fatalf("got %+v, want a server in ERROR with a fault", failed)
		}
		refused(t, servers.DeleteMetadatum(ctx, c.nova, failed.ID, "absent").Err, http.StatusNotFound)
		refused(t, servers.CreateMetadatum(ctx, c.nova, failed.ID, servers.MetadatumOpts{"k": "v"}).Err, http.StatusConflict, "vm_state error")
	})
}
