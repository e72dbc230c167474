package service

import (
	"fmt"
	"net/netip"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/balancer"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

func newDualFixture(t *testing.T) *fixture {
	f := newFixture(t, simcloud.Config{})
	f.hand.Create(simtest.Neutron+"subnets", fields{"network_id": f.subnet["network_id"], "ip_version": 6, "cidr": "2001:db8::/64"})
	return f
}

// applyService is apply for what only a manifest can say.
func (f *fixture) applyService(manifest Service) {
	f.Helper()
	addresses, _ := f.args.Addresses()
	s, _ := f.args.Over(manifest, addresses)
	request, problems, err := f.manager.Resolve(f.Context(), s, f.record)
	if f.check(err); problems.HasError() {
		f.Fatal(problems)
	}
	if f.record == nil {
		f.record, err = f.manager.Create(f.Context(), request)
	} else {
		err = f.manager.Apply(f.Context(), f.record, request)
	}
	f.check(err)
	f.record = f.saved()
}

func TestAListOfOneFamilyLeavesTheOtherClosed(t *testing.T) {
	f := newDualFixture(t)
	f.args.FamilyPolicy = RequireDualStack
	for _, c := range []struct {
		network     string
		given, want []string
	}{
		{"", nil, []string{"0.0.0.0/0", "2001:db8::/64"}},
		{"public", nil, nil},
		{"public", []string{"0.0.0.0/0"}, []string{"0.0.0.0/0"}},
		{"public", []string{"::/0"}, []string{"::/0"}},
		{"public", []string{"::/0", "0.0.0.0/0"}, nil},
	} {
		f.args.ExternalNetwork, f.args.SourceRanges = c.network, c.given
		f.apply()
		equal(t, fmt.Sprint("the allow-list for ", c), f.record.Observed.Balancer().Tree.Listeners[0].Sources, c.want)
	}
}

func newIPv6Fixture(t *testing.T) *fixture {
	f := newFixture(t, simcloud.Config{})
	f.hand.Create(simtest.Neutron+"subnets", fields{"network_id": f.subnet["network_id"], "name": "six", "ip_version": 6, "cidr": "2001:db8::/64"})
	f.args.Subnet, f.args.Endpoints = "six", []string{"2001:db8::5"}
	return f
}

func TestAServiceOnAnIPv6SubnetIsClosedUntilItIsOpened(t *testing.T) {
	f := newIPv6Fixture(t)
	for _, c := range []struct {
		network     string
		given, want []string
	}{{"", nil, []string{"2001:db8::/64"}}, {"public", nil, nil}, {"", []string{"::/0"}, nil}} {
		f.args.ExternalNetwork, f.args.SourceRanges = c.network, c.given
		f.apply()
		equal(t, fmt.Sprint("the allow-list for ", c), f.record.Observed.Balancer().Tree.Listeners[0].Sources, c.want)
	}
}

func TestAnIPv6ServiceOfTheFirstReleaseStaysOpen(t *testing.T) {
	f := newIPv6Fixture(t)
	f.args.SourceRanges = []string{"::/0"}
	f.apply()
	f.record.Applied.Site.Guarded, f.record.References.Families, f.args.SourceRanges = false, "", nil
	equal(t, "the writes", f.apply(), nil)
	f.args.Subnet = f.record.Applied.Site.SubnetID
	equal(t, "the writes for its subnet's ID", f.apply(), nil)
}

func TestAnImportSaysThatAnIPv6VIPIsOpen(t *testing.T) {
	for policy, everyone := range map[string][]string{SingleStack: {"::/0"}, RequireDualStack: {"0.0.0.0/0", "::/0"}} {
		t.Run(policy, func(t *testing.T) {
			f := newIPv6Fixture(t)
			f.args.FamilyPolicy, f.args.SourceRanges = policy, everyone
			f.apply()
			var err error
			f.record, f.args, err = f.manager.Import(t.Context(), "web")
			f.check(err)
			equal(t, "the source ranges", f.args.SourceRanges, everyone)
			equal(t, "the writes", f.apply(), nil)
		})
	}
}

func TestARebuildKeepsBothVIPs(t *testing.T) {
	f := newDualFixture(t)
	f.args.Families = []string{IPv6, IPv4}
	f.apply()
	was := []netip.Addr{f.record.VIP, f.record.IPv6()}
	f.BreakBalancer(f.record.Observed.Balancer().ID)
	f.apply()
	equal(t, "the VIPs", []netip.Addr{f.record.VIP, f.record.IPv6()}, was)
	equal(t, "their families", []bool{was[0].Is4(), was[1].Is6()}, []bool{true, true})
}

func TestUDPNeedsMembersOfEachFamily(t *testing.T) {
	f := newDualFixture(t)
	f.args.FamilyPolicy, f.args.Ports = RequireDualStack, []PortArgument{port(TCP, 53, 53), port(UDP, 53, 53)}
	_, err := f.resolve()
	simtest.WantError(t, err, "For UDP", "all endpoints are IPv4")
	f.args.FamilyPolicy = PreferDualStack
	addresses, _ := f.args.Addresses()
	s, _ := f.args.Over(Service{}, addresses)
	_, problems, err := f.manager.Resolve(t.Context(), s, nil)
	f.check(err)
	equal(t, "the problems where both are only preferred, and whether they are errors", []any{len(problems), problems.HasError()}, []any{1, false})

	both := []netip.AddrPort{netip.MustParseAddrPort("10.0.0.101:53"), netip.MustParseAddrPort("[2001:db8::5]:53")}
	f.args.Ports, f.args.Endpoints = nil, nil
	f.applyService(Service{DualStack: true, Ports: []Port{{Protocol: TCP, Number: 53, Targets: both}, {Protocol: UDP, Number: 53, Targets: both}}})
	members := map[string]int{}
	for _, pool := range f.record.Observed.Balancer().Tree.Pools {
		members[pool.Protocol] = len(pool.Members)
		following := balancer.Following{Port: 53}.Members(balancer.Front{IPv4: true, IPv6: true}, pool, []balancer.Worker{{Address: both[0].Addr(), IPv6: cloud.FixedIP{Address: both[1].Addr()}}})
		equal(t, "the members for a worker under "+pool.Protocol, len(following), len(pool.Members))
	}
	equal(t, "the members for one endpoint", members, map[string]int{TCP: 1, UDP: 2})
}

func TestDualStackNeedsASecondSubnet(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.args.FamilyPolicy = RequireDualStack
	_, err := f.resolve()
	simtest.WantError(t, err, "exactly one subnet of the other family")
	f.args.FamilyPolicy = PreferDualStack
	f.apply()
	equal(t, "the IPv6 VIP", f.record.IPv6(), netip.Addr{})
}

func TestADualStackManifestRebuildsNoServiceOfTheFirstRelease(t *testing.T) {
	f := newDualFixture(t)
	f.apply()
	f.record.References.Families = ""
	from := len(f.Calls())
	for range 2 {
		f.applyService(Service{Families: Families{Policy: RequireDualStack}})
	}
	equal(t, "the writes", f.writes(from), nil)
}

func TestWhatAnnotationsLendOrKeepOutlastsTheService(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	port := f.hand.Create(simtest.Neutron+"ports", fields{"network_id": f.subnet["network_id"]})["id"].(string)
	members, ports := f.hand.Subnet("members", "10.1.0.0/24", true)["id"].(string), f.count("port")
	f.args.Subnet = ""
	manifest := Service{VIPPort: port, External: true, KeepsFloatingIP: true, FloatingSubnets: SubnetFilter{Name: "!other*"}}
	f.applyService(manifest)
	manifest.MemberSubnet, manifest.FloatingIP = members, f.record.Observed.FloatingIP().Address
	f.applyService(manifest)
	lb := f.record.Observed.Balancer()
	equal(t, "the VIP's port and a member's subnet", []string{lb.VIPPortID, lb.Tree.Pools[0].Members[1].SubnetID}, []string{port, members})
	f.check(f.manager.Delete(t.Context(), f.record))
	ips := simtest.Must(cloud.List[cloud.FloatingIP](t.Context(), f.manager.Cloud, cloud.FloatingIPs))(t)
	equal(t, "the ports, and the floating IP's owner and port", []any{f.count("port"), ips[0].OwnerTag.ID, ips[0].PortID}, []any{ports, "", ""})
}

func TestSubnetFilters(t *testing.T) {
	subnet := cloud.Subnet{Object: cloud.Object{Name: "public-a", Tags: []string{"red", "big"}}, CIDR: netip.MustParsePrefix("192.0.2.0/24")}
	for filter, want := range map[SubnetFilter]bool{
		{Name: "public-*"}: true, {Name: "public"}: false, {Name: "!public-*"}: false, {Name: "~pub.*-[ab]"}: true, {Name: "~pub"}: false,
		{Tags: "blue, red"}: true, {Tags: "&blue,red"}: false, {Tags: "!blue"}: true, {Tags: "!&red,big"}: false, {Name: "public-a", Tags: "blue"}: false,
	} {
		equal(t, fmt.Sprint(filter), simtest.Must(filter.matches(subnet))(t), want)
	}
}
