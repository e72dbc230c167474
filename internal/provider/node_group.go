package provider

import (
	"slices"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// A group is a block or an item of node_groups. Only a block can have both a type, for
// editors, and an error for a misspelt key. All that follows decoding knows only the items.

const groupBlock, groupItems = "node_group", "node_groups"

// groupLists has the key in an item for each block that can be repeated.
var groupLists = map[string]string{"file": "files", "volume": "volumes", "network": "networks"}

func stringMap(description string) schema.Attribute {
	return schema.MapAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: description}
}

func repeated(description string, fields attributes) schema.ListNestedBlock {
	return schema.ListNestedBlock{MarkdownDescription: description, NestedObject: schema.NestedBlockObject{Attributes: fields}}
}

func nodeGroupSchema() schema.Block {
	group := repeated("An additional [group of workers](../guides/node-groups.md) (a node pool).", attributes{
		"name":                requiredString("Lower-case letters, digits and hyphens. Its nodes are named after it."),
		"node_count":          optionalNumber("Number of workers. Default: `1`. An autoscaled group starts with so many, by default with its minimum."),
		"min_node_count":      optionalNumber("The fewest workers that [the autoscaler](../guides/autoscaling.md) leaves it. Default: `0`."),
		"max_node_count":      optionalNumber("The most that the autoscaler gives it. Without the label `auto_scaling_enabled`, the two only bound `node_count`."),
		"alternative_flavors": stringSet("Names or IDs of flavors that the autoscaler may choose beside `flavor`."),
		"flavor":              optionalString("Name or ID. Default: that of the group `worker`."),
		"image":               optionalString("Name or ID. Default: the template's."),
		"availability_zones":  optionalStrings("Zones over which the workers are spread in turn. Default: the label `availability_zone`."),
		"docker_volume_size":  optionalNumber("Overrides the cluster's."),
		"labels":              labelsAttribute("Its own values of those labels that can differ between groups."),
		"node_labels":         stringMap("Labels of its nodes, in Kubernetes or Swarm. They change in place."),
		"node_taints":         stringSet("Taints of its nodes, each as `key=value:Effect`. They change in place."),
		"subnet":              optionalString("Name or ID of a subnet that a router joins to the cluster's `fixed_subnet`. It cannot change while the group has nodes."),
		"security_groups":     stringSet("Names or IDs, beside the cluster's. They change in place."),
		"pre_join_commands":   optionalStrings("Run after the template's."),
		"post_join_commands":  optionalStrings("Run after the template's."),
		"server_metadata":     stringMap("Laid over the cluster's. It changes in place."),
		"server_tags":         stringSet("Beside the cluster's. They change in place."),
	})
	group.NestedObject.Blocks = map[string]schema.Block{
		"file": repeated("A file on its nodes. It takes the place of the template's with the same path.", keysOf(templateFields["files"])),
		"volume": repeated("A Cinder volume for each of its nodes, formatted as ext4. It is deleted with its server, so also in a rolling update.", attributes{
			"mount_path": requiredString("Absolute path of its directory."),
			"size":       schema.Int64Attribute{Required: true, MarkdownDescription: "In GiB."},
			"type":       optionalString("Cinder type. Default: the cloud's."),
		}),
		"network": repeated("A [further port](../guides/node-groups.md#further-networks) for each of its nodes. A change replaces them.", attributes{
			"network":               optionalString("Name or ID. Default: that of `subnet`."),
			"subnet":                optionalString("Name or ID of the subnet to have an address on. Default: Neutron's choice."),
			"vnic_type":             optionalString("Such as `direct` for SR-IOV. Default: `normal`."),
			"security_groups":       stringSet("Names or IDs. Default: one that admits nothing."),
			"port_security_enabled": optionalBool("Required on a network that has it off. Only the network's owner may set it otherwise than there."),
		}),
		"rollout": schema.SingleNestedBlock{MarkdownDescription: "Laid over the cluster's.", Attributes: keysOf(clusterInputs["rollout"])},
	}
	return group
}

// foldGroups makes an item of each block, and returns the unknown values' new paths.
func foldGroups(plain map[string]any, unknown spec.Unknowns, diags *diag.Diagnostics) spec.Unknowns {
	blocks, _ := plain[groupBlock].([]any)
	delete(plain, groupBlock)
	items, isMap := plain[groupItems].(map[string]any)
	names := map[string]string{}
	for i, block := range blocks {
		fields, _ := block.(map[string]any)
		name, known := fields["name"].(string)
		if _, taken := items[name]; known && taken {
			diags.AddAttributeError(path.Root(groupBlock).AtListIndex(i), "Repeated node group", "There is another group named "+name+". Rename one of the two.")
		} else if known && (isMap || plain[groupItems] == nil) {
			delete(fields, "name")
			names[strconv.Itoa(i)], isMap = name, true
			items = lo.Assign(items, map[string]any{name: lo.MapKeys(fields, func(_ any, key string) string { return itemKey(key) })})
			plain[groupItems] = items
		}
	}
	return lo.Map(unknown, func(at spec.Path, _ int) spec.Path {
		switch {
		case len(at) == 0 || at[0] != groupBlock:
			return at
		case len(at) < 3 || names[at[1]] == "":
			return spec.Path{groupItems}
		default:
			return slices.Concat(spec.Path{groupItems, names[at[1]], itemKey(at[2])}, at[3:])
		}
	})
}

func itemKey(blockKey string) string { return lo.ValueOr(groupLists, blockKey, blockKey) }
