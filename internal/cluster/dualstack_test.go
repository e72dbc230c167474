package cluster

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

// ipv6Sources returns the ranges that any of the cluster's rules or listeners admits.
func (f *fixture) ipv6Sources() (all []string) {
	for _, role := range []string{model.RoleMasters, model.RoleWorkers} {
		for _, r := range f.record.Observed.SecurityGroups.Get(role).Rules {
			if r.Direction == "ingress" && r.EtherType == "IPv6" && r.RemoteGroup == "" {
				all = append(all, lo.CoalesceOrEmpty(r.RemoteRange, "::/0"))
			}
		}
	}
	for _, lb := range simtest.Must(cloud.List[cloud.LoadBalancer](f.Context(), f.manager.Cloud, cloud.LoadBalancers))(f.T) {
		for _, l := range simtest.Must(f.manager.Cloud.ReadTree(f.Context(), lb))(f.T).Listeners {
			if lb.Provider != cloud.OVN {
				all = append(all, lo.CoalesceSliceOrEmpty(l.Sources, []string{"::/0"})...)
			}
		}
	}
	return model.SortedSet(lo.Filter(all, func(cidr string, _ int) bool { return strings.Contains(cidr, ":") }))
}

func TestADualStackClusterAdmitsNoIPv6StrangerUnasked(t *testing.T) {
	for _, provider := range []string{"amphora", "ovn"} {
		t.Run(provider, func(t *testing.T) {
			f := newFixture(t, simcloud.Config{OctaviaProviders: []string{provider}})
			f.config.Labels["ipv6_enabled"] = "true"
			f.apply()
			f.equal("who is admitted", f.ipv6Sources(), []string{"fd00:10::/64"})
			master := f.Payload(f.server("prod-master-0").ID)
			for _, part := range []string{`"10.100.0.0/16,fd00:100::/48"`, `"10.254.0.0/16,fd00:254::/112"`} {
				f.equal("whether kubeadm is told "+part, strings.Contains(master.Files["cluster.yaml"], part), true)
			}
			f.equal("the master's address", master.Variable("NODE_IPV6"), f.record.Observed.Ports.Get("node/prod-master-0").IPv6().Address.String()+"/64")

			f.config.Labels["master_lb_allowed_cidrs"], f.config.Labels["ssh_allowed_cidrs"] = "2001:DB8:1::/48", "192.0.2.0/24,2001:db8:2::/48"
			servers := f.serverIDs()
			f.apply()
			f.equal("who is admitted", f.ipv6Sources(), []string{"2001:db8:1::/48", "2001:db8:2::/48", "fd00:10::/64"})
			f.config.Labels["ssh_allowed_cidrs"] = "10.0.0.0/24"
			f.apply()
			f.equal("the rules for SSH", lo.CountBy(f.record.Observed.SecurityGroups.Get(model.RoleWorkers).Rules, func(r cloud.Rule) bool { return r.FirstPort == 22 }), 1)
			f.equal("the servers", f.serverIDs(), servers)
			f.destroy()
		})
	}
}

// lendIPv6 adds subnets to the network of another. Their names are hexadecimal.
func (f *fixture) lendIPv6(lent cloud.Subnet, names ...string) {
	for _, name := range names {
		simtest.Must(f.manager.Cloud.CreateIPv6Subnet(f.Context(), cloud.Subnet{
			Object: cloud.Object{Name: name}, NetworkID: lent.NetworkID, CIDR: netip.MustParsePrefix("2001:db8:" + name + "::/64"), Mode: "dhcpv6-stateful",
		}, ""))(f.T)
	}
}

func TestADualStackClusterFindsTheIPv6SubnetOfItsNetwork(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	lent := f.lend("10.8.0.0/24", true)
	f.config.Template.FixedSubnet, f.config.Labels["ipv6_enabled"] = lent.ID, "true"
	simtest.WantError(t, f.problems(), "IPv6 subnet", "fixed_subnet_ipv6")
	f.lendIPv6(lent, "a", "b")
	simtest.WantError(t, f.problems(), "2 IPv6 subnets")
	before := f.Objects()
	f.config.Labels["fixed_subnet_ipv6"] = "b"
	f.apply()
	f.equal("who is admitted", f.ipv6Sources(), []string{"2001:db8:b::/64"})
	f.destroy(before...)
}

func TestIPv6SettingsThatCannotWorkAreRefused(t *testing.T) {
	for phrase, labels := range map[string]map[string]string{
		"the cluster has only IPv4": {"ssh_allowed_cidrs": "2001:db8::/32"},
		"carries only IPv4":         {"ipv6_enabled": "true", "flannel_backend": "udp"},
		"overlaps":                  {"ipv6_enabled": "true", "fixed_subnet_ipv6_cidr": "fd00:100:0:1::/64"},
		"nowhere":                   {"ipv6_enabled": "true", "fixed_subnet_ipv6_pool": "nowhere"},
	} {
		t.Run(phrase, func(t *testing.T) {
			f := newFixture(t, simcloud.Config{})
			f.config.Labels = lo.Assign(f.config.Labels, labels)
			simtest.WantError(t, f.problems(), phrase)
		})
	}
}

func TestSweepDualStack(t *testing.T) {
	simtest.Sweep(t, func(t *testing.T) simtest.Subject {
		s := newSwept(t, 1, 0)
		s.useNativePods()
		s.config.MasterLBEnabled, s.config.Labels["ipv6_enabled"] = new(false), "true"
		subject := s.subject()
		subject.Only = "network"
		return subject
	})
}
