package service

import (
	"cmp"
	"context"
	"net/netip"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/preflight"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// needsOf returns what a load balancer needs that older versions of Octavia lack.
func needsOf(lb cloud.BalancerSpec) (needs []preflight.Need) {
	need := func(wanted bool, feature *preflight.Feature, argument string) {
		if wanted {
			needs = append(needs, preflight.Need{Feature: feature, At: spec.Path{argument}, Otherwise: "Or take it out of " + argument + "."})
		}
	}
	need(lb.SecondVIP.SubnetID != "", preflight.DualStackBalancers, "ip_families")
	need(len(Spec{Balancer: lb}.ownCertificates()) > 0, preflight.KeyManager, "certificates")
	for _, route := range lb.Routes {
		need(route.Pool.Name == "", preflight.Redirects, "http_redirect")
		need(len(route.Listener.Sources) > 0, preflight.AllowLists, "source_ranges")
		need(route.Listener.Protocol == SCTP, preflight.SCTP, "ports")
		need(route.Pool.Protocol == proxyProtocols["v2"], preflight.ProxyV2, "proxy_protocol")
	}
	return needs
}

// prepareForOVN finds out what Map needs to know if the provider is, or may turn out to be, OVN.
func (r *resolver) prepareForOVN(ctx context.Context, q *Request) {
	provider := cmp.Or(r.service.Provider, r.record.Observed.Balancer().Provider)
	if provider == "" && !r.record.OnOVN {
		var err error
		q.onlyOVN, err = r.cloud.OnlyOVN(ctx)
		r.found("loadbalancer_provider", err)
	}
	if r.service.Probe == nil || cmp.Or(provider, cloud.OVN) != cloud.OVN {
		return
	}
	subnetOf, checked := map[netip.Addr]string{}, map[netip.Addr]bool{}
	for _, route := range lo.Ternary(r.record.moves(q.Spec), nil, r.record.Applied.Balancer.Routes) {
		for _, m := range route.Pool.Members {
			subnetOf[m.Address], checked[m.Address] = m.SubnetID, r.record.Applied.Site.OVN && route.Pool.Monitor.Type != ""
		}
	}
	q.Site.subnetOf, q.Site.checked = subnetOf, checked
	outside := lo.Reject(q.Addresses, func(a netip.Addr, _ int) bool {
		return q.Site.holds(a) || subnetOf[a] != "" || !q.Site.inFamily(a)
	})
	if len(outside) == 0 {
		return
	}
	around, err := r.cloud.Around(ctx, q.Site.NetworkID, q.Site.SubnetID)
	r.found("endpoints", err)
	for _, address := range outside {
		if holders := lo.Filter(around.Subnets, func(s cloud.Subnet, _ int) bool { return s.CIDR.Contains(address) }); len(holders) == 1 {
			subnetOf[address] = holders[0].ID
		}
	}
}
