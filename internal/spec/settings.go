package spec

import (
	"net/url"
	"slices"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/netdriver"
)

// The two groups that every cluster has.
const (
	MasterGroup  = "master"
	DefaultGroup = "worker"
)

// Settings is a cluster with every override applied and every default filled
// in. References to the cloud are still as the user wrote them. It is stored in
// Terraform's state.
type Settings struct {
	Name   string                 `json:"name"`
	Engine string                 `json:"engine"`
	Driver string                 `json:"driver"`
	Labels label.Values           `json:"labels"`
	Custom *netdriver.Declaration `json:"custom,omitempty"`
	// Groups begins with the masters.
	Groups           []Group  `json:"groups"`
	Keypair          string   `json:"keypair,omitempty"`
	BareMetal        bool     `json:"bare_metal,omitempty"`
	ExternalNetwork  string   `json:"external_network,omitempty"`
	FixedNetwork     string   `json:"fixed_network,omitempty"`
	FixedSubnet      string   `json:"fixed_subnet,omitempty"`
	DNSServers       []string `json:"dns_servers,omitempty"`
	SecurityGroups   []string `json:"security_groups,omitempty"`
	NodeFloatingIPs  bool     `json:"node_floating_ips,omitempty"`
	LoadBalancer     bool     `json:"load_balancer,omitempty"`
	PublicAPI        bool     `json:"public_api,omitempty"`
	APIFloatingIP    string   `json:"api_floating_ip,omitempty"`
	APIPort          int      `json:"api_port"`
	Proxy            Proxy    `json:"proxy,omitzero"`
	InsecureRegistry string   `json:"insecure_registry,omitempty"`
	CABundle         string   `json:"ca_bundle,omitempty"`
	Files            []File   `json:"files,omitempty"`
	PreJoinCommands  []string `json:"pre_join_commands,omitempty"`
	PostJoinCommands []string `json:"post_join_commands,omitempty"`

	VolumeDriver    string `json:"volume_driver,omitempty"`
	Registry        bool   `json:"registry,omitempty"`
	GrafanaPassword string `json:"grafana_password,omitempty"`
	// CredentialID is that of the user's own credential, if any.
	CredentialID       string `json:"credential_id,omitempty"`
	CredentialRotation string `json:"credential_rotation,omitempty"`
	AdminRotation      string `json:"admin_rotation,omitempty"`
	S3SecretVersion    string `json:"s3_secret_version,omitempty"`
	S3AccessKey        string `json:"s3_access_key,omitempty"`

	Rollout         Rollout           `json:"rollout"`
	Rebuild         map[string]string `json:"rebuild,omitempty"`
	NodesToRemove   []string          `json:"nodes_to_remove,omitempty"`
	NoRepair        bool              `json:"no_repair,omitempty"`
	KeyStorage      string            `json:"key_storage"`
	Rotation        Rotation          `json:"rotation,omitzero"`
	SecretsRotation Rotation          `json:"secrets_rotation,omitzero"`
	Restore         Restore           `json:"restore,omitzero"`

	// GivenTags are those of the steppedTags that the user has set.
	GivenTags []string `json:"-"`
	// Passing is set by At.
	Passing bool `json:"-"`
}

// Proxy is how nodes reach the outside.
type Proxy struct {
	HTTP        string   `json:"http,omitempty"`
	HTTPS       string   `json:"https,omitempty"`
	Bypass      []string `json:"bypass,omitempty"`
	Credentials string   `json:"credentials,omitempty"`
}

// Enabled reports whether there is a proxy.
func (p Proxy) Enabled() bool { return p.HTTP != "" || p.HTTPS != "" }

// Environment returns the variables that programs take a proxy from. direct lists further destinations that never go through it.
func (p Proxy) Environment(direct ...string) map[string]string {
	if !p.Enabled() {
		return nil
	}
	variables := map[string]string{}
	// Programs differ in the case that they look for.
	set := func(name, value string) { variables[name], variables[strings.ToUpper(name)] = value, value }
	set("no_proxy", strings.Join(slices.Concat([]string{"localhost", "127.0.0.1"}, direct, p.Bypass), ","))
	for name, address := range map[string]string{"http_proxy": p.HTTP, "https_proxy": p.HTTPS} {
		if u, err := url.Parse(address); err == nil && address != "" { // validation has refused a bad one
			if user, password, ok := strings.Cut(p.Credentials, ":"); ok {
				u.User = url.UserPassword(user, password)
			}
			set(name, u.String())
		}
	}
	return variables
}

// ExistingNetwork reports whether the cluster lives on a network that it does not own.
func (s Settings) ExistingNetwork() bool { return s.FixedNetwork != "" || s.FixedSubnet != "" }

// ServerType returns the value of server_type.
func (s Settings) ServerType() string {
	if s.BareMetal {
		return bareMetal
	}
	return virtualMachine
}

// What a cluster's load balancers stand in front of.
const (
	ForAPI  = "api"
	ForEtcd = "etcd"
)

// Balancers says what each of the cluster's load balancers is for.
func (s Settings) Balancers() (purposes []string) {
	if s.LoadBalancer {
		purposes = append(purposes, ForAPI)
	}
	if s.Labels.Bool(EtcdBalancer) {
		purposes = append(purposes, ForEtcd)
	}
	return purposes
}

// NetworkDriver returns the cluster's network driver.
func (s Settings) NetworkDriver() netdriver.Driver {
	driver, _ := netdriver.Find(s.Driver, s.Custom) // validation has refused any other
	return driver
}

// DriverNeeds returns what the network driver asks of the cloud. The settings of no cluster ask nothing.
func (s Settings) DriverNeeds() netdriver.Needs {
	if s.Driver == "" {
		return netdriver.Needs{}
	}
	return s.NetworkDriver().Needs(s.Labels)
}

// NodePorts returns the range of ports that Services of type NodePort use.
func (s Settings) NodePorts() (first, last int) {
	first, last, _ = nodePorts(s.Labels.Flags(APIServerOptions)) // validation has refused a bad one
	return first, last
}
