package service

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/preflight"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Request is a service with what its references were found to mean.
type Request struct {
	Spec
	service Service
	// onlyOVN means that Octavia has no other provider.
	onlyOVN bool
}

type resolver struct {
	spec.Problems
	cloud    *cloud.Client
	record   *Record
	service  Service
	failures []error
}

// Resolve checks a service against the cloud, without writing. It asks only about
// references that are new to the service. The record of a new service is nil.
func (m Manager) Resolve(ctx context.Context, s Service, record *Record) (Request, spec.Problems, error) {
	request := Request{service: s, Spec: Spec{Name: s.Name, Headless: s.Headless, Addresses: s.Addresses, Workers: s.Workers}}
	if s.Headless {
		return request, nil, nil
	}
	request.certificates = lo.KeyBy(s.HTTP.Certificates, Certificate.reference)
	r := &resolver{cloud: m.Cloud, record: cmp.Or(record, &Record{}), service: s}
	if r.record.Applied.Site.SubnetID == "" || !m.Cloud.HasLoadBalancers() {
		need := preflight.Need{Feature: preflight.LoadBalancers, At: spec.Path{"subnet_id"}, Otherwise: "Only a headless service works without it."}
		if problems, err := preflight.Check(ctx, preflight.Site{Client: m.Cloud}, need); err != nil || problems.HasError() {
			return request, problems, err
		}
	}
	request.Site = r.site(ctx)
	// An IPv6 VIP is routed as it is.
	if s.External && request.Site.CIDR.Addr().Is4() {
		request.ExternalNetworkID, request.FloatingIP = r.externalNetwork(ctx), s.FloatingIP
		// One that is lent stays anyway. One that the service has allocated may have been named since.
		own := !s.FloatingIP.IsValid() || slices.ContainsFunc(r.record.Observed.IPs, func(ip cloud.FloatingIP) bool { return ip.Address == s.FloatingIP })
		request.FloatingSubnetIDs, request.KeepsFloatingIP = r.floatingSubnets(ctx, request.ExternalNetworkID), s.KeepsFloatingIP && own
	}
	// Other problems hold nothing back, so that one plan reports them all.
	if len(r.failures) > 0 || request.Site.SubnetID == "" {
		return request, r.Problems, errors.Join(r.failures...)
	}
	if !r.record.resident() {
		r.podsInReach(ctx, request)
		r.sharing(ctx)
	}
	if r.prepareForOVN(ctx, &request); len(r.failures) > 0 {
		return request, r.Problems, errors.Join(r.failures...)
	}
	r.Problems = append(r.Problems, request.mapFor(r.record)...)
	lacks, err := preflight.Check(ctx, preflight.Site{Client: m.Cloud}, preflight.Beyond(needsOf(request.Balancer), needsOf(r.record.Applied.Balancer))...)
	return request, append(r.Problems, lacks...), err
}

// podsInReach checks new endpoints that are pods, to which most network drivers give OpenStack no way.
func (r *resolver) podsInReach(ctx context.Context, request Request) {
	site := request.Site
	outside := slices.DeleteFunc(slices.Clone(request.Addresses), func(a netip.Addr) bool {
		known := slices.Contains(r.record.Applied.Addresses, a) && !r.record.moves(request.Spec)
		return !r.service.ToPods || known || site.CIDR.Contains(a) || a.Is4() != site.CIDR.Addr().Is4()
	})
	if len(outside) == 0 {
		return
	}
	around, err := r.cloud.Around(ctx, site.NetworkID, site.SubnetID)
	if i := slices.IndexFunc(outside, func(a netip.Addr) bool { return !around.Reaches(a) }); r.found("manifest", err) && around.Known && i >= 0 {
		r.Errorf(spec.Path{"manifest"}, "Pods out of reach", "The manifest's endpoint %s is a pod, and no subnet or route leads there from %s. "+
			"Set endpoints to the nodes' addresses, so that traffic goes to the Service's node ports.", outside[i], site.CIDR)
	}
}

// sharing refuses a manifest that counts on another service's load balancer, and so on its address.
func (r *resolver) sharing(ctx context.Context) {
	id := r.service.SharedWith
	if uuid.Validate(id) != nil || id == r.record.References.SharedWith {
		return
	}
	lb, err := r.cloud.GetLoadBalancer(ctx, id)
	if cloud.Refused(err) || !r.found("manifest", err) {
		return // it is another project's
	}
	switch ownerTag := lb.WithOwnerFromTags().OwnerTag; {
	case lb.ID == "" || (ownerTag.Kind == Kind && (ownerTag.ID == r.record.Owner.ID || ownerTag.Name == r.service.Name)):
	case ownerTag.Kind == Kind:
		r.Errorf(spec.Path{"manifest"}, "Shared load balancer", "The annotation load-balancer-id names the load balancer of service %s, and services share none. "+
			"For one address, give that service both sets of ports. Otherwise remove the annotation.", ownerTag.Name)
	default:
		r.Warnf(spec.Path{"manifest"}, "Service "+r.service.Name+" gets another address",
			"The annotation load-balancer-id names load balancer %s, at %s. That one stays as it is, and the service gets its own.", lb.ID, lb.VIP)
	}
}

func (q *Request) mapFor(record *Record) (problems spec.Problems) {
	lb := record.Observed.Balancer()
	provider := cmp.Or(q.service.Provider, lb.Provider)
	q.Site.OVN = provider == cloud.OVN || (provider == "" && (record.OnOVN || q.onlyOVN))
	q.Site.hashesSource = lb.Provider == cloud.OVN && slices.ContainsFunc(lb.Tree.Pools, func(p cloud.Pool) bool { return p.Algorithm == sourceIP })
	// The agent keeps no record, and nobody is there to mend a Service that it refuses.
	q.Site.hasTCPAffinity = record.resident() || record.Applied.Site.OVN && slices.ContainsFunc(record.Applied.Balancer.Routes, func(r cloud.Route) bool {
		return r.Listener.Protocol == TCP && r.Pool.Persistence.Type != ""
	})
	q.Balancer, problems = Map(q.service, q.Site)
	return problems
}

func (r *resolver) found(argument string, err error) bool {
	if lookup, ok := errors.AsType[*cloud.LookupError](err); ok {
		r.Unresolved(spec.Path{argument}, lookup.Error(), lookup.Mock())
	} else if err != nil {
		r.failures = append(r.failures, err)
	}
	return err == nil
}

// check reports whether the cloud has a feature that an argument needs.
func (r *resolver) check(ctx context.Context, argument string, feature *preflight.Feature, otherwise string) bool {
	lacks, err := preflight.Check(ctx, preflight.Site{Client: r.cloud}, preflight.Need{Feature: feature, At: spec.Path{argument}, Otherwise: otherwise})
	r.Problems = append(r.Problems, lacks...)
	return r.found(argument, err) && len(lacks) == 0
}

func (r *resolver) site(ctx context.Context) Site {
	s, was, site := r.service, r.record.Applied.Balancer, r.place(ctx, r.record.Applied.Site)
	if s.MemberSubnet != "" && s.MemberSubnet != r.record.References.MemberSubnet {
		_, err := r.cloud.FindAnySubnet(ctx, s.MemberSubnet)
		r.found("manifest", err)
	}
	// A rebuild deletes first, so whatever would make it fail is found out now.
	pick := func(argument, kind, reference, before string, list func(context.Context) ([]cloud.Named, error)) string {
		if reference == "" || reference == before {
			return ""
		}
		all, err := list(ctx)
		var one cloud.Named
		if err == nil {
			one, err = cloud.Pick(kind, reference, all)
		}
		r.found(argument, err)
		return one.ID
	}
	pick("loadbalancer_provider", "Octavia provider", s.Provider, was.Provider, r.cloud.BalancerProviders)
	if s.Zone != "" && s.Zone != was.Zone && r.check(ctx, "availability_zone", preflight.BalancerZones, "Or remove availability_zone.") {
		pick("availability_zone", "Octavia zone", s.Zone, was.Zone, r.cloud.BalancerZones)
	}
	if s.Flavor != r.record.References.Flavor || site.FlavorID == "" {
		site.FlavorID = pick("flavor", "Octavia flavor", s.Flavor, "", r.cloud.BalancerFlavors)
	}
	return site
}

func (r *resolver) externalNetwork(ctx context.Context) string {
	s, was := r.service, r.record.Applied
	if was.ExternalNetworkID != "" && s.FloatingIP == was.FloatingIP && (s.ExternalNetwork == "" || s.ExternalNetwork == r.record.References.ExternalNetwork) {
		return was.ExternalNetworkID
	}
	networks, err := r.cloud.ExternalNetworks(ctx)
	if !r.found("external_network_id", err) {
		return ""
	}
	var network cloud.Named
	if s.ExternalNetwork != "" {
		if network, err = cloud.Pick("external network", s.ExternalNetwork, networks); !r.found("external_network_id", err) {
			return ""
		}
	}
	switch {
	case s.FloatingIP.IsValid():
		return r.existingNetwork(ctx, s.FloatingIP, network.ID)
	case network.ID != "":
		return network.ID
	case len(networks) == 1:
		return networks[0].ID
	case len(networks) == 0:
		r.check(ctx, "external_network_id", preflight.ExternalNetwork, "Or give the Service the annotation "+InternalAnnotation+".")
		return ""
	}
	names := lo.Map(networks, func(network cloud.Named, _ int) string { return network.Name })
	slices.Sort(names)
	r.Errorf(spec.Path{"external_network_id"}, "Cannot choose an external network",
		"The service needs a floating IP, and the cloud's external networks are: %s. Name one in external_network_id.", strings.Join(names, ", "))
	return ""
}

func (r *resolver) existingNetwork(ctx context.Context, address netip.Addr, named string) string {
	ip, err := r.cloud.FindExistingIP(ctx, address, r.record.Owner)
	if r.found("floating_ip", err) && named != "" && named != ip.NetworkID {
		r.Errorf(spec.Path{"floating_ip"}, "Floating IP from another network", "%s is on network %s. Remove external_network_id, or set it to that.", address, ip.NetworkID)
	}
	return ip.NetworkID
}
