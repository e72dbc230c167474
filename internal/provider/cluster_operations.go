package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// operationInputs are a cluster's arguments that say how and when it changes.
var operationInputs = attributes{
	"rollout": schema.SingleNestedAttribute{
		Optional: true, MarkdownDescription: "Settings for [rolling updates](../guides/rolling-updates.md).",
		Attributes: attributes{
			"max_surge":       optionalNumber("Extra workers that a group gets during a rolling update. Default: `1`."),
			"max_unavailable": optionalNumber("Workers that a group may be short of during a rolling update. Default: `0`, or `1` without a surge."),
			"drain_timeout":   optionalString("How long a node may take to drain before the apply stops. Default: `10m`."),
			"skip_drain":      optionalBool("Delete nodes without draining them, ignoring PodDisruptionBudgets. Default: `false`."),
		},
	},
	"rebuild": schema.MapAttribute{
		Optional: true, ElementType: types.StringType,
		MarkdownDescription: "Replaces nodes on demand. Each key is a node, a group, or `\"*\"` for all, and its value is any text. Adding a key or changing its text replaces those nodes once.",
	},
	"nodes_to_remove":     stringSet("Names of the nodes to remove first when you lower a count."),
	"repair":              optionalBool("If `false`, drift causes a warning and is not repaired. Default: `true`."),
	"deletion_protection": optionalBool("Refuse to destroy or replace the cluster. Default: `false`."),
	"delete_volumes":      optionalBool("Let a destroy delete the persistent volumes that Cinder CSI created, with their data. Apply it before you destroy. Default: `false`, which keeps them and names them in a warning."),
	"restore": schema.SingleNestedAttribute{
		Optional: true, MarkdownDescription: "The etcd snapshot to restore once every master's server is deleted. See [Backup and recovery](../guides/backup.md).",
		Attributes: attributes{
			"snapshot_url": schema.StringAttribute{Required: true, Sensitive: true, MarkdownDescription: "HTTP or HTTPS address from which a master can fetch it."},
			"sha256":       requiredString("Its checksum."),
			"etcd_image":   optionalString("A container image with `etcdutl`. Default: the cluster's etcd image."),
		},
	},
}
