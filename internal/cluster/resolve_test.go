package cluster

import (
	"encoding/base64"
	"math/rand/v2"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/cluster/planner"
	"terraform.local/local/terraform-provider-bay/internal/cluster/resolve"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func TestResolveNamesTheAttributeCauseAndRemedy(t *testing.T) {
	noise := make([]byte, 50_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)

	for name, test := range map[string]struct {
		cloud      simcloud.Config
		edit       func(*fixture)
		at, phrase string
	}{
		"unknown image":     {edit: func(f *fixture) { f.config.Template.Image = "nod" }, at: "template.image", phrase: `no active image named "nod"`},
		"ambiguous image":   {edit: func(f *fixture) { f.AddImage("node") }, at: "template.image", phrase: "Use the ID"},
		"unknown flavor":    {edit: func(f *fixture) { f.config.Flavor = "huge" }, at: "flavor", phrase: "Choose from: m1.large"},
		"group's flavor":    {edit: func(f *fixture) { f.config.NodeGroups = map[string]spec.NodeGroup{"g": {Flavor: "x"}} }, at: "node_groups.g.flavor", phrase: `"x"`},
		"unknown zone":      {edit: func(f *fixture) { f.config.Labels[spec.AvailabilityZone] = "nova,z" }, at: "labels.availability_zone", phrase: "nova, zone-b"},
		"unknown keypair":   {edit: func(f *fixture) { f.config.Template.Keypair = "k" }, at: "template.keypair_id", phrase: "keypair"},
		"unknown group":     {edit: func(f *fixture) { f.config.SecurityGroups = []string{"g"} }, at: "security_groups", phrase: "security group"},
		"unknown network":   {edit: func(f *fixture) { f.config.FixedNetwork, f.config.FixedSubnet = "n", "s" }, at: "fixed_network", phrase: `network named "n"`},
		"unknown lent IP":   {edit: func(f *fixture) { f.config.APIFloatingIP = "127.64.9.9" }, at: "api_floating_ip", phrase: "Allocate it"},
		"no Octavia":        {cloud: simcloud.Config{NoOctavia: true}, edit: func(*fixture) {}, at: "template.master_lb_enabled", phrase: "master_lb_enabled = false"},
		"two external":      {edit: func(f *fixture) { f.AddExternalNetwork("other") }, at: "template.external_network_id", phrase: "other, public"},
		"no router":         {edit: func(f *fixture) { f.config.FixedSubnet = f.lend("192.168.0.0/24", false).ID }, at: "fixed_subnet", phrase: "No router joins"},
		"lent overlaps":     {edit: func(f *fixture) { f.config.FixedSubnet = f.lend("10.100.4.0/24", true).ID }, at: "labels", phrase: "overlaps the pod range"},
		"lent is too small": {edit: func(f *fixture) { f.config.FixedSubnet = f.lend("192.168.0.0/29", true).ID }, at: "fixed_subnet", phrase: "room for 0 nodes"},
		"not external": {
			edit: func(f *fixture) { f.config.Template.ExternalNetwork = f.lend("192.168.0.0/24", false).NetworkID },
			at:   "template.external_network_id", phrase: "Choose from: public",
		},
		"unknown volume type": {
			edit: func(f *fixture) {
				f.config.Labels = map[string]string{spec.BootVolumeSize: "9", spec.BootVolumeType: "x"}
			},
			at: "labels.boot_volume_type", phrase: "fast",
		},
		"user-data too large": {
			edit: func(f *fixture) {
				f.config.Template.Files = []spec.File{{Path: "/noise", Content: base64.StdEncoding.EncodeToString(noise)}}
			},
			at: "template", phrase: "Nova takes 49149",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, test.cloud)
			test.edit(f)
			from := len(f.Calls())
			_, problems := f.resolve()
			if len(problems) != 1 || problems[0].Warning || problems[0].Path.String() != test.at || !strings.Contains(problems[0].Detail, test.phrase) {
				t.Errorf("got %+v, want one error at %s with %q", problems, test.at, test.phrase)
			}
			f.equal("writes", f.writes(from), nil)
		})
	}
}

func TestResolveChecksWhatIsKnownAndWaitsForTheRest(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.AddExternalNetwork("other")
	f.config.Template.Image, f.config.Flavor = "", "huge"
	unknown := spec.Unknowns{{"template", "image"}, {"template", "external_network_id"}}
	_, problems, err := resolve.Spec(f.Context(), f.manager.Options, f.config, unknown, nil)
	if err != nil || len(problems) != 1 || problems[0].Path[0] != "flavor" {
		t.Errorf("got %+v and %v, want only the flavor's problem", problems, err)
	}
}

func TestAnIDInPlaceOfItsNameIsNoChange(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.apply()
	applied := f.record.Spec
	f.config.Template.Image, f.config.Flavor, f.config.Template.ExternalNetwork = applied.Images["node"], applied.Flavors["m1.small"], f.publicID()
	plan := f.plan()
	f.equal("changes and refusals", append(plan.Changes().Lines(), plan.Errors...), nil)
	f.equal("identity changes", len(planner.IdentityChanges(f.record.State, f.record.State.Region, f.config, nil, f.want())), 0)
}
