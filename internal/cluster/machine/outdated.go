package machine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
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
	metadata := in.Server(node).Metadata
	reasons := differences(in.Cluster, node, metadata[model.SpecHashKey])
	if in.Degraded(node) {
		reasons = append(reasons, in.BootFailure(node))
	}
	if trust := metadata[model.TrustKey]; trust != "" && trust != in.Trust {
		reasons = append(reasons, "the CAs change")
	}
	done := cmp.Or(metadata[model.RebuiltKey], strings.Join(rebuilds(in.State.Baseline(), node), " "))
	if in.State.Provisioned && slices.ContainsFunc(rebuilds(in.Spec, node), func(asked string) bool { return !strings.Contains(done, asked) }) {
		reasons = append(reasons, "rebuild asks for it")
	}
	return strings.Join(reasons, ", ")
}

// expiring says when a master's certificates end, if they are due.
func (in *Inventory) expiring(node spec.Node) string {
	labels, begin := in.Spec.Settings.Labels, in.Born(node)
	term := pki.Term{Begin: begin, End: begin.Add(labels.Duration(spec.CertificateLife))}
	if in.State.Provisioned && node.Master() && !begin.IsZero() && term.Due(labels.Duration(spec.RenewalWindow), in.Observed.At) {
		return "its certificates " + phrase.Expiry(term.End, in.Observed.At)
	}
	return ""
}

// HalfRemoved says why a master that is to stay after all cannot be counted on, or nothing.
func (in *Inventory) HalfRemoved(node spec.Node) string {
	if node.Master() && in.Cordoned(node) && in.HasOtherMaster(node) {
		return "an interrupted removal may have taken it out of " + in.Spec.Traits().StoreName
	}
	return ""
}

// metadataOf is what a new server is compared by later on.
func metadataOf(c *model.Cluster, node spec.Node, now time.Time) map[string]string {
	return map[string]string{
		model.SpecHashKey: Settings(c.Spec, node).Hash(c.State.Owner.ID),
		model.VersionKey:  c.Spec.Settings.LabelsOf(node.Group)[spec.KubeTag],
		model.TrustKey:    model.Trust(c.State.Keys),
		model.RebuiltKey:  "1:" + strings.Join(rebuilds(c.Spec, node), " "),
		model.BornKey:     now.UTC().Format(time.RFC3339),
	}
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

// differences says how the settings with that hash differ from the node's wanted ones.
func differences(c *model.Cluster, node spec.Node, hash string) []string {
	salt, baseline := c.State.Owner.ID, c.State.Baseline()
	if hash == "" {
		hash = Settings(baseline, node).Hash(salt)
	}
	// An image or a flavor that was retired passes for the successor of its name.
	matches := func(s model.Spec) bool {
		settings := Settings(s, node)
		image, flavor := settings["image"].Value, settings["flavor"].Value
		for _, image := range append([]string{image}, s.Former[image]...) {
			for _, flavor := range append([]string{flavor}, s.Former[flavor]...) {
				if settings["image"], settings["flavor"] = (model.Setting{Value: image}), (model.Setting{Value: flavor}); settings.Hash(salt) == hash {
					return true
				}
			}
		}
		return false
	}
	if matches(c.Spec) {
		return nil
	}
	for _, before := range []model.Spec{c.State.Applied, baseline} {
		if matches(before) {
			return Settings(c.Spec, node).Differences(Settings(before, node))
		}
	}
	return []string{"it was booted with other settings"}
}
