package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// operationInputs are a cluster's arguments that say how and when it changes.
var operationInputs = attributes{
	"rollout": schema.SingleNestedAttribute{
		Optional: true, MarkdownDescription: "How nodes are replaced. See [Changing a cluster](../guides/changes.md).",
		Attributes: attributes{
			"max_surge":       optionalNumber("Temporary workers that a group gets while it is rolled. Default: `1`."),
			"max_unavailable": optionalNumber("Workers that a group may be short of meanwhile. Default: `0`, or `1` without a surge."),
			"drain_timeout":   optionalString("How long a node may take to drain before the apply stops. Default: `10m`."),
			"skip_drain":      optionalBool("Delete nodes with their pods on them, whatever disruption budgets say. Default: `false`."),
		},
	},
	"rebuild": schema.MapAttribute{
		Optional: true, ElementType: types.StringType,
		MarkdownDescription: "From the name of a node or a group, or `\"*\"` for all, to any text. Adding a key or changing its text replaces those nodes once.",
	},
	"nodes_to_remove":     stringSet("Names of the nodes that go first when a count is lowered."),
	"repair":              optionalBool("If `false`, damage is a warning and is not mended. Default: `true`."),
	"deletion_protection": optionalBool("Refuse to destroy or replace the cluster. Default: `false`."),
	"delete_volumes":      optionalBool("Let a destroy delete the volumes that Cinder CSI has made for the cluster, with their data. It counts once it has been applied. Default: `false`, which names them in a warning."),
	"restore": schema.SingleNestedAttribute{
		Optional: true, MarkdownDescription: "The snapshot of etcd to start from when every master's server is gone. See [Backup and recovery](../guides/backup.md).",
		Attributes: attributes{
			"snapshot_url": schema.StringAttribute{Required: true, Sensitive: true, MarkdownDescription: "HTTP or HTTPS address from which a master can fetch it."},
			"sha256":       requiredString("Its checksum."),
			"etcd_image":   optionalString("A container image with `etcdutl`. Default: the cluster's etcd image."),
		},
	},
}
