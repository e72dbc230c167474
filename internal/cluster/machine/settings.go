package machine

import (
	"encoding/json"
	"maps"
	"strconv"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const driverSetting = "the network driver"

// Settings returns all that a node's server is made from, by argument or label. Nodes are compared by
// this and never by their user-data, which every release may change. Unset ones are left out, so that a later
// release can add settings without making any node look outdated. The names are hashed: renaming one replaces every node.
func Settings(want model.Spec, node spec.Node) model.Settings {
	s := want.Settings
	node, labels := s.Node(node.Group, node.Index), s.LabelsOf(node.Group)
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
			if l.Type == label.Flags || strings.Contains(labels[l.Name], "://") {
				settings[l.Name] = model.Setting{Value: labels[l.Name]}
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
