package cluster

import (
	"encoding/json"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// groups sets node_groups as a user writes it.
func (f *fixture) groups(text string) {
	f.Helper()
	var problems spec.Problems
	if f.config.NodeGroups, problems = spec.ParseNodeGroups(json.RawMessage(text)); len(problems) > 0 {
		f.Fatal(problems)
	}
}

// problems returns what validation, or else the cloud, has against the configuration.
func (f *fixture) problems() error {
	problems := f.config.Validate(nil)
	if !problems.HasError() {
		_, problems = f.resolve()
	}
	var all []error
	for _, p := range problems {
		all = append(all, errors.New(p.Path.String()+": "+p.Detail))
	}
	return errors.Join(all...)
}

func TestAGroupsFilesAndVolumesReplaceOnlyItsNodes(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.config.Template.Files, f.config.Template.PreJoinCommands = []spec.File{{Path: "/etc/a", Content: "all"}}, []string{"first"}
	f.groups(`{"db": {}}`)
	f.apply()
	f.groups(`{"db": {"rollout": {"max_surge": 0}, "files": [{"path": "/etc/a", "content": "own"}], "pre_join_commands": ["second\r\n"],
		"volumes": [{"mount_path": "/srv/b/c", "size": 3}, {"mount_path": "/srv/b/", "size": "2"}]}}`)
	f.applies("replace worker prod-db-0: files changed, pre_join_commands changed, volumes changed")
	own := f.Payload(f.server("prod-db-0").ID)
	f.equal("its file and commands", []string{own.Secret("files/etc/a"), own.Secret("pre_join_commands/0"), own.Secret("pre_join_commands/1")}, []string{"own", "first", "second\n"})
	outer, inner := spec.DataVolume{MountPath: "/srv/b"}.Tag(), spec.DataVolume{MountPath: "/srv/b/c"}.Tag()
	f.equal("its mounts", own.Variable("DATA_VOLUMES"), outer+"=/srv/b "+inner+"=/srv/b/c")
	f.equal("its volumes", f.server("prod-db-0").DataVolumes, map[string]int{outer: 2, inner: 3})
	f.equal("another's file", f.Payload(f.server("prod-worker-0").ID).Secret("files/etc/a"), "all")
	f.destroy()
}

func TestMetadataAndTagsChangeInPlaceAndOthersStay(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.config.NodeCount, f.config.ServerMetadata = new(0), map[string]string{"cost centre": "1"}
	f.groups(`{"db": {"server_metadata": {"cost centre": 2, "old": ""}, "server_tags": ["a b", "50%"]}}`)
	f.apply()
	server := f.record.Observed.Servers.Get("node/prod-db-0")
	f.check(errors.Join(f.manager.Cloud.SetMetadata(f.Context(), server, map[string]string{"theirs": "x"}), f.manager.Cloud.AddServerTag(f.Context(), server, "theirs")))
	f.groups(`{"db": {"server_tags": ["new?"]}}`)
	f.applies("set the metadata and tags of server prod-db-0")
	now := f.server("prod-db-0")
	_, old := now.Metadata["old"]
	f.equal("server, metadata", []any{now.ID, now.Metadata["cost centre"], now.Metadata["theirs"], old}, []any{server.ID, "1", "x", false})
	f.equal("tags", now.Tags[1:], []string{"theirs", "new?"})

	// A name that the group has given up, or that only another has, is anyone's.
	master := f.record.Observed.Servers.Get("node/prod-master-0")
	f.check(errors.Join(f.manager.Cloud.SetMetadata(f.Context(), server, map[string]string{"old": "theirs now"}), f.manager.Cloud.AddServerTag(f.Context(), master, "new?")))
	f.applies()
}

func TestWorkersAreSpreadAsFarAsTheQuotaAllows(t *testing.T) {
	f := newFixture(t, simcloud.Config{Quotas: map[string]int{"server_group_members": 2, "server_groups": 2}})
	f.config.NodeCount = new(3)
	f.apply()
	f.groups(`{"late": {}}`)
	f.apply()
	grouped := slices.DeleteFunc(f.Servers(), func(s simcloud.Server) bool { return s.GroupID == "" })
	f.equal("servers in a group", len(grouped), 3)
	f.equal("warnings", f.warnings, []string{"Some workers of group worker are in no server group", "Some workers of group late are in no server group"})

	f.config.Labels[spec.KubeletOptions] = "--max-pods=50"
	f.apply()
	f.equal("servers in a group after a rolling update", len(slices.DeleteFunc(f.Servers(), func(s simcloud.Server) bool { return s.GroupID == "" })), 3)

	f.groups(`{"late": {}, "strict": {"labels": {"worker_server_group_policy": "anti-affinity"}}}`)
	f.refused("server_groups")
	f.groups(`{}`)
	f.config.NodeCount, f.config.Labels[spec.WorkerGroupPolicy] = new(1), "none"
	f.apply()
	f.equal("server groups", f.record.Observed.ServerGroups.Roles(), []string{"masters"})
}

func TestAGroupOnAnotherNetwork(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	c, ctx := f.manager.Cloud, f.Context()
	own, other := f.lend("10.1.0.0/24", false), f.lend("10.2.0.0/24", false)
	router := simtest.Must(c.CreateRouter(ctx, cloud.OwnerTag{}, "mine", f.publicID()))(t)
	f.check(c.AttachSubnet(ctx, router, own.ID))
	f.config.NodeCount, f.config.NodeGroups = new(0), map[string]spec.NodeGroup{"far": {Subnet: other.ID}}
	simtest.WantError(t, f.problems(), "node_groups.far.subnet", "makes its own network")
	f.config.FixedSubnet = own.ID
	simtest.WantError(t, f.problems(), "No router joins subnet "+other.ID+" to the cluster's")
	f.config.FloatingIPEnabled = new(false)
	f.equal("findings", f.findings(), []string{"warning: No route out", "Subnet out of reach"})
	f.config.FloatingIPEnabled, f.config.Labels[spec.APISources] = new(true), "192.0.2.0/24"
	f.check(c.AttachSubnet(ctx, router, other.ID))
	before := f.Objects()
	f.apply()
	f.equal("whether it is on its subnet", other.CIDR.Contains(netip.MustParseAddr(f.server("prod-far-0").Address)), true)

	f.config.NodeGroups = map[string]spec.NodeGroup{"far": {}}
	f.refused("move group far to another subnet")
	f.config.NodeGroups = nil
	shown, from := f.plan().Changes().Lines(), len(f.Calls())
	simtest.WantError(t, errors.New(strings.Join(shown, "\n")), "close tcp 6443 on the masters to 10.2.0.0/24", "let listener prod-api admit 10.1.0.0/24, 192.0.2.0/24")
	f.apply()
	calls := f.Calls()[from:]
	first := func(method, path string) int {
		return slices.IndexFunc(calls, func(c simcloud.Call) bool { return c.Method == method && strings.Contains(c.Path, path) })
	}
	f.equal("whether its server goes before its way to the API", first("DELETE", "/servers/") < min(first("DELETE", "/security-group-rules/"), first("PUT", "/listeners/")), true)
	f.equal("ports", f.record.Observed.Ports.Roles(), []string{"node/prod-master-0"})

	// A killed apply leaves a group that the state has never heard of.
	unaware := f.saved()
	f.config.NodeGroups = map[string]spec.NodeGroup{"far": {Subnet: other.ID}}
	f.apply()
	servers := f.serverIDs()
	f.record = unaware
	f.apply()
	f.equal("servers", f.serverIDs(), servers)
	f.record = unaware
	f.destroy(before...)
}

func TestBadGroupsAreNamed(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	for text, want := range map[string]string{
		`{"volumes": [{"mount_path": "/srv/../etc", "size": 1}]}`:                          "belongs to the system",
		`{"volumes": [{"mount_path": "/srv/a b", "size": 1}]}`:                             "volumes.0.mount_path",
		`{"volumes": [{"mount_path": "/a"}]}`:                                              "volumes.0.size",
		`{"volumes": [{"mount_path": "/a", "size": 1}, {"mount_path": "/a/", "size": 1}]}`: "Two volumes",
		`{"server_metadata": {"bay_mark": "x"}}`:                                           "the provider's",
		`{"server_tags": ["a/b"]}`:                                                         "without a slash",
		`{"rollout": {"max_surge": 0, "max_unavailable": 0}}`:                              "both 0",
		`{"security_groups": ["missing"]}`:                                                 "node_groups.g.security_groups",
	} {
		f.groups(`{"g": ` + text + `}`)
		simtest.WantError(t, f.problems(), want)
	}
	_, problems := spec.ParseNodeGroups(json.RawMessage(`{"g": {"rollout": {"max_surg": 1}}}`))
	f.equal("a misspelt inner key", strings.Contains(problems[0].Detail, "The nearest is max_surge"), true)
}
