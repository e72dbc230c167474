package service

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// The address families and the policies, by Kubernetes' names.
const (
	IPv4 = "IPv4"
	IPv6 = "IPv6"

	SingleStack      = "SingleStack"
	PreferDualStack  = "PreferDualStack"
	RequireDualStack = "RequireDualStack"
)

// Families says which VIPs a service gets. By default it gets one, of its subnet's family.
type Families struct {
	List   []string
	Policy string
	// Argued means that they are not only a manifest's.
	Argued bool
}

// meaning is a policy for both families, or the one family, or else SingleStack.
func (f Families) meaning() string {
	if policy := cmp.Or(f.Policy, lo.Ternary(len(f.List) > 1, RequireDualStack, SingleStack)); policy != SingleStack {
		return policy
	}
	return lo.FirstOr(f.List, SingleStack)
}

// Check returns what is wrong with them.
func (f Families) Check() error {
	err := label.OneOf(SingleStack, PreferDualStack, RequireDualStack)(cmp.Or(f.Policy, SingleStack))
	for _, family := range f.List {
		err = cmp.Or(err, label.OneOf(IPv4, IPv6)(family))
	}
	if err == nil && (len(lo.Uniq(f.List)) < len(f.List) || (f.Policy == SingleStack && len(f.List) > 1)) {
		return errors.New("a family is listed twice, or both are with SingleStack; keep one")
	}
	return err
}

func (r *reader) families(a Arguments, f Families) Families {
	if a.Families == nil && a.FamilyPolicy == "" {
		return f
	}
	f = Families{List: lo.Compact(a.Families), Policy: a.FamilyPolicy, Argued: true}
	if err := f.Check(); err != nil {
		r.Errorf(spec.Path{lo.Ternary(a.Families == nil, "ip_family_policy", "ip_families")}, "Invalid value", "In ip_families and ip_family_policy, %s.", err)
	}
	return f
}

// place finds the VIPs' subnets, if the service names them anew.
func (r *resolver) place(ctx context.Context, site Site) Site {
	s, was := r.service, r.record.References
	families := s.Families.meaning()
	// The first release went by the subnet alone, and a second VIP would take a rebuild.
	if was.Families == "" && site.SubnetID != "" && !s.Families.Argued {
		families = ""
	}
	if site.SubnetID != "" && s.Subnet == was.Subnet && s.Network == was.Network && s.VIPPort == was.VIPPort &&
		(families == "" || families == cmp.Or(was.Families, SingleStack)) {
		if s.Families.meaning() == RequireDualStack && site.IPv6.ID == "" {
			r.Warnf(spec.Path{"manifest"}, "The service has one address family", "A second VIP takes a rebuild. To have one, replace the service, which keeps its floating IP.")
		}
		return site
	}
	first := r.firstSubnet(ctx)
	// One that the first release left open has clients, and stays so under another name for its subnet.
	site.Guarded = first.CIDR.Addr().Is6() && (site.Guarded || site.SubnetID != first.ID)
	site.NetworkID, site.SubnetID, site.CIDR, site.IPv6 = first.NetworkID, first.ID, first.CIDR, SecondSubnet{}
	if first.ID == "" || families == "" || families == SingleStack || families == familyOf(first.CIDR.Addr()) {
		return site
	}
	all, err := r.cloud.AllSubnetsOf(ctx, first.NetworkID)
	if !r.found("subnet_id", err) {
		return site
	}
	others := lo.Filter(all, func(other cloud.Subnet, _ int) bool { return other.CIDR.Addr().Is4() != first.CIDR.Addr().Is4() })
	if len(others) != 1 || s.VIPPort != "" {
		r.noSecondFamily(families, first, len(others))
		return site
	}
	v4, v6 := first, others[0]
	if first.CIDR.Addr().Is6() {
		v4, v6 = v6, v4
	}
	site.SubnetID, site.CIDR, site.Guarded = v4.ID, v4.CIDR, families != IPv4
	if families == IPv6 {
		site.SubnetID, site.CIDR = v6.ID, v6.CIDR
	} else if families != IPv4 {
		site.IPv6 = SecondSubnet{v6.ID, v6.CIDR, v6.DerivesAddresses()}
	}
	return site
}

func (r *resolver) noSecondFamily(families string, first cloud.Subnet, others int) {
	report := r.Warnf
	if families == RequireDualStack || (families != PreferDualStack && r.service.Families.Argued) {
		report = r.Errorf
	}
	if r.service.VIPPort != "" {
		report(spec.Path{"manifest"}, "One address family only", "The annotation port-id gives the service one VIP, on %s. Remove it, or ask for that family alone.", first.CIDR)
	} else if families != PreferDualStack || others > 1 {
		report(spec.Path{"subnet_id"}, "One address family only", "The service asks for %s, which takes exactly one subnet of the other family on the network of %s, and there are %d. "+
			"Use another network, or ask for %s alone.", families, first.CIDR, others, familyOf(first.CIDR.Addr()))
	}
}

func familyOf(address netip.Addr) string { return lo.Ternary(address.Is4(), IPv4, IPv6) }

// firstSubnet prefers IPv4 where it has the choice, as Octavia does.
func (r *resolver) firstSubnet(ctx context.Context) (subnet cloud.Subnet) {
	s := r.service
	var port cloud.PluggedPort
	var err error
	if s.VIPPort != "" {
		if port, err = r.cloud.GetPort(ctx, s.VIPPort); !r.found("manifest", err) {
			return subnet
		} else if port.DeviceID != "" || len(port.FixedIPs) == 0 {
			r.Errorf(spec.Path{"manifest"}, "Cannot use the port", "The annotation port-id names %s, which is no free port of this project with an address. Name one that is.", s.VIPPort)
			return subnet
		}
	}
	if reference := cmp.Or(s.Subnet, port.SubnetID(), port.IPv6().SubnetID); reference != "" {
		subnet, err = r.cloud.FindAnySubnet(ctx, reference)
		if r.found("subnet_id", err) && s.VIPPort != "" && !slices.ContainsFunc(port.FixedIPs, func(ip cloud.FixedIP) bool { return ip.SubnetID == subnet.ID }) {
			r.Errorf(spec.Path{"subnet_id"}, "Cannot use the port", "Port %s, of the annotation port-id, has no address on %s. Remove one of the two.", s.VIPPort, subnet.CIDR)
		}
		return subnet
	}
	all, err := r.cloud.AllSubnetsOf(ctx, s.Network)
	v4, v6 := lo.FilterReject(all, func(s cloud.Subnet, _ int) bool { return s.CIDR.Addr().Is4() })
	if all = lo.Ternary(len(v4) > 0, v4, v6); r.found("manifest", err) && len(all) != 1 {
		r.Errorf(spec.Path{"manifest"}, "Cannot choose a subnet", "The project sees %d subnets on network %s, of the annotation network-id. Name one in subnet-id or subnet_id.", len(all), s.Network)
		return subnet
	}
	return lo.FirstOrEmpty(all)
}
