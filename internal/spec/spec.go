// Package spec is what a user asks for: network drivers, templates and clusters
// as plain data, with their defaults and checks. It does no I/O.
//
// JSON names are the Terraform argument names. Every field is optional, so that
// a spec written by an older release stays valid.
package spec

const (
	// Version is the newest format of a driver's or template's spec that this release reads.
	Version = 2
	// PlainVersion is that of a spec without Private, which every release reads.
	PlainVersion = 1
)

// Template is the part of a cluster's description that clusters share.
type Template struct {
	Version           int               `json:"version"`
	Name              string            `json:"name"`
	COE               string            `json:"coe"`
	Image             string            `json:"image"`
	Flavor            string            `json:"flavor"`
	MasterFlavor      string            `json:"master_flavor"`
	Keypair           string            `json:"keypair_id"`
	ServerType        string            `json:"server_type"`
	ExternalNetwork   string            `json:"external_network_id"`
	FixedNetwork      string            `json:"fixed_network"`
	FixedSubnet       string            `json:"fixed_subnet"`
	DNSNameserver     string            `json:"dns_nameserver"`
	NetworkDriver     string            `json:"network_driver"`
	NetworkDriverSpec *Driver           `json:"network_driver_spec"`
	FloatingIPEnabled *bool             `json:"floating_ip_enabled"`
	MasterLBEnabled   *bool             `json:"master_lb_enabled"`
	APIServerPort     *int              `json:"apiserver_port"`
	HTTPProxy         string            `json:"http_proxy"`
	HTTPSProxy        string            `json:"https_proxy"`
	NoProxy           string            `json:"no_proxy"`
	InsecureRegistry  string            `json:"insecure_registry"`
	ExtraCABundle     string            `json:"extra_ca_bundle"`
	DockerVolumeSize  *int              `json:"docker_volume_size"`
	VolumeDriver      string            `json:"volume_driver"`
	RegistryEnabled   bool              `json:"registry_enabled"`
	Files             []File            `json:"files"`
	PreJoinCommands   []string          `json:"pre_join_commands"`
	PostJoinCommands  []string          `json:"post_join_commands"`
	Labels            map[string]string `json:"labels"`
	Private           *Private          `json:"private"`
}

// File is a user's file on every node.
type File struct {
	Path        string `json:"path"`
	Content     string `json:"content"`
	Permissions string `json:"permissions"`
}

// Cluster is a template with a name, a size and overrides.
type Cluster struct {
	Name              string               `json:"name"`
	Template          Template             `json:"template"`
	MasterCount       *int                 `json:"master_count"`
	NodeCount         *int                 `json:"node_count"`
	NodeGroups        map[string]NodeGroup `json:"-"` // see ParseNodeGroups
	Flavor            string               `json:"flavor"`
	MasterFlavor      string               `json:"master_flavor"`
	DockerVolumeSize  *int                 `json:"docker_volume_size"`
	Keypair           string               `json:"keypair"`
	FixedNetwork      string               `json:"fixed_network"`
	FixedSubnet       string               `json:"fixed_subnet"`
	FloatingIPEnabled *bool                `json:"floating_ip_enabled"`
	MasterLBEnabled   *bool                `json:"master_lb_enabled"`
	APIFloatingIP     string               `json:"api_floating_ip"`
	SecurityGroups    []string             `json:"security_groups"`
	SecretFiles       map[string]string    `json:"secret_files"`
	ProxyCredentials  string               `json:"proxy_credentials"`
	Labels            map[string]string    `json:"labels"`
	MergeLabels       *bool                `json:"merge_labels"`
	NodeLabels        map[string]string    `json:"node_labels"`
	NodeTaints        []string             `json:"node_taints"`
	ServerMetadata    map[string]string    `json:"server_metadata"`
	ServerTags        []string             `json:"server_tags"`
	Operations
	AddonArguments
}

// NodeGroup is a further set of workers.
type NodeGroup struct {
	NodeCount          *int     `json:"node_count"`
	MinNodeCount       *int     `json:"min_node_count"`
	MaxNodeCount       *int     `json:"max_node_count"`
	Flavor             string   `json:"flavor"`
	AlternativeFlavors []string `json:"alternative_flavors"`
	Image              string   `json:"image"`
	AvailabilityZones  []string `json:"availability_zones"`
	DockerVolumeSize   *int     `json:"docker_volume_size"`
	// Labels are Magnum's kind, and NodeLabels are Kubernetes'.
	Labels     map[string]string `json:"labels"`
	NodeLabels map[string]string `json:"node_labels"`
	NodeTaints []string          `json:"node_taints"`

	Subnet           string            `json:"subnet"`
	Networks         []Attachment      `json:"networks"`
	SecurityGroups   []string          `json:"security_groups"`
	Files            []File            `json:"files"`
	PreJoinCommands  []string          `json:"pre_join_commands"`
	PostJoinCommands []string          `json:"post_join_commands"`
	Volumes          []DataVolume      `json:"volumes"`
	Rollout          RolloutArguments  `json:"rollout"`
	ServerMetadata   map[string]string `json:"server_metadata"`
	ServerTags       []string          `json:"server_tags"`
}
