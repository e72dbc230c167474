package machine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/pki"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Outdated says why a node needs another server than the one it has, or nothing.
func (in *Inventory) Outdated(node spec.Node) string {
	if !in.HasServer(node) {
		return ""
	}
	return cmp.Or(in.Edited(node), in.expiring(node))
}

// Edited is Outdated for any reason but the passing of time.
func (in *Inventory) Edited(node spec.Node) string {
	return strings.Join(slices.Concat(differences(in.Cluster, node), in.otherEdits(node)), ", ")
}

// otherEdits are those that the spec hash does not show.
func (in *Inventory) otherEdits(node spec.Node) (reasons []string) {
	metadata := in.Server(node).Metadata
	if in.Degraded(node) {
		reasons = append(reasons, in.BootFailure(node))
	}
	if slices.Contains(in.Observed.LackFurtherPorts, in.Server(node).ID) {
		reasons = append(reasons, "its server has lost its port on a further network")
	}
	// Karpenter has begun to remove it, and an edit takes it from Karpenter.
	if state, _ := in.NodeState(node); state.Deleting && in.State.Baseline().Settings.Group(node.Group).Autoscaling != nil && !in.Elastic().Has(node) {
		reasons = append(reasons, "its Node is being deleted")
	}
	if !in.TrustsOnly(node, in.Trust) {
		reasons = append(reasons, otherCAs)
	}
	if node.Master() && in.HasServer(node) && in.Keyring(node) != in.WantedKeyring {
		reasons = append(reasons, "the keys for Secrets change")
	}
	done := cmp.Or(metadata[model.RebuiltKey], strings.Join(rebuilds(in.State.Baseline(), node), " "))
	if in.State.Provisioned && slices.ContainsFunc(rebuilds(in.Spec, node), func(asked string) bool { return !strings.Contains(done, asked) }) {
		reasons = append(reasons, "rebuild asks for it")
	}
	return reasons
}

// revision stands for what the node's next server is made from. It is empty if the present one is made from the same.
func (in *Inventory) revision(node spec.Node) string {
	return lo.Ternary(in.Edited(node) == "", "", Settings(in.Spec, node).Hash(in.State.Owner.ID)+in.Trust+in.WantedKeyring.String()+strings.Join(rebuilds(in.Spec, node), " "))
}

// Reshapes reports whether this plan would replace or remove a node that the autoscaler had just made for the group.
func (in *Inventory) Reshapes(was spec.Group) bool {
	before, now, node := in.State.Applied, in.Spec.Settings.Group(was.Name), in.State.Applied.Settings.Node(was.Name, 0)
	return now.Most() < was.Most() || !lo.Every(now.Flavors(), was.Flavors()) || !slices.Equal(now.Zones, was.Zones) ||
		len(Settings(in.Spec, node).Differences(Settings(before, node))) > 0 || in.Trust != model.Trust(in.State.Keys) ||
		!lo.Every(rebuilds(before, node), rebuilds(in.Spec, node)) || now.Autoscaling == nil
}

// expiring says when a master's certificates end, if they are due.
func (in *Inventory) expiring(node spec.Node) string {
	labels, begin := in.Spec.Settings.Labels, in.Born(node)
	if state, _ := in.NodeState(node); !state.Expires.IsZero() {
		begin = state.Expires.Add(-labels.Duration(spec.CertificateLife))
	}
	term := pki.Term{Begin: begin, End: begin.Add(labels.Duration(spec.CertificateLife))}
	if in.State.Provisioned && node.Master() && !begin.IsZero() && term.Due(labels.Duration(spec.RenewalWindow), in.Observed.At) {
		return "its certificates " + phrase.Expiry(term.End, in.Observed.At)
	}
	return ""
}

// HalfRemoved says why a master that is to stay after all cannot be counted on, or nothing.
func (in *Inventory) HalfRemoved(node spec.Node) string {
	if node.Master() && in.Cordoned(node) && in.HasOtherMaster(node) && !in.Upgradable(node) && !in.Rotatable(node) {
		return "an interrupted removal may have taken it out of " + in.Spec.Traits().StoreName
	}
	return ""
}

// metadataOf is what a new server is compared by later on.
func metadataOf(c *model.Cluster, node spec.Node, now time.Time) map[string]string {
	// The node controller may have taken the successor of a retired image or flavor, which no state knows of.
	known := c.Spec
	known.Images, known.Flavors = c.State.Applied.Images, c.State.Applied.Flavors
	metadata := map[string]string{
		model.SpecHashKey: Settings(known, node).Hash(c.State.Owner.ID),
		model.VersionKey:  c.Spec.Settings.LabelsOf(node.Group)[spec.KubeTag],
		model.TrustKey:    model.Trust(c.State.Keys),
		model.RebuiltKey:  "1:" + strings.Join(rebuilds(c.Spec, node), " "),
		model.BornKey:     now.UTC().Format(time.RFC3339),
	}
	if keyring := c.State.Keys.Keyring().String(); node.Master() && keyring != "" {
		metadata[model.KeyringKey] = keyring
	}
	return metadata
}

// rebuilds has a digest of each item of rebuild that covers the node.
func rebuilds(want model.Spec, node spec.Node) (digests []string) {
	keys := []string{spec.AllNodes, node.Group, node.Name}
	if node.Master() {
		// Or a replacement would be replaced in turn, under the name that was asked for.
		keys = append(keys, want.Settings.Replacement(node).Name)
	}
	for _, key := range keys {
		if token, ok := want.Settings.Rebuild[key]; ok {
			digests = append(digests, model.Digest(fmt.Appendf(nil, "%q=%q", key, token)))
		}
	}
	return digests
}

// differences says how the settings that a node has differ from its wanted ones.
func differences(c *model.Cluster, node spec.Node) []string {
	running, begun := c.Versions(node)
	switch had, current := madeFrom(c, node); {
	case current && begun == running:
		return nil
	case current:
		return []string{"its upgrade to " + begun + " is unfinished"}
	case had == nil:
		return []string{"it was booted with other settings"}
	default:
		return Settings(c.Spec, node).Differences(had)
	}
}

// madeFrom returns the settings that a node's spec hash stands for, or nil if they are none that the State knows.
func madeFrom(c *model.Cluster, node spec.Node) (had model.Settings, current bool) {
	salt, baseline := c.State.Owner.ID, c.State.Baseline()
	hash := c.Server(node).Metadata[model.SpecHashKey]
	if hash == "" {
		hash = Settings(baseline, node).Hash(salt)
	}
	// An image or a flavor that was retired passes for the successor of its name.
	matches := func(s model.Spec) bool {
		settings := Settings(s, node)
		image, flavor := settings["image"].Value, settings["flavor"].Value
		flavors := []string{flavor}
		for _, other := range s.Settings.Group(node.Group).Flavors() {
			flavors = lo.Union(flavors, []string{s.Flavors[other]}, s.Former[s.Flavors[other]])
		}
		for _, image := range append([]string{image}, s.Former[image]...) {
			for _, flavor := range flavors {
				if settings["image"], settings["flavor"] = (model.Setting{Value: image}), (model.Setting{Value: flavor}); settings.Hash(salt) == hash {
					return true
				}
			}
		}
		return false
	}
	if matches(c.Spec) {
		return nil, true
	}
	candidates := []model.Spec{c.State.Applied, baseline}
	if running, _ := c.Versions(node); running != "" {
		candidates = append(candidates, c.Spec.At(running), c.State.Applied.At(running))
	}
	if before, found := lo.Find(candidates, matches); found {
		return Settings(before, node), false
	}
	return nil, false
}

const driverSetting = "the network driver"

// Settings returns all that a node's server is made from, by argument or label. Nodes are compared by
// this and never by their user-data, which every release may change. Unset ones are left out, so that a later
// release can add settings without making any node look outdated. The names are hashed: renaming one replaces every node.
func Settings(want model.Spec, node spec.Node) model.Settings {
	s := want.Settings.ForGroup(node.Group)
	node, labels := s.Placed(node, node.Flavor, node.Zone), s.Labels
	if len(s.Group(node.Group).Zones) == 0 {
		node.Zone = "" // any will do, though the autoscaler may have asked for one
	}
	plain := func(value string) model.Setting { return model.Setting{Value: value, Shown: value} }
	secret := func(value string) model.Setting { return model.Setting{Value: value, Secret: true} }
	settings := model.Settings{
		"image":              {Value: want.Images[node.Image], Shown: node.Image},
		"flavor":             {Value: want.Flavors[node.Flavor], Shown: node.Flavor},
		"availability zone":  plain(node.Zone),
		"keypair":            {Value: want.SSHKey, Shown: s.Keypair},
		"dns_nameserver":     plain(strings.Join(s.DNSServers, ",")),
		"http_proxy":         {Value: s.Proxy.HTTP},
		"https_proxy":        {Value: s.Proxy.HTTPS},
		"no_proxy":           {Value: strings.Join(s.Proxy.Bypass, ",")},
		"insecure_registry":  plain(s.InsecureRegistry),
		"extra_ca_bundle":    {Value: s.CABundle},
		"files":              secret(jsonIf(len(s.Files) > 0, s.Files)),
		"pre_join_commands":  secret(jsonIf(len(s.PreJoinCommands) > 0, s.PreJoinCommands)),
		"post_join_commands": secret(jsonIf(len(s.PostJoinCommands) > 0, s.PostJoinCommands)),
		driverSetting:        secret(jsonIf(s.Custom != nil, s.Custom)),
		"proxy_credentials":  secret(s.Proxy.Credentials),
	}
	for _, l := range spec.Labels {
		// A node has one zone, whatever else is in the label's list.
		if l.Name != spec.AvailabilityZone && (l.Effect == label.NewNodes || (l.Effect == label.NewMasters && node.Master())) {
			settings[l.Name] = plain(labels[l.Name])
			// Terraform does not tell a provider what the user has marked as sensitive.
			if l.Type == label.Flags || l.Type == label.YAML || strings.Contains(labels[l.Name], "://") {
				settings[l.Name] = model.Setting{Value: labels[l.Name]}
			}
		}
	}
	volumes := s.Group(node.Group).Volumes
	settings["volumes"] = model.Setting{Value: jsonIf(len(volumes) > 0, volumes)}
	networks := lo.Map(s.Group(node.Group).Networks, func(a spec.Attachment, _ int) spec.Attachment {
		place := want.Attachments[a.Place()]
		a.Network, a.Subnet = place.NetworkID, place.SubnetID
		a.SecurityGroups = model.SortedSet(lo.Map(a.SecurityGroups, func(name string, _ int) string { return want.SecurityGroups[name] }))
		return a
	})
	settings["networks"] = model.Setting{Value: jsonIf(len(networks) > 0, networks)}
	// It counts only where it differs from the profile's.
	if settings[spec.WorkerGroupPolicy] = plain(cmp.Or(s.WorkerPolicy(node.Group), label.None)); s.WorkerPolicy(node.Group) == s.ProfilePolicy(node.Group) {
		delete(settings, spec.WorkerGroupPolicy)
	}
	// A type may be for another group.
	if !s.HasVolume(node.Group, spec.BootVolume) {
		delete(settings, spec.BootVolumeType)
	}
	if size := s.Group(node.Group).DockerVolumeSize; size > 0 {
		settings[spec.DockerVolumeSize] = plain(strconv.Itoa(size))
	} else {
		delete(settings, spec.DockerVolumeType)
	}
	maps.DeleteFunc(settings, func(_ string, s model.Setting) bool { return s.Value == "" })
	return settings
}

func jsonIf(set bool, value any) string {
	if !set {
		return ""
	}
	text, _ := json.Marshal(value) // plain data cannot fail
	return string(text)
}

// Published is the hash of the labels from which masters write the cluster's own configuration.
func Published(c *model.Cluster) string {
	settings := Settings(c.Spec, spec.Node{Group: spec.MasterGroup})
	maps.DeleteFunc(settings, func(name string, _ model.Setting) bool {
		return c.Spec.Settings.Labels[name] == "" && name != driverSetting
	})
	return settings.Hash(c.State.Owner.ID)
}
