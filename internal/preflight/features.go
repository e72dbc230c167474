package preflight

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// Features lists them all.
var Features = slices.Concat(cloudFeatures, []*Feature{SubnetDNS, SubnetRoute, SubnetSecurity, SubnetControl})

var cloudFeatures = []*Feature{
	MemberRole, Credentials, ServerTags, Volumes, VolumeTypes, KeyManager, ObjectStorage,
	SecurityGroups, Descriptions, Revisions, Routers, AddressPairs, SubnetPools, Trunks, ExternalNetwork,
	LoadBalancers, Proxying, AllowLists, BalancerZones, ProxyV2, SCTP, Redirects, DualStackBalancers,
}

// lesserRole matches those that give no right to write in Nova or Neutron.
var lesserRole = regexp.MustCompile(`^(reader|creator|observer|audit|load-balancer_.*)$`)

// Those of Keystone.
var (
	MemberRole = &Feature{
		Name: "member_role", summary: "The user may only read",
		lack: "The sign-in has no role in the project that may make servers. Ask the cloud's operator for the role member.",
		has: func(_ context.Context, s Site) (bool, error) {
			// A cloud may have its own name for member.
			return !slices.Contains(s.Roles(), "reader") || !lo.EveryBy(s.Roles(), lesserRole.MatchString), nil
		},
	}
	Credentials = &Feature{
		Name: "application_credentials", summary: "Cannot make the cluster's credential",
		lack: "Keystone does not let this sign-in make application credentials, as is the case with a restricted application credential. Sign in otherwise.",
		has: func(ctx context.Context, s Site) (bool, error) {
			if !s.MayCreateCredentials() {
				return false, nil
			}
			_, err := s.ListCredentials(ctx, cloud.OwnerTag{})
			return !cloud.Refused(err), lo.Ternary(cloud.Refused(err), nil, err)
		},
	}
)

// Those of Nova, Cinder, Swift and Barbican.
var (
	ServerTags    = microversion("server_tags", cloud.NovaVersion, "Queens", "by whose tags a cluster finds its servers", nil)
	VolumeTypes   = microversion("volume_types", cloud.VolumeTypeVersion, "Stein", "which makes a server's volumes of a given type", Volumes)
	Volumes       = listed("volumes", "No block storage", "Cinder", (*cloud.Client).HasVolumes)
	ObjectStorage = listed("object_storage", "No object storage", "Swift", func(c *cloud.Client) bool { return c.Offers("object-store") })
	KeyManager    = &Feature{
		Name: "key_manager", summary: "No role in the key manager",
		lack:   "Barbican refuses this user. Ask the cloud's operator for the role creator.",
		within: listed("", "No key manager", "Barbican", (*cloud.Client).HasSecrets),
		has: func(ctx context.Context, s Site) (bool, error) {
			return permitted(s.ListSecretIDs(ctx, cloud.Owner{Kind: "cluster", Name: "none", ID: "none"}.TagFor("keys")))
		},
	}
)

// Those of Neutron.
var (
	SecurityGroups  = extension("security_groups", "security-group", "which keeps strangers from the nodes")
	Descriptions    = extension("descriptions", "standard-attr-description", "in which objects carry their ownership tags")
	Revisions       = extension("revisions", "revision-if-match", "which keeps two applies from changing a cluster at once")
	Routers         = extension("routers", "router", "for routers and floating IPs")
	AddressPairs    = extension("address_pairs", "allowed-address-pairs", "which lets a node send from its pods' addresses")
	SubnetPools     = extension("subnet_pools", "subnet_allocation", "from which each namespace gets a subnet")
	Trunks          = extension("trunks", "trunk", "by which one interface carries all of a node's pods")
	ExternalNetwork = &Feature{
		Name: "external_network", summary: "No external network",
		lack: "The project sees no external network, so a new network has neither floating IPs nor a route out. Ask the cloud's operator to share one.",
		has: func(ctx context.Context, s Site) (bool, error) {
			networks, err := s.ExternalNetworks(ctx)
			return len(networks) > 0, err
		},
	}
)

// Those of Octavia.
var (
	balancerRole = &Feature{
		summary: "No role in the load balancer service",
		lack:    "Octavia refuses this user. Ask the cloud's operator for the role load-balancer_member.",
		within:  listed("", "No load balancer service", "Octavia", (*cloud.Client).HasLoadBalancers),
		has:     func(ctx context.Context, s Site) (bool, error) { return permitted(s.BalancerProviders(ctx)) },
	}
	LoadBalancers = balancerVersion("load_balancers", 5, "Stein", "the tags by which load balancers are found", balancerRole)
	Proxying      = &Feature{
		Name: "load_balancer_proxying", summary: "No load balancer that proxies", within: LoadBalancers,
		lack: "Octavia's only provider is ovn, which has no allow-lists, timeouts, HTTP checks, flavors or zones. Ask the cloud's operator for amphora.",
		has: func(ctx context.Context, s Site) (bool, error) {
			only, err := s.OnlyOVN(ctx)
			return !only, err
		},
	}
	AllowLists         = balancerVersion("load_balancer_allow_lists", 12, "Train", "allow-lists", Proxying)
	BalancerZones      = balancerVersion("load_balancer_zones", 14, "Ussuri", "availability zones", Proxying)
	ProxyV2            = balancerVersion("load_balancer_proxy_v2", 22, "Victoria", "version 2 of the PROXY protocol", Proxying)
	SCTP               = balancerVersion("load_balancer_sctp", 23, "Wallaby", "SCTP", LoadBalancers)
	Redirects          = balancerVersion("load_balancer_redirects", 9, "Stein", "redirects from HTTP", Proxying)
	DualStackBalancers = balancerVersion("load_balancer_dual_stack", 26, "Zed", "a second VIP", LoadBalancers)
	// ListenerRanges is AllowLists for a cluster, whose security groups do that job under OVN.
	ListenerRanges = balancerVersion("", 12, "Train", "allow-lists", LoadBalancers)
)

// Those of a subnet that exists.
var (
	SubnetDNS = &Feature{
		Name: "subnet_dns", summary: "No name server",
		lack: "Subnet {subnet} has neither DHCP nor DNS servers, so nodes there can resolve no name. Give it DNS servers.",
		has: func(_ context.Context, s Site) (bool, error) {
			return s.Subnet.DHCP || len(s.Subnet.DNSServers) > 0, nil
		},
	}
	SubnetRoute = &Feature{
		Name: "subnet_route", summary: "No route out",
		lack: "No router leads from subnet {subnet} to an external network, so nodes there may not reach the internet. Attach it to a router that has a gateway.",
		has:  func(ctx context.Context, s Site) (bool, error) { return s.MayLeadOut(ctx, s.Subnet) },
	}
	SubnetSecurity = &Feature{
		Name: "subnet_security_groups", summary: "No port security",
		lack: "The network of subnet {subnet} has port security off, and only its owner may switch that on for a port, so no security group can protect a node. Ask the owner to switch it on.",
		has: func(_ context.Context, s Site) (bool, error) {
			return !s.Network.Unfiltered() || s.controlsNetwork(), nil
		},
	}
	SubnetControl = &Feature{
		Name: "subnet_control", summary: "Another project's network",
		lack: "Subnet {subnet} is on another project's network, where Neutron lets a member neither choose a port's address nor add address pairs. Use a network of this project.",
		has:  func(_ context.Context, s Site) (bool, error) { return s.controlsNetwork(), nil },
	}
)

func (s Site) controlsNetwork() bool {
	return s.Network.ProjectID == s.ProjectID || slices.Contains(s.Roles(), "admin")
}

func permitted[T any](_ T, err error) (bool, error) {
	if cloud.Refused(err) {
		return !cloud.HasStatus(err, http.StatusForbidden), nil
	}
	return err == nil, err
}

func listed(name, summary, service string, has func(*cloud.Client) bool) *Feature {
	return &Feature{
		Name: name, summary: summary, lack: "The cloud has no " + service + " in region {region}. Ask the cloud's operator for it, or choose another region.",
		has: func(_ context.Context, s Site) (bool, error) { return has(s.Client), nil },
	}
}

// extension is taken to be there on a cloud that lists none.
func extension(name, alias, use string) *Feature {
	return &Feature{
		Name: name, summary: "Neutron lacks " + alias,
		lack: fmt.Sprintf("Neutron lacks the extension %s, %s. Ask the cloud's operator to enable it.", alias, use),
		has: func(ctx context.Context, s Site) (bool, error) {
			all, err := s.Extensions(ctx)
			return len(all) == 0 || slices.Contains(all, alias), err
		},
	}
}

func microversion(name, version, release, use string, within *Feature) *Feature {
	return &Feature{
		Name: name, summary: "Nova is too old", within: within,
		lack: fmt.Sprintf("Nova lacks microversion %s, %s. Ask the cloud's operator for OpenStack %s or later.", version, use, release),
		has:  func(ctx context.Context, s Site) (bool, error) { return s.HasMicroversion(ctx, version) },
	}
}

func balancerVersion(name string, minor int, release, what string, within *Feature) *Feature {
	return &Feature{
		Name: name, summary: "Octavia is too old", within: within,
		lack: fmt.Sprintf("Octavia lacks version 2.%d of its API, and with it %s. Ask the cloud's operator for OpenStack %s or later.", minor, what, release),
		has:  func(ctx context.Context, s Site) (bool, error) { return s.HasBalancerVersion(ctx, minor) },
	}
}
