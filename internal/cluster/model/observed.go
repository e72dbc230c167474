package model

import (
	"slices"
	"strings"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// The roles in the ownership tags of a cluster's objects. They are a stored format.
const (
	RoleNetwork  = "network"
	RoleSubnet   = "subnet"
	RoleRouter   = "router"
	RolePods     = "pods"     // a subnet pool
	RoleServices = "services" // a network and its subnet
	// InIPv6 follows the role of a subnet or a pool, for its counterpart.
	InIPv6         = "-ipv6"
	RoleMasters    = "masters" // a security group and a server group
	RoleWorkers    = "workers"
	RoleFurther    = "further-ports" // a security group that admits nothing
	RoleAPI        = spec.ForAPI     // a load balancer and a floating IP
	RoleEtcd       = spec.ForEtcd
	RoleCredential = "credential"
	RoleKeys       = "keys" // secrets in Barbican
)

// NodeRole is the role of a node's objects.
func NodeRole(node spec.Node) string { return cloud.NodeRolePrefix + node.Name }

// NodeName is the name of the node that an object belongs to.
func NodeName(o cloud.Owned) string {
	return strings.TrimPrefix(o.Ownership().Role, cloud.NodeRolePrefix)
}

// Observed is what a cluster has in the cloud, and what its API says.
type Observed struct {
	Networks       Set[cloud.Network]       `json:"networks"`
	Subnets        Set[cloud.Subnet]        `json:"subnets"`
	SubnetPools    Set[cloud.SubnetPool]    `json:"subnet_pools"`
	Routers        Set[cloud.Router]        `json:"routers"`
	SecurityGroups Set[cloud.SecurityGroup] `json:"security_groups"`
	Ports          Set[cloud.Port]          `json:"ports"`
	FloatingIPs    Set[cloud.FloatingIP]    `json:"floating_ips"`
	Balancers      Set[cloud.LoadBalancer]  `json:"load_balancers"`
	ServerGroups   Set[cloud.ServerGroup]   `json:"server_groups"`
	Servers        Set[cloud.Server]        `json:"servers"`

	// RoutedIPv6 has the roles of the cluster's IPv6 subnets that are on its router.
	RoutedIPv6 []string `json:"routed_ipv6,omitempty"`
	// AttachedRouters has the routers with an interface on the nodes' subnet, ours or not.
	AttachedRouters []string `json:"attached_routers,omitempty"`
	// ServicesRouted means that the cluster's router has an interface on the Services' subnet.
	ServicesRouted bool `json:"services_routed,omitempty"`
	// ServicesRouterID is what a destroy has found the Services' subnet on, where nothing else names a router.
	ServicesRouterID string `json:"-"`
	// LackFurtherPorts has the IDs of the servers that have lost one.
	LackFurtherPorts []string `json:"lack_further_ports,omitempty"`
	// PassThrough names the load balancers of others on the subnet that keep each client's address. It is observed only while that matters.
	PassThrough []string `json:"pass_through,omitempty"`
	// Untagged lists those of the objects above that have lost their ownership tags.
	Untagged []Untagged `json:"defaced,omitempty"`
	// ExistingIP is the floating IP that the user has supplied for the API.
	ExistingIP cloud.FloatingIP `json:"lent_ip,omitzero"`

	// Credentials are those that CredentialUser, who was signed in, has made for the cluster.
	Credentials    []cloud.Credential `json:"credentials,omitempty"`
	CredentialUser string             `json:"credential_user,omitempty"`

	Secrets []Secret `json:"secrets,omitempty"`
	// SecretsError is a sentence on why Secrets could not be read, and SecretsFailure that error.
	SecretsError   string `json:"secrets_error,omitempty"`
	SecretsFailure error  `json:"-"`
	// API is nil if the cluster's API did not answer.
	API *engine.State `json:"cluster,omitempty"`
	// At is the time by which a plan tells what is due.
	At time.Time `json:"at"`
}

// Untagged is one of the cluster's objects whose ownership tag was removed. A description is there for anyone
// to edit, and taking such an object for gone would replace a healthy node. So it counts as present.
type Untagged struct {
	In cloud.Collection `json:"in"`
	cloud.Object
	// ShortTagOnly means that a server lacks only the tag that it is listed by.
	ShortTagOnly bool `json:"tag_only,omitempty"`
}

func (u Untagged) String() string { return string(u.In) + "/" + u.ID + " (" + u.OwnerTag.Role + ")" }

// Secret is a set of CAs in Barbican. Its payload is that set as JSON, which is a stored format.
type Secret struct {
	ID string `json:"id"`
	// Set is the ID of the CAs, or empty if the payload is something else.
	Set  string     `json:"set,omitempty"`
	Keys engine.CAs `json:"-"`
}

// Disowned reports whether an object is not to be deleted, as it no longer says that it is ours.
func (o *Observed) Disowned(id string) bool {
	return slices.ContainsFunc(o.Untagged, func(u Untagged) bool { return u.ID == id && !u.ShortTagOnly })
}

// LostPort reports whether a server is without the port of its node.
func (o *Observed) LostPort(server cloud.Server) bool {
	port := o.Ports.Get(server.Ownership().Role)
	return port.ID == "" || (server.Status == cloud.ServerActive && port.DeviceID != server.ID)
}

// InBarbican reports whether Barbican has that set of CAs.
func (o *Observed) InBarbican(set engine.CAs) bool {
	return set.ID() != "" && slices.ContainsFunc(o.Secrets, func(s Secret) bool { return s.Set == set.ID() })
}
