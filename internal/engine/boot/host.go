package boot

import (
	_ "embed"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// prepareHost adds what host.sh needs: the settings that are about the machine
// and not the engine. direct lists the destinations that never go through a proxy.
func (d *Document) prepareHost(s spec.Settings, node engine.Node, direct []string) error {
	tags := lo.Map(s.Volumes(node.Group), func(volume spec.Volume, _ int) string { return volume.For })
	d.Variables["VOLUMES"] = strings.Join(tags, " ")
	mounts := lo.Map(s.Group(node.Group).Volumes, func(volume spec.DataVolume, _ int) string { return volume.Tag() + "=" + volume.MountPath })
	d.Variables["DATA_VOLUMES"] = strings.Join(mounts, " ")
	d.Variables["NODE_NAME"], d.Variables["NODE_ADDRESS"] = node.Name, node.Address.String()
	d.Variables["MTU_OVERHEAD"] = strconv.Itoa(s.DriverNeeds().Overhead(s.DualStack()))
	d.Variables["POD_CIDR"] = s.DriverNeeds().Pods.CIDR.String()
	d.Variables["POD_METADATA"] = s.Labels[spec.PodMetadata]
	d.Variables["APT_MIRROR"] = s.Labels[spec.AptMirror]
	// The cluster's own subnet hands the servers out by DHCP; an existing one is never changed.
	d.Variables["DNS_SERVERS"] = ""
	if s.ExistingNetwork() {
		d.Variables["DNS_SERVERS"] = strings.Join(s.DNSServers, " ")
	}
	if node.IPv6.IsValid() || len(s.Group(node.Group).Networks) > 0 {
		d.addInterface(node)
	}
	if s.CABundle != "" {
		d.Files["extra-ca.crt"] = []byte(s.CABundle + "\n")
	}

	// The user's text is sealed as well, in case it holds a secret. As whole
	// files, it passes through neither YAML nor a shell on its way.
	for _, f := range s.Files {
		mode, err := strconv.ParseInt(f.Permissions, 8, 0)
		if err != nil {
			return fmt.Errorf("reading the permissions of %s: %w", f.Path, err)
		}
		d.Secrets[path.Join("files", f.Path)] = Secret{Content: []byte(f.Content), Mode: mode}
	}
	for list, commands := range map[string][]string{"pre_join_commands": s.PreJoinCommands, "post_join_commands": s.PostJoinCommands} {
		for i, command := range commands {
			d.AddSecret(fmt.Sprintf("%s/%d", list, i), command)
		}
	}
	if s.Proxy.Enabled() {
		d.AddSecret("proxy.env", string(label.Assignments(s.Proxy.Environment(direct...))))
	}
	return nil
}

var (
	//go:embed interface/interface.sh
	interfaceScript []byte
	//go:embed interface/bay-interface.service
	interfaceUnit []byte
)

// addInterface is for a node whose image may set its first interface up otherwise than the cluster needs.
func (d *Document) addInterface(node engine.Node) {
	d.Files["interface.sh"], d.Files["bay-interface.service"] = interfaceScript, interfaceUnit
	d.Variables["NODE_IPV6"] = lo.Ternary(node.IPv6.IsValid(), node.IPv6.String(), "")
	d.Variables["IPV6_GATEWAY"] = lo.Ternary(node.IPv6Gateway.IsValid(), node.IPv6Gateway.String(), "")
}
