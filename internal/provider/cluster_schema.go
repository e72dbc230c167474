package provider

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64default"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// maxCreateMinutes is a week.
const maxCreateMinutes = 7 * 24 * 60

func (r *clusterResource) Schema(ctx context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		Version:             strictSchemaVersion,
		MarkdownDescription: "A Kubernetes or Swarm cluster, with its network, security groups, load balancer and servers.",
		Attributes:          published(lo.Assign(clusterInputs, keyInputs, magnumClusterAttributes, clusterOutputs)),
		Blocks:              lo.Assign(timeoutsBlock(ctx), map[string]schema.Block{groupBlock: nodeGroupSchema()}),
	}
}

func countAttribute(description string) schema.Attribute {
	return schema.Int64Attribute{Optional: true, Computed: true, Default: int64default.StaticInt64(spec.DefaultCount), MarkdownDescription: description + " Default: `1`."}
}

var clusterInputs = attributes{
	"name": requiredString("Name of the cluster, unique in its project. Nodes are named `<name>-<group>-<index>`."),
	"template": schema.SingleNestedAttribute{
		// Were it required, Terraform would say so before we could explain cluster_template_id.
		Optional: true, Attributes: specAttributes(templateFields, templateTexts...),
		MarkdownDescription: "Required. The `spec` of a `bay_cluster_template`.",
	},
	"region":       optionalString("Region of the cluster. Default: the provider's."),
	"master_count": countAttribute("Number of masters (control plane nodes): 1, or 3 or 5 for high availability."),
	"node_count":   countAttribute("Number of workers in the group `worker`, or with [autoscaling](../guides/autoscaling.md) the number that it starts with."),
	"node_groups": schema.DynamicAttribute{
		Optional: true,
		MarkdownDescription: "The blocks `node_group` as one value, for modules: a map from each group's name to an object with that block's keys. " +
			"`files` and `volumes` are lists there. Any other key is an error.",
	},
	"server_metadata":     stringMap("Nova metadata of every server. It changes in place, and pods on a node's network can read it."),
	"server_tags":         stringSet("Nova tags of every server. They change in place."),
	"node_labels":         stringMap("Labels, in Kubernetes or Swarm, of the nodes in the group `worker`. They change in place."),
	"node_taints":         stringSet("Taints of the nodes in the group `worker`, each as `key=value:Effect`. They change in place."),
	"flavor":              optionalString("Overrides the template's `flavor`."),
	"master_flavor":       optionalString("Overrides the template's `master_flavor`."),
	"docker_volume_size":  optionalNumber("Overrides the template's `docker_volume_size`."),
	"keypair":             optionalString("Overrides the template's `keypair_id`."),
	"fixed_network":       optionalString("Overrides the template's `fixed_network` and `fixed_subnet`."),
	"fixed_subnet":        optionalString("Overrides the template's `fixed_network` and `fixed_subnet`."),
	"floating_ip_enabled": optionalBool("Overrides the template's `floating_ip_enabled`."),
	"master_lb_enabled":   optionalBool("Overrides the template's `master_lb_enabled`."),
	"api_floating_ip":     optionalString("Address of an unassociated floating IP of the project, to use for the API. It outlives the cluster."),
	"security_groups":     stringSet("Names or IDs of additional security groups for every node."),
	"secret_files": schema.MapAttribute{
		Optional: true, Sensitive: true, ElementType: types.StringType,
		MarkdownDescription: "Content, by absolute path, of files that only root may read on every node. The template's commands can take their secrets from these.",
	},
	"proxy_credentials": schema.StringAttribute{
		Optional: true, Sensitive: true,
		MarkdownDescription: "`user:password` for the template's proxies.",
	},
	"labels":         labelsAttribute("Additional options, which override the template's."),
	"merge_labels":   optionalBool("If `false`, `labels` replaces the template's labels instead of being merged with them. Default: `true`."),
	"wait_for_ready": optionalBool("Wait until every new node is Ready and cluster DNS answers it. If `false`, wait only until the servers are ACTIVE, unless the apply also replaces or removes nodes or changes masters. Default: `true`."),
	"allow_replace":  optionalBool("Allow an edit that needs a new cluster, such as a new name or address range, to destroy and recreate this one. Default: `false`, which makes such an edit a plan error."),
	"create_timeout": optionalNumber("Magnum's spelling of `timeouts.create`, in minutes."),
	"api_proxy_url":  apiProxySchema,

	"rollout": schema.SingleNestedAttribute{
		Optional: true, MarkdownDescription: "Settings for [rolling updates](../guides/rolling-updates.md).",
		Attributes: attributes{
			"max_surge":        optionalNumber("Extra workers that a group gets during a rolling update. Default: `1`."),
			"max_unavailable":  optionalNumber("Workers that a group may be short of during a rolling update. Default: `0`, or `1` without a surge."),
			"drain_timeout":    optionalString("How long a node may take to drain before the apply stops. Default: `10m`."),
			"upgrade_strategy": optionalString("`in-place` lets nodes keep their servers when [only their version changes](../guides/upgrade.md#in-place). Default: `rolling`."),
			"skip_drain":       optionalBool("Delete nodes without draining them, ignoring PodDisruptionBudgets. Default: `false`."),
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
		Optional: true, Sensitive: true, MarkdownDescription: "The etcd snapshot to restore once every master's server is deleted. See [Backup and recovery](../guides/backup.md).",
		Attributes: attributes{
			"backup":       optionalString("The name of a scheduled backup, or `latest`. That one can stay, and is used whenever every master is gone."),
			"snapshot_url": optionalString("In place of `backup`, the HTTP or HTTPS address from which a master can fetch a snapshot."),
			"sha256":       optionalString("Its checksum."),
			"etcd_image":   optionalString("A container image with `etcdutl`. Default: the cluster's etcd image."),
		},
	},

	"grafana": schema.SingleNestedAttribute{
		Optional: true, MarkdownDescription: "Adds Grafana to what the label `prometheus_monitoring` installs.",
		Attributes: attributes{
			"admin_password": schema.StringAttribute{Required: true, Sensitive: true, MarkdownDescription: "Password of its user `admin`."},
		},
	},
	"application_credential": schema.SingleNestedAttribute{
		Optional: true,
		MarkdownDescription: "An existing application credential for the add-ons that call OpenStack. " +
			"Default: the provider creates one, and deletes it with the cluster. See [Add-ons](../guides/addons.md#the-clusters-credential).",
		Attributes: attributes{
			"id":        requiredString("Its ID."),
			"secret_wo": schema.StringAttribute{Required: true, Sensitive: true, WriteOnly: true, MarkdownDescription: "Its secret."},
		},
	},
	"s3_credential": schema.SingleNestedAttribute{
		Optional: true, MarkdownDescription: "With the label `backup_storage = \"s3\"`, a key that may list, read, write and delete in the bucket.",
		Attributes: attributes{
			"access_key_id":                requiredString("Its ID."),
			"secret_access_key_wo_version": optionalString("Change this text when only the secret changes, which Terraform cannot see."),
			"secret_access_key_wo":         schema.StringAttribute{Required: true, Sensitive: true, WriteOnly: true, MarkdownDescription: "Its secret."},
		},
	},
	"credential_rotation": optionalString("Set or change this text to rotate the application credential that the provider created."),
}

var clusterOutputs = attributes{
	"id":                       computedString("ID of the cluster, which appears in the ownership tag of each of its objects."),
	"project_id":               computedString("ID of the cluster's project."),
	"status":                   computedString("How the last apply ended: `CREATE_COMPLETE`, `CREATE_FAILED`, `UPDATE_COMPLETE` or `UPDATE_FAILED`."),
	"health_status":            computedString("`HEALTHY` if every node is Ready, `UNHEALTHY` if one is not or its server is down, `UNKNOWN` if the API is unreachable or the provider lacks the keys."),
	"changes":                  changesSchema,
	disruptionsAttribute:       disruptionsSchema,
	"coe_version":              computedString("Kubernetes version of the oldest master. Null under Swarm, whose nodes run the Docker of their image."),
	"api_address":              computedString("URL of the Kubernetes or Docker API: at its floating IP if it has one."),
	"master_addresses":         computedStrings("Each master's floating IP, or else its private address."),
	"node_addresses":           computedStrings("Each worker's floating IP, or else its private address."),
	"api_ipv6_address":         computedString("In a dual-stack cluster, the URL of the API at its IPv6 address."),
	"node_private_addresses":   computedStrings("Each worker's private address."),
	"network_id":               computedString("ID of the nodes' network."),
	"subnet_id":                computedString("ID of the nodes' subnet."),
	"router_id":                computedString("ID of the subnet's router, if the project can see one."),
	"master_security_group_id": computedString("ID of the masters' security group. Rules that you add to it stay."),
	"worker_security_group_id": computedString("ID of the workers' security group. Rules that you add to it stay."),
	"nodes": schema.ListNestedAttribute{
		Computed: true, MarkdownDescription: "Every node, masters first.",
		NestedObject: schema.NestedAttributeObject{Attributes: attributes{
			"name":            computedString("Name of the node and its server."),
			"group":           computedString("`master`, `worker`, or the name of a node group."),
			"server_id":       computedString("ID of the Nova server."),
			"private_address": computedString("Address on the nodes' subnet."),
			"floating_ip":     computedString("Floating IP, if any."),
		}},
	},
	"kubeconfig": schema.MapAttribute{
		Computed: true, Sensitive: true, ElementType: types.StringType,
		MarkdownDescription: "The administrator's credentials: `raw_config`, `host`, `cluster_ca_certificate`, `client_certificate` and `client_key`. " +
			"All but `host` and `cluster_ca_certificate` are null with `key_storage = \"barbican\"`, and after an import without keys. Null under Swarm.",
	},
	oidcOutput: computedString("With an OIDC issuer, a kubeconfig with which [people sign in as themselves](../guides/cluster-access.md#sign-in-with-oidc). It holds no secret."),
	"docker_client": schema.SingleNestedAttribute{
		Computed: true, MarkdownDescription: "Under Swarm, what a Docker client needs. The certificate and key are null when those of `kubeconfig` would be.",
		Attributes: attributes{
			"host":               computedString("For `DOCKER_HOST`."),
			"ca_certificate":     computedString("For `ca.pem`."),
			"client_certificate": computedString("For `cert.pem`."),
			"client_key":         schema.StringAttribute{Computed: true, Sensitive: true, MarkdownDescription: "For `key.pem`."},
		},
	},
	"ca_certificate": computedString("The CA certificate that the API's clients must trust. During a rotation, it contains both the old and the new one."),
	"authority": schema.StringAttribute{
		Computed: true, Sensitive: true,
		MarkdownDescription: "An opaque value to pass to `bay_cluster_certificate`, `bay_cluster_kubeconfig` and `bay_cluster_snapshot`. It contains the CA keys if they are stored in the state.",
	},
	recordAttribute: recordSchema("cluster, with whichever keys are kept in the state"),
	"etcd_client": schema.MapAttribute{
		Computed: true, Sensitive: true, ElementType: types.StringType,
		MarkdownDescription: "With the label `etcd_lb_enabled`, full access to etcd from within the subnet: `host`, `ca_certificate`, `client_certificate` and `client_key`.",
	},
}

// clusterArguments adds, to the cluster itself, how the provider is to treat it.
type clusterArguments struct {
	spec.Cluster
	magnumClusterArguments

	Groups        json.RawMessage `json:"node_groups"`
	groupProblems spec.Problems

	Keys     *keyArguments `json:"keys_wo"`
	NextKeys *keyArguments `json:"next_keys_wo"`

	Protected     bool             `json:"deletion_protection"`
	Region        string           `json:"region"`
	WaitForReady  *bool            `json:"wait_for_ready"`
	DeleteVolumes bool             `json:"delete_volumes"`
	AllowReplace  bool             `json:"allow_replace"`
	APIProxyURL   string           `json:"api_proxy_url"`
	CreateMinutes *int             `json:"create_timeout"`
	Timeouts      timeoutArguments `json:"timeouts"`
}

func decodeCluster(value tftypes.Value, diags *diag.Diagnostics) (clusterArguments, spec.Unknowns) {
	args, unknown := decode[clusterArguments](value, diags)
	return args.settled(unknown), unknown
}

// settled reads what decode leaves untyped.
func (a clusterArguments) settled(unknown spec.Unknowns) clusterArguments {
	a.NodeGroups, a.groupProblems = spec.ParseNodeGroups(a.Groups)
	a.Template = a.Template.Unfolded()
	a.SuppliesKeys = a.Keys != nil || !unknown.Known(spec.Path{"keys_wo"})
	return a
}

func (a clusterArguments) Validate(unknown spec.Unknowns) spec.Problems {
	problems := append(a.refusals(unknown), a.groupProblems...)
	if reflect.ValueOf(a.Template).IsZero() && unknown.Known(spec.Path{"template"}) {
		problems.Errorf(spec.Path{"template"}, "Missing template", "A cluster needs one. Write `template = bay_cluster_template.<name>.spec`.")
		return problems
	}
	_, keyProblems := a.writeOnly(unknown)
	problems = slices.Concat(problems, a.Cluster.Validate(unknown), keyProblems)
	checkProxyURL(a.APIProxyURL, &problems)
	switch minutes := a.CreateMinutes; {
	case minutes == nil:
	case *minutes < 1 || *minutes > maxCreateMinutes:
		problems.Errorf(spec.Path{"create_timeout"}, "Invalid value", "create_timeout is %d. Choose from 1 to %d minutes.", *minutes, maxCreateMinutes)
	case a.Timeouts.Create != "":
		problems.Errorf(spec.Path{"create_timeout"}, "Two create timeouts", "create_timeout and timeouts.create mean the same. Remove one of the two.")
	}
	return problems
}
