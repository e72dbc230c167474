// Package service makes an Octavia load balancer of a Kubernetes Service. Map is
// the pure heart of it; Manager brings the cloud in line with what Map returns.
package service

import (
	"net/netip"
	"time"
)

// Limits on one service, far above real use.
const (
	MaxManifestBytes = 4 << 20
	MaxPorts         = 100
	MaxEndpoints     = 1000
	// MaxMembers bounds ports times endpoints, all of which go into one call and into the state.
	MaxMembers = 10_000
)

// The protocols of a port.
const (
	TCP  = "TCP"
	UDP  = "UDP"
	SCTP = "SCTP"
)

// InternalAnnotation keeps a Service from getting a floating IP.
const InternalAnnotation = "service.beta.kubernetes.io/openstack-internal-load-balancer"

// Service is a Kubernetes Service with its ready endpoints, whichever way it was
// written. A zero field is left to the default.
type Service struct {
	Name string
	// Headless means that there is no load balancer.
	Headless bool
	Ports    []Port
	// Addresses has every ready endpoint, also where there are no ports.
	Addresses []netip.Addr
	// Workers, if set, take the place of the endpoints.
	Workers Workers
	// DualStack means that the targets are the same endpoints once in each address family.
	DualStack bool
	// ToPods means that they are pods, which have no node ports, and which only some networks lead to.
	ToPods bool

	// Subnet is the name or ID of the VIP's subnet. Without it, the ID of its Network or of its VIPPort says which.
	Subnet, Network, VIPPort string
	// MemberSubnet is the ID of the subnet from which the endpoints are reached.
	MemberSubnet string
	Families     Families
	// VIP must lie in the subnet. Without it, the first of ClusterIPs that does is the VIP.
	VIP        netip.Addr
	ClusterIPs []netip.Addr

	// External asks for a floating IP: FloatingIP if that is user-supplied, or else a new one.
	External        bool
	FloatingIP      netip.Addr
	ExternalNetwork string
	FloatingSubnets SubnetFilter
	// KeepsFloatingIP leaves a new one to the project when the service goes.
	KeepsFloatingIP bool

	HTTP HTTP
	// NodeSelector is that of a manifest. Whoever knows the nodes' labels applies it.
	NodeSelector string

	Probe *Probe
	// Affinity sends each client to the same endpoint.
	Affinity bool
	// SourceRanges is empty and not nil if an empty list was given.
	SourceRanges []netip.Prefix
	// SharedWith is the ID of the load balancer that a manifest says it has.
	SharedWith string

	// Algorithm is Octavia's name for it, such as ROUND_ROBIN.
	Algorithm string
	// ProxyProtocol is "v1" or "v2".
	ProxyProtocol                            string
	ConnectionLimit                          int
	ClientIdle, MemberIdle, MemberConnection time.Duration
	// Provider, Flavor and Zone are Octavia's.
	Provider, Flavor, Zone string
}

// Port is one port of a Service, with where its traffic goes.
type Port struct {
	Name     string
	Protocol string
	// Reads is cloud.HTTP or cloud.TerminatedHTTPS for a TCP port whose traffic is not only passed on.
	Reads   string
	Number  int
	Targets []netip.AddrPort
	// OnWorkers is the target port of a service that follows workers.
	OnWorkers uint16
	// Sources, if set, takes the place of the service's SourceRanges.
	Sources []netip.Prefix
}

// Probe is how endpoints are checked.
type Probe struct {
	// Type is TCP, HTTP or HTTPS.
	Type string
	Path string
	// ExpectedCodes is in Octavia's form: "200", "200,204" or "200-399".
	ExpectedCodes string
	// Port, if set, is checked instead of each target's own.
	Port int
	// OfNode means that the check asks a node whether it has an endpoint.
	OfNode bool
	// Interval and Timeout are in seconds.
	Interval, Timeout                    int
	HealthyThreshold, UnhealthyThreshold int
}
