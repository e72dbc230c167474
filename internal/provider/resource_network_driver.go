package provider

import (
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"terraform.local/local/terraform-provider-bay/internal/netdriver"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

var (
	driverHelp = "Name of the network driver: `" + strings.Join(netdriver.Names(""), "`, `") + "`."

	driverFields = attributes{
		"driver": optionalString(driverHelp),
		"labels": labelsAttribute("The driver's own labels."),
		"custom": schema.SingleNestedAttribute{
			Optional: true, MarkdownDescription: "What the driver `custom` needs and installs. See [Network drivers](../guides/drivers.md#custom).",
			Attributes: attributes{
				"ports":           optionalStrings("Ports to open between all nodes, such as `8472/udp`."),
				"routed":          optionalBool("Let packets cross the cloud's network with pods' addresses on them. Default: `false`."),
				"mtu_overhead":    optionalNumber("Bytes by which `@MTU@` is below the MTU of the nodes' network. Default: `0`."),
				"images":          optionalStrings("Images that every node pulls before it joins, each with its registry and tag."),
				"manifest":        optionalString("Kubernetes objects to apply before the first node can be Ready. Plans show the text in `spec`, unless it has a Secret."),
				"manifest_url":    optionalString("Where masters fetch a manifest that is too large for `manifest`."),
				"manifest_sha256": optionalString("Checksum of that file."),
				"ready_file":      optionalString("A file that appears on a node when the driver works there. The node waits for it."),
				"cni_config":      optionalString("CNI configuration list that a node then gets, unless the driver writes its own."),
			},
		},
	}
)

func newNetworkDriverResource() resource.Resource {
	return valueResource[spec.Driver]{
		name:        "network_driver",
		description: "A pod network driver with its labels, for templates to share. It creates nothing in the cloud.",
		fields:      driverFields,
		idField:     "driver",
		own:         attributes{"driver": requiredString(driverHelp)},
	}
}
