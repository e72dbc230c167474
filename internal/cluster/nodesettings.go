package cluster

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// settingsKey is the server metadata item with the fingerprint of a node's settings.
const settingsKey = "bay_settings"

// setting is one thing that only a new server can change.
type setting struct {
	value string
	// shown is the value in the user's terms; empty if it is long or secret.
	shown string
}

// nodeSettings returns all that a node's server is made from, by argument or
// label. Nodes are compared by this and never by their user-data, which every
// release may change. Unset ones are left out, so that a later release can add
// settings without making any node look outdated.
func (d Desired) nodeSettings(node spec.Node) map[string]setting {
	s := d.Settings
	plain := func(value string) setting { return setting{value, value} }
	settings := map[string]setting{
		"image":              {d.Images[node.Image], node.Image},
		"flavor":             {d.Flavors[node.Flavor], node.Flavor},
		"availability zone":  plain(node.Zone),
		"keypair":            {d.SSHKey, s.Keypair},
		"dns_nameserver":     plain(strings.Join(s.DNSServers, ",")),
		"http_proxy":         plain(s.Proxy.HTTP),
		"https_proxy":        plain(s.Proxy.HTTPS),
		"no_proxy":           plain(strings.Join(s.Proxy.Bypass, ",")),
		"insecure_registry":  plain(s.InsecureRegistry),
		"extra_ca_bundle":    {value: s.CABundle},
		"files":              {value: listJSON(s.Files)},
		"pre_join_commands":  {value: listJSON(s.PreJoinCommands)},
		"post_join_commands": {value: listJSON(s.PostJoinCommands)},
		"proxy_credentials":  {value: s.Proxy.Credentials},
	}
	for _, l := range spec.Labels {
		// A node has one zone, whatever else is in the label's list.
		if l.Name != spec.AvailabilityZone && (l.Effect == label.Nodes || (l.Effect == label.Masters && node.Master())) {
			settings[l.Name] = plain(s.Labels[l.Name])
		}
	}
	maps.DeleteFunc(settings, func(_ string, s setting) bool { return s.value == "" })
	return settings
}

func listJSON[T string | spec.File](items []T) string {
	if len(items) == 0 {
		return ""
	}
	text, _ := json.Marshal(items) // strings cannot fail
	return string(text)
}

// fingerprint begins with its format, and is salted with the cluster's ID. It needs
// no key, so it outlasts the keys' rotation or loss.
func (v view) fingerprint(node spec.Node) string {
	settings := v.want.nodeSettings(node)
	text := []byte(v.record.Owner.ID)
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		text = fmt.Appendf(text, "%q=%q\n", name, settings[name].value)
	}
	sum := sha256.Sum256(text)
	return "1:" + hex.EncodeToString(sum[:16])
}

// outdated says how a node's server differs from the one wanted, or nothing if it does not.
func (v view) outdated(node spec.Node, server cloud.Server) string {
	if server.Metadata[settingsKey] == v.fingerprint(node) {
		return ""
	}
	// Without an edit, a working node only has had its metadata changed, or its
	// image replaced. That must not fail a plan, as a destroy begins with one.
	edits, applied := v.edits(node)
	if edits != "" || (applied && !v.expendable(server)) {
		return edits
	}
	return "it was booted with other settings"
}

// edits says what the user has changed about a node since the last apply, if that had the node.
func (v view) edits(node spec.Node) (edits string, applied bool) {
	old, applied := v.record.Applied.Settings.Node(node.Group, node.Index)
	if !applied {
		return "", false
	}
	was, now := v.record.Applied.nodeSettings(old), v.want.nodeSettings(node)
	var reasons []string
	for _, name := range sortedSet(slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(now))) {
		switch old, wanted := was[name], now[name]; {
		case old.value == wanted.value:
		case old.shown == wanted.shown:
			reasons = append(reasons, name+" changed")
		default:
			reasons = append(reasons, fmt.Sprintf("%s %s to %s", name, cmp.Or(old.shown, "unset"), cmp.Or(wanted.shown, "unset")))
		}
	}
	return strings.Join(reasons, ", "), true
}

func (d Desired) sameAs(other Desired) bool {
	a, _ := json.Marshal(d) // plain data cannot fail
	b, _ := json.Marshal(other)
	return string(a) == string(b)
}
