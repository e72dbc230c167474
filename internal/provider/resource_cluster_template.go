package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/netdriver"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	templateNameHelp = "Display name of the template."
	coeHelp          = "Container engine: `kubernetes`, or `swarm` (also `swarm-mode`) for Docker's swarm mode."
	imageHelp        = "Name or ID of the nodes' image: one that has kubeadm or Docker, or a stock Debian or Ubuntu cloud image."
)

var templateFields = attributes{
	"name":                optionalString(templateNameHelp),
	"coe":                 optionalString(coeHelp),
	"image":               optionalString(imageHelp),
	"flavor":              optionalString("Name or ID of the workers' flavor. Default: `m1.small`."),
	"master_flavor":       optionalString("Name or ID of the masters' flavor. Default: `m1.small`."),
	"keypair_id":          optionalString("Nova keypair to authorize on the nodes. The label `ssh_allowed_cidrs` opens the port."),
	"server_type":         optionalString("`vm` (the default), or `bm` for bare metal, whose masters are in no server group."),
	"external_network_id": optionalString("Name or ID of the network for the router's gateway and for floating IPs. Default: the cloud's only one."),
	"fixed_network":       optionalString("Name or ID of an existing network to use. The cluster then makes no router, and no network or subnet for its nodes."),
	"fixed_subnet":        optionalString("Name or ID of an existing subnet to use. Default: the only IPv4 subnet of `fixed_network`."),
	"dns_nameserver":      optionalString("The nodes' DNS servers, as a comma list. Default: the cloud's own."),
	"network_driver":      optionalString(driverHelp + " Default: `" + netdriver.Default(spec.Kubernetes) + "`, or under Swarm `" + netdriver.Default(spec.Swarm) + "`."),
	"network_driver_spec": schema.SingleNestedAttribute{
		Optional: true, Attributes: specAttributes(driverFields),
		MarkdownDescription: "The `spec` of a `bay_network_driver`.",
	},
	"floating_ip_enabled": optionalBool("Whether every node has a floating IP, and the API too unless the label `master_lb_floating_ip_enabled` says otherwise. Default: only the API has one."),
	"master_lb_enabled":   optionalBool("Put a load balancer in front of the API. Without one there can be only one master. Default: `true`."),
	"apiserver_port":      optionalNumber("Port of the API. Default: `6443`, or under Swarm `2376`."),
	"http_proxy":          optionalString("Proxy through which nodes fetch packages, programs and images over HTTP."),
	"https_proxy":         optionalString("Proxy through which nodes fetch packages, programs and images over HTTPS."),
	"no_proxy":            optionalString("Comma-separated hosts that nodes reach without the proxy, in addition to the cluster's own ranges and domain."),
	"insecure_registry":   optionalString("A registry, as `host:port`, to use over plain HTTP or without checking its certificate."),
	"extra_ca_bundle":     optionalString("PEM certificates for the nodes to trust, such as those of a proxy or a mirror."),
	"docker_volume_size":  optionalNumber("GiB of a volume on which each node keeps its images and containers, deleted with its server. Default: `0`, which keeps them on the root disk."),
	"volume_driver":       optionalString("`cinder` installs Cinder CSI with a default storage class. See [Add-ons](../guides/addons.md)."),
	"registry_enabled":    optionalBool("Run an image registry that keeps its data in Swift, at `localhost:5000` on every worker. See [Add-ons](../guides/addons.md)."),
	"files": schema.ListNestedAttribute{
		Optional: true, MarkdownDescription: "Files to write on every node, before anything is installed. Secrets go in the cluster's `secret_files`.",
		NestedObject: schema.NestedAttributeObject{Attributes: attributes{
			"path":        requiredString("Absolute path."),
			"content":     requiredString("Text of the file."),
			"permissions": optionalString("Octal mode. Default: `0644`."),
		}},
	},
	"pre_join_commands":  optionalStrings("Scripts that `bash -e` runs as root on every node, once containerd runs and before images are pulled. If one fails, the boot fails."),
	"post_join_commands": optionalStrings("Scripts that `bash -e` runs as root on every node, once cluster DNS answers it. If one fails, the boot fails."),
	"labels":             labelsAttribute("Additional options, which override the network driver's."),
}

// templateTexts are the fields that are sensitive in a spec.
var templateTexts = []string{"files", "pre_join_commands", "post_join_commands"}

type templateArguments struct {
	spec.Template
	magnumTemplateArguments
}

func (a templateArguments) Validate(unknown spec.Unknowns) spec.Problems {
	return append(a.Unfolded().Validate(unknown), a.refusals()...)
}

type templateResource struct {
	valueResource[templateArguments]
}

func newClusterTemplateResource() resource.Resource {
	return templateResource{valueResource[templateArguments]{
		name:        "cluster_template",
		description: "Settings that clusters share: image, flavors, network and labels. A template creates nothing in the cloud, and must not contain secrets.",
		fields:      templateFields,
		idField:     "name",
		private:     templateTexts,
		own: lo.Assign(magnumTemplateAttributes, attributes{
			"name":  requiredString(templateNameHelp),
			"coe":   requiredString(coeHelp),
			"image": requiredString(imageHelp),
		}),
	}}
}
