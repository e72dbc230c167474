package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/pki"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// A server's metadata says what it was booted with, so that a roll can be resumed
// from the cloud alone. These keys are a stored format. One that someone has
// removed never costs a server its life.
const (
	settingsKey = "bay_settings"
	versionKey  = "bay_version"
	trustKey    = "bay_trust"
	rebuiltKey  = "bay_rebuilt"
	bornKey     = "bay_born"
	restoredKey = "bay_restored"
)

func (v view) stamps(node spec.Node, now time.Time) map[string]string {
	return map[string]string{
		settingsKey: v.fingerprint(v.want.nodeSettings(node)),
		versionKey:  v.want.Settings.LabelsOf(node.Group)[spec.KubeTag],
		trustKey:    trustStamp(v.record.Keys),
		rebuiltKey:  "1:" + strings.Join(v.rebuilds(node), " "),
		bornKey:     now.UTC().Format(time.RFC3339),
	}
}

func born(server cloud.Server) time.Time {
	at, _ := time.Parse(time.RFC3339, server.Metadata[bornKey]) // long ago, if it is lost
	return at
}

// rebuilds has a digest of each item of rebuild that covers the node.
func (v view) rebuilds(node spec.Node) []string {
	var digests []string
	keys := []string{spec.AllNodes, node.Group, node.Name}
	if node.Master() {
		// Or a replacement would be replaced in turn, under the name that was asked for.
		keys = append(keys, v.want.Settings.Twin(node).Name)
	}
	for _, key := range keys {
		if token, ok := v.want.Settings.Rebuild[key]; ok {
			digests = append(digests, digest(fmt.Appendf(nil, "%q=%q", key, token)))
		}
	}
	return digests
}

// outdated says why a node needs another server than the one it has, or nothing.
func (c *comparison) outdated(node spec.Node) string {
	server := c.server(node)
	if server.ID == "" {
		return ""
	}
	reasons := c.edits(node, server.Metadata[settingsKey])
	if c.limping(node) {
		reasons = append(reasons, c.record.bootFailure(server.ID))
	}
	if trust := server.Metadata[trustKey]; trust != "" && trust != c.trust {
		reasons = append(reasons, "the authorities change")
	}
	if !c.record.Served {
		return strings.Join(reasons, ", ")
	}
	if c.rebuildAsked(node) {
		reasons = append(reasons, "rebuild asks for it")
	}
	return cmp.Or(strings.Join(reasons, ", "), c.expiring(node))
}

func (v view) rebuildAsked(node spec.Node) bool {
	done := v.server(node).Metadata[rebuiltKey]
	if done == "" {
		done = strings.Join(view{want: v.record.baseline()}.rebuilds(node), " ")
	}
	return slices.ContainsFunc(v.rebuilds(node), func(asked string) bool { return !strings.Contains(done, asked) })
}

// expiring says when a master's certificates end, if they are due.
func (v view) expiring(node spec.Node) string {
	labels, begin := v.want.Settings.Labels, born(v.server(node))
	term := pki.Term{Begin: begin, End: begin.Add(labels.Duration(spec.CertificateLife))}
	if node.Master() && !begin.IsZero() && term.Due(labels.Duration(spec.RenewalWindow), v.seen.At) {
		return "its certificates " + ending(term, v.seen.At)
	}
	return ""
}

// checkFlavors warns of servers that someone has resized. Nova names a server's flavor, and gives no ID.
func (c *comparison) checkFlavors() {
	for _, node := range c.nodes {
		has, wanted := c.server(node).Flavor.Name, cmp.Or(c.want.FlavorNames[node.Flavor], node.Flavor)
		if has != "" && has != wanted && wanted != c.want.Flavors[node.Flavor] && c.outdated(node) == "" {
			c.fault("The server of %s was resized from %s to %s, and is left so. Resize it back, or name the node in rebuild.", node.Name, wanted, has)
		}
	}
}

// edits says how the settings with that fingerprint differ from the node's wanted ones.
func (v view) edits(node spec.Node, fingerprint string) []string {
	baseline := v.record.baseline()
	if fingerprint == "" {
		fingerprint = v.fingerprint(baseline.nodeSettings(node))
	}
	if v.matches(v.want, node, fingerprint) {
		return nil
	}
	for _, before := range []Desired{v.record.Applied, baseline} {
		if v.matches(before, node, fingerprint) {
			return differences(before.nodeSettings(node), v.want.nodeSettings(node))
		}
	}
	return []string{"it was booted with other settings"}
}

// matches also accepts an image or a flavor that was retired and has a successor of its name.
func (v view) matches(d Desired, node spec.Node, fingerprint string) bool {
	settings := d.nodeSettings(node)
	image, flavor := settings["image"].value, settings["flavor"].value
	for _, image := range append([]string{image}, d.Former[image]...) {
		for _, flavor := range append([]string{flavor}, d.Former[flavor]...) {
			settings["image"], settings["flavor"] = setting{value: image}, setting{value: flavor}
			if v.hasFingerprint(settings, fingerprint) {
				return true
			}
		}
	}
	return false
}
