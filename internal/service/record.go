package service

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"slices"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// StateFormat is the newest format of a Record that this release reads, and the one it writes.
const StateFormat = 1

// The kind and roles in the ownership tags of a service's objects. They are a stored format.
const (
	// Kind is that of every service's Owner.
	Kind = cloud.ServiceKind

	roleBalancer = "load-balancer"
	roleAddress  = "floating-ip"
	// roleKept is that of a floating IP between a service that is replaced and its successor.
	roleKept = "kept-floating-ip"
)

// Record is what is known of a service.
type Record struct {
	State
	// Observed is the last observation. It is stored apart, as it changes with every refresh.
	Observed Observed
	// wantsAddress makes a new service look for a floating IP that its predecessor has left.
	wantsAddress bool
	// toFollow is the ID of a cluster that Applied may not name yet.
	toFollow string
	// wantsCertificates is set before Applied has any.
	wantsCertificates bool
}

// State is what Terraform's state keeps of a service beside its arguments.
type State struct {
	Format    int         `json:"format"`
	Owner     cloud.Owner `json:"owner"`
	ProjectID string      `json:"project_id"`
	Region    string      `json:"region"`
	// References are the names that Applied has the IDs of.
	References References `json:"references"`
	// Applied is what the last apply worked towards.
	Applied Spec `json:"applied"`
	// VIP is asked for again when the load balancer is rebuilt.
	VIP netip.Addr `json:"vip,omitzero"`
	// SecondVIP is too, if the service is still dual-stack.
	SecondVIP cloud.FixedIP `json:"second_vip,omitzero"`
	// HasCertificates is set while Barbican may have any of the service's.
	HasCertificates bool `json:"has_certificates,omitempty"`
	// ExistingIP is the floating IP of the user's that the provider has associated.
	ExistingIP netip.Addr `json:"lent_ip,omitzero"`
	// Midway is set while an apply has begun on Applied and not finished.
	Midway bool `json:"midway,omitempty"`
	// Unfinished is set until an apply has succeeded.
	Unfinished bool `json:"unfinished,omitempty"`
	// OnOVN is set once the cloud's default Octavia provider has turned out to be OVN.
	OnOVN bool `json:"on_ovn,omitempty"`
}

// moves reports whether the service is wanted on another subnet than it was.
func (r *Record) moves(want Spec) bool {
	was, now := r.Applied.Site.SubnetID, want.Site.SubnetID
	return was != "" && now != "" && was != now
}

// vipFor returns the VIP that a new load balancer is to ask for, if any.
func (r *Record) vipFor(want Spec) netip.Addr {
	if r.moves(want) || (want.Balancer.VIPPortID != r.Observed.Balancer().VIPPortID && want.Balancer.VIPPortID != "") {
		return want.Balancer.VIP
	}
	return cmp.Or(want.Balancer.VIP, r.VIP)
}

// Holds reports whether the last apply succeeded, and was for that same service.
func (r *Record) Holds(want Spec) bool { return !r.Midway && want.Equal(r.Applied) }

// begin makes the request what the service is held to from now on.
func (r *Record) begin(request Request) {
	s := request.service
	if r.moves(request.Spec) {
		r.VIP = netip.Addr{}
	}
	r.Owner.Name, r.Applied, r.Midway = request.Name, request.Spec, true
	r.HasCertificates = r.HasCertificates || len(request.ownCertificates()) > 0
	r.References = References{
		Subnet: s.Subnet, ExternalNetwork: s.ExternalNetwork, Flavor: s.Flavor, SharedWith: s.SharedWith,
		Network: s.Network, VIPPort: s.VIPPort, MemberSubnet: s.MemberSubnet, Families: s.Families.meaning(), FloatingSubnets: s.FloatingSubnets,
	}
}

// Adopt records that the cloud is as requested.
func (r *Record) Adopt(request Request) {
	r.begin(request)
	r.ExistingIP, r.Midway, r.Unfinished = request.FloatingIP, false, false
	r.HasCertificates = len(request.ownCertificates())+len(r.Observed.Certificates) > 0
	if request.Headless {
		r.VIP, r.SecondVIP = netip.Addr{}, cloud.FixedIP{}
	}
}

// IPv6 returns the VIP of that family, if the service has one.
func (r *Record) IPv6() netip.Addr { return lo.Ternary(r.VIP.Is6(), r.VIP, r.SecondVIP.Address) }

// mayHaveObjects is false for a service that is new, or has been headless since its last apply.
func (r *Record) mayHaveObjects() bool {
	return r.resident() || r.Applied.Site.SubnetID != "" || r.VIP.IsValid() || len(r.Observed.Balancers) > 0
}

// References are names or IDs as the user wrote them.
type References struct {
	Subnet          string `json:"subnet,omitempty"`
	ExternalNetwork string `json:"external_network,omitempty"`
	Flavor          string `json:"flavor,omitempty"`
	SharedWith      string `json:"shared_with,omitempty"`
	Network         string `json:"network,omitempty"`
	VIPPort         string `json:"vip_port,omitempty"`
	MemberSubnet    string `json:"member_subnet,omitempty"`
	// Families is empty in a record of the first release.
	Families        string       `json:"families,omitempty"`
	FloatingSubnets SubnetFilter `json:"floating_subnets,omitzero"`
}

// Spec is a service in the cloud's terms. A headless one has only its name and addresses.
type Spec struct {
	Name      string       `json:"name"`
	Headless  bool         `json:"headless,omitempty"`
	Addresses []netip.Addr `json:"addresses,omitempty"`
	Workers
	Site     Site               `json:"site,omitzero"`
	Balancer cloud.BalancerSpec `json:"balancer,omitzero"`
	// ExternalNetworkID is set if there is to be a floating IP, and FloatingIP if that is user-supplied.
	ExternalNetworkID string     `json:"external_network_id,omitempty"`
	FloatingIP        netip.Addr `json:"floating_ip,omitzero"`
	// These are for a floating IP that the service allocates.
	FloatingSubnetIDs []string `json:"floating_subnet_ids,omitempty"`
	KeepsFloatingIP   bool     `json:"keeps_floating_ip,omitempty"`

	// certificates has those of Balancer by their references, with the keys, which are never stored.
	certificates map[string]Certificate
}

// Equal reports whether two services are the same, however they were written.
func (d Spec) Equal(other Spec) bool {
	a, _ := json.Marshal(d) // plain data cannot fail
	b, _ := json.Marshal(other)
	return string(a) == string(b)
}

// Observed is what a service has in the cloud.
type Observed struct {
	// There is a second of either only if a create call took effect long after it failed.
	Balancers []cloud.LoadBalancer `json:"load_balancers,omitempty"`
	IPs       []cloud.FloatingIP   `json:"floating_ips,omitempty"`
	// Untagged is the ID of the service's floating IP if that has lost its ownership tag, or still has its predecessor's.
	Untagged string `json:"defaced,omitempty"`
	// OtherIPs are not the service's own: one that is user-supplied, and one that is on the VIP.
	OtherIPs []cloud.FloatingIP `json:"other_ips,omitempty"`
	// Certificates are the service's own secrets.
	Certificates []cloud.Secret `json:"certificates,omitempty"`
	// Fleet is the cluster that the service follows, if any.
	Fleet Fleet `json:"fleet,omitzero"`
}

// putUsedFirst orders the load balancers by the signs of use: a floating IP, and then the VIP that the service has had.
func (i Observed) putUsedFirst(ips []cloud.FloatingIP, vip netip.Addr) {
	use := func(lb cloud.LoadBalancer) (signs int) {
		if slices.ContainsFunc(ips, func(ip cloud.FloatingIP) bool { return ip.PortID != "" && ip.PortID == lb.VIPPortID }) {
			signs += 2
		}
		if lb.VIP == vip {
			signs++
		}
		return signs
	}
	slices.SortStableFunc(i.Balancers, func(a, b cloud.LoadBalancer) int { return use(b) - use(a) })
}

// Balancer returns the load balancer, or the zero one.
func (i Observed) Balancer() cloud.LoadBalancer { return lo.FirstOrEmpty(i.Balancers) }

// find returns the first floating IP that matches, or the zero one. The service's own come first.
func (i Observed) find(matches func(cloud.FloatingIP) bool) cloud.FloatingIP {
	return lo.FindOrElse(slices.Concat(i.IPs, i.OtherIPs), cloud.FloatingIP{}, matches)
}

// FloatingIP returns the floating IP on the VIP, or else the service's own.
func (i Observed) FloatingIP() cloud.FloatingIP {
	if ip := i.onVIP(); ip.ID != "" || len(i.IPs) == 0 {
		return ip
	}
	return i.IPs[0]
}

func (i Observed) onVIP() cloud.FloatingIP {
	port := i.Balancer().VIPPortID
	return i.find(func(ip cloud.FloatingIP) bool { return port != "" && ip.PortID == port })
}

// Resident returns the record of a service that the agent in a cluster keeps up. Nothing stores
// such a record, nobody approves its changes, and its owner's ID stands in for a unique name.
// The floating IP that it last had, if any, counts as user-supplied unless it has the owner's ownership tag.
func (m Manager) Resident(owner cloud.Owner, floatingIP netip.Addr) *Record {
	record := m.newRecord(owner)
	record.ExistingIP = floatingIP
	return record
}

func (r *Record) resident() bool { return r.Owner.Kind == cloud.AgentKind }
