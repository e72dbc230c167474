package cluster

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/netdriver"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const driverSetting = "the network driver"

// setting is one thing that only a new server can change.
type setting struct {
	value string
	// shown is the value in the user's terms; empty if it is long or may be secret.
	shown string
	// secret is for a value that may have a password in it.
	secret bool
}

// nodeSettings returns all that a node's server is made from, by argument or
// label. Nodes are compared by this and never by their user-data, which every
// release may change. Unset ones are left out, so that a later release can add
// settings without making any node look outdated.
func (d Desired) nodeSettings(node spec.Node) map[string]setting {
	s := d.Settings
	node, labels := s.Node(node.Group, node.Index), s.LabelsOf(node.Group)
	plain := func(value string) setting { return setting{value: value, shown: value} }
	secret := func(value string) setting { return setting{value: value, secret: true} }
	settings := map[string]setting{
		"image":              {value: d.Images[node.Image], shown: node.Image},
		"flavor":             {value: d.Flavors[node.Flavor], shown: node.Flavor},
		"availability zone":  plain(node.Zone),
		"keypair":            {value: d.SSHKey, shown: s.Keypair},
		"dns_nameserver":     plain(strings.Join(s.DNSServers, ",")),
		"http_proxy":         {value: s.Proxy.HTTP},
		"https_proxy":        {value: s.Proxy.HTTPS},
		"no_proxy":           {value: strings.Join(s.Proxy.Bypass, ",")},
		"insecure_registry":  plain(s.InsecureRegistry),
		"extra_ca_bundle":    {value: s.CABundle},
		"files":              secret(listJSON(s.Files)),
		"pre_join_commands":  secret(listJSON(s.PreJoinCommands)),
		"post_join_commands": secret(listJSON(s.PostJoinCommands)),
		driverSetting:        secret(declarationJSON(s.Custom)),
		"proxy_credentials":  secret(s.Proxy.Credentials),
	}
	for _, l := range spec.Labels {
		// A node has one zone, whatever else is in the label's list.
		if l.Name != spec.AvailabilityZone && (l.Effect == label.NewNodes || (l.Effect == label.NewMasters && node.Master())) {
			settings[l.Name] = plain(labels[l.Name])
			// Terraform does not tell a provider what the user has marked as sensitive.
			if l.Type == label.Flags || strings.Contains(labels[l.Name], "://") {
				settings[l.Name] = setting{value: labels[l.Name]}
			}
		}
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
	maps.DeleteFunc(settings, func(_ string, s setting) bool { return s.value == "" })
	return settings
}

func declarationJSON(d *netdriver.Declaration) string {
	if d == nil {
		return ""
	}
	text, _ := json.Marshal(d) // plain data cannot fail
	return string(text)
}

func listJSON[T string | spec.File](items []T) string {
	if len(items) == 0 {
		return ""
	}
	text, _ := json.Marshal(items) // strings cannot fail
	return string(text)
}

// published is the fingerprint of the labels from which masters write the cluster's own configuration.
func (v view) published() string {
	settings := v.want.nodeSettings(spec.Node{Group: spec.MasterGroup})
	maps.DeleteFunc(settings, func(name string, _ setting) bool { return v.want.Settings.Labels[name] == "" && name != driverSetting })
	return v.fingerprint(settings)
}

func differences(was, now map[string]setting) []string {
	var reasons []string
	for _, name := range sortedSet(append(sortedKeys(was), sortedKeys(now)...)) {
		switch old, wanted := was[name], now[name]; {
		case old.value == wanted.value:
		case old.shown == wanted.shown:
			reasons = append(reasons, name+" changed")
		default:
			reasons = append(reasons, fmt.Sprintf("%s %s to %s", name, cmp.Or(old.shown, "unset"), cmp.Or(wanted.shown, "unset")))
		}
	}
	return reasons
}
