package cluster

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// The kind and roles in the marks of a cluster's objects. They are a stored format.
const (
	// Kind is that of every cluster's Owner.
	Kind = "cluster"

	roleNetwork    = "network"
	roleSubnet     = "subnet"
	roleRouter     = "router"
	rolePods       = "pods"     // a subnet pool
	roleServices   = "services" // a network and its subnet
	roleMasters    = "masters"  // a security group, which is the anchor, and a server group
	roleWorkers    = "workers"
	roleAPI        = spec.ForAPI // a load balancer and a floating IP
	roleEtcd       = spec.ForEtcd
	roleCredential = "credential"
	roleKeys       = "keys" // secrets in Barbican

	nodeRolePrefix = "node/" // a server, its port and its floating IP
)

func nodeRole(node spec.Node) string { return nodeRolePrefix + node.Name }

func nodeName(role string) string { return strings.TrimPrefix(role, nodeRolePrefix) }

// Inventory is what a cluster has in the cloud.
type Inventory struct {
	Networks       set[cloud.Network]       `json:"networks"`
	Subnets        set[cloud.Subnet]        `json:"subnets"`
	SubnetPools    set[cloud.SubnetPool]    `json:"subnet_pools"`
	Routers        set[cloud.Router]        `json:"routers"`
	SecurityGroups set[cloud.SecurityGroup] `json:"security_groups"`
	Ports          set[cloud.Port]          `json:"ports"`
	FloatingIPs    set[cloud.FloatingIP]    `json:"floating_ips"`
	Balancers      set[cloud.LoadBalancer]  `json:"load_balancers"`
	ServerGroups   set[cloud.ServerGroup]   `json:"server_groups"`
	Servers        set[cloud.Server]        `json:"servers"`

	// AttachedRouters has the routers with an interface on the nodes' subnet, ours or not.
	AttachedRouters []string `json:"attached_routers,omitempty"`
	// ServicesRouted means that the cluster's router has an interface on the Services' subnet.
	ServicesRouted bool `json:"services_routed,omitempty"`
	// PassThrough names the load balancers of others on the subnet that keep each client's address. It is observed only while that matters.
	PassThrough []string `json:"pass_through,omitempty"`
	// Defaced lists those of the objects above that have lost their marks.
	Defaced []Defaced `json:"defaced,omitempty"`
	// LentIP is the floating IP that the user gave for the API.
	LentIP cloud.FloatingIP `json:"lent_ip,omitzero"`

	// Credentials are those that CredentialUser, who was signed in, has made for the cluster.
	Credentials    []cloud.Credential `json:"credentials,omitempty"`
	CredentialUser string             `json:"credential_user,omitempty"`

	Secrets []Secret `json:"secrets,omitempty"`
	// SecretsError is a sentence on why Secrets could not be read.
	SecretsError string `json:"secrets_error,omitempty"`
	secretsFault error
	// Cluster is nil if the cluster's API did not answer.
	Cluster *engine.State `json:"cluster,omitempty"`
	// At is the time by which a plan tells what is due.
	At time.Time `json:"at"`
}

// Empty reports whether nothing of the cluster is left.
func (i *Inventory) Empty() bool {
	return i.SecretsError == "" && i.Networks.Len()+i.Subnets.Len()+i.SubnetPools.Len()+i.Routers.Len()+i.SecurityGroups.Len()+i.Ports.Len()+
		i.FloatingIPs.Len()+i.Balancers.Len()+i.ServerGroups.Len()+i.Servers.Len()+len(i.Secrets)+len(i.Credentials) == 0
}

// lostPort reports whether a server is without the port of its node.
func (i *Inventory) lostPort(server cloud.Server) bool {
	port := i.Ports.Get(server.OwnerMark().Role)
	return port.ID == "" || (server.Status == cloud.ServerActive && port.DeviceID != server.ID)
}

// set holds objects of one kind by role. Steps that run side by side hand each
// other their results through it.
type set[T cloud.Marked] struct {
	mu sync.RWMutex
	// Few roles ever have a second object: see twins.go.
	byRole map[string][]T
}

// Get returns the object in a role, or the zero value.
func (s *set[T]) Get(role string) T {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var object T
	if objects := s.byRole[role]; len(objects) > 0 {
		object = objects[0]
	}
	return object
}

// Has reports whether there is an object in a role.
func (s *set[T]) Has(role string) bool { return s.Get(role).OwnerMark().ID != "" }

// Len counts the roles that have an object.
func (s *set[T]) Len() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.byRole)
}

func (s *set[T]) roles() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return sortedKeys(s.byRole)
}

// All returns every object, in the order of their roles.
func (s *set[T]) All() []T {
	s.mu.RLock()
	defer s.mu.RUnlock()
	all := []T{}
	for _, role := range slices.Sorted(maps.Keys(s.byRole)) {
		all = append(all, s.byRole[role]...)
	}
	return all
}

// Keep stores what a call returned as the object of its role, unless the call failed.
func (s *set[T]) Keep(object T, err error) error {
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byRole == nil {
		s.byRole = map[string][]T{}
	}
	s.byRole[object.OwnerMark().Role] = []T{object}
	return nil
}

func (s *set[T]) forget(gone map[string]bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for role, objects := range s.byRole {
		if s.byRole[role] = slices.DeleteFunc(objects, func(o T) bool { return gone[o.Identity().ID] }); len(s.byRole[role]) == 0 {
			delete(s.byRole, role)
		}
	}
}

func (s *set[T]) fill(objects []T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byRole = map[string][]T{}
	for _, object := range objects {
		role := object.OwnerMark().Role
		s.byRole[role] = append(s.byRole[role], object)
	}
}

func (s *set[T]) MarshalJSON() ([]byte, error) { return json.Marshal(s.All()) }

func (s *set[T]) UnmarshalJSON(data []byte) error {
	var objects []T
	err := json.Unmarshal(data, &objects)
	s.fill(objects)
	return err
}
