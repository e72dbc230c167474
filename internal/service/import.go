package service

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/balancer"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// List returns the project's services that have a load balancer, by name.
func (m Manager) List(ctx context.Context) (owners []cloud.Owner, err error) {
	if !m.Cloud.HasLoadBalancers() {
		return nil, nil
	}
	all, err := m.all(ctx)
	for _, lb := range all {
		owners = append(owners, lb.OwnerTag.Owner)
	}
	slices.SortFunc(owners, cloud.Owner.Compare)
	return slices.Compact(owners), err
}

// Has reports whether the project has a service of that name.
func (m Manager) Has(ctx context.Context, name string) (bool, error) {
	found, err := m.find(ctx, name)
	return len(found) > 0, err
}

// Import finds a service by its name, its ID or its load balancer's ID, and
// returns it with the fewest arguments that describe it.
func (m Manager) Import(ctx context.Context, reference string) (*Record, Arguments, error) {
	found, err := m.find(ctx, reference)
	if err != nil {
		return nil, Arguments{}, err
	}
	if len(found) != 1 {
		return nil, Arguments{}, fmt.Errorf("the project has %d load balancers that this provider made for a service %q; "+
			"give the name or ID of exactly one (a headless service has nothing to import)", len(found), reference)
	}
	record := m.newRecord(found[0].OwnerTag.Owner, found...)
	if err := m.Refresh(ctx, record); err != nil {
		return nil, Arguments{}, err
	}
	args := describe(record)
	// A tree that was edited by hand may not pass as arguments. The plan then shows what it has become.
	addresses, _ := args.Addresses()
	s, _ := args.Over(Service{}, addresses)
	if args.ClusterID != "" {
		s, _ = args.Over(Service{}, []netip.Addr{AnyWorker})
		s = s.Follow(args.Workers)
	}
	for _, secret := range record.Observed.Certificates {
		s.HTTP.Certificates = append(s.HTTP.Certificates, Certificate{Ref: secret.OwnerTag.Role})
	}
	request, _, err := m.Resolve(ctx, s, record)
	record.Adopt(request)
	return record, args, err
}

// describe is the inverse of Map, as far as the settings of the first listener hold for all.
func describe(record *Record) Arguments {
	lb := record.Observed.Balancer()
	a := Arguments{Name: record.Owner.Name, Subnet: lb.SubnetID, Endpoints: []string{}, Flavor: lb.FlavorID, Zone: lb.Zone}
	if len(record.Observed.IPs) > 0 {
		a.ExternalNetwork = record.Observed.IPs[0].NetworkID
	} else if ip := record.Observed.onVIP(); ip.ID != "" {
		a.FloatingIP = ip.Address.String()
	}
	listeners := slices.DeleteFunc(slices.Clone(lb.Tree.Listeners), func(l cloud.Listener) bool { return !l.OwnedBy(record.Owner) })
	if lb.SecondVIP().SubnetID != "" {
		a.FamilyPolicy = RequireDualStack
	}
	for _, l := range listeners {
		port := PortArgument{Name: l.Description, Protocol: unless(l.Protocol, TCP), Port: &l.Port}
		for _, member := range lb.Tree.Pool(l.PoolID).Members {
			a.Endpoints, port.TargetPort = append(a.Endpoints, member.Address.String()), number(int(member.Port), l.Port)
		}
		if f, follows := balancer.FollowingOf(lb.Tree.Pool(l.PoolID)); follows {
			a.Workers, port.TargetPort = Workers{f.ClusterID, f.Group}, number(int(f.Port), l.Port)
		}
		// http_redirect adds port 80 by itself.
		if l.Protocol != cloud.HTTP || l.PoolID != "" || l.Port != 80 || l.Description != "" {
			a.Ports = append(a.Ports, port)
		}
	}
	if a.Endpoints = slices.Compact(slices.Sorted(slices.Values(a.Endpoints))); a.ClusterID != "" {
		a.Endpoints = nil
	}
	for _, l := range listeners {
		a.describeHTTP(l, record.Observed)
	}
	if len(listeners) > 0 {
		// A TCP listener with a pool has every setting.
		l := listeners[max(0, slices.IndexFunc(listeners, func(l cloud.Listener) bool { return overTCP(l) && l.PoolID != "" }))]
		a.describeRoute(l, lb.Tree.Pool(l.PoolID), lb.Provider == cloud.OVN)
	}
	// An IPv6 VIP would be closed by default.
	if a.SourceRanges == nil && a.ExternalNetwork+a.FloatingIP == "" && lb.Provider != cloud.OVN {
		if lb.VIP.Is6() {
			a.SourceRanges = []string{"::/0"}
		} else if a.FamilyPolicy != "" {
			a.SourceRanges = []string{"0.0.0.0/0", "::/0"}
		}
	}
	return a
}

func overTCP(l cloud.Listener) bool { return l.Protocol == TCP || l.ReadsHTTP() }

// describeHTTP leaves out the service's own certificates, whose keys only the configuration has.
func (a *Arguments) describeHTTP(l cloud.Listener, seen Observed) {
	switch {
	case !l.ReadsHTTP():
		return
	case l.PoolID == "":
		a.Redirect = new(true)
		return
	case len(l.Headers) == 0:
		a.ForwardedFor = new(false)
	}
	for _, ref := range l.Certificates() {
		if !slices.ContainsFunc(seen.Certificates, func(s cloud.Secret) bool { return s.Ref == ref }) && !slices.Contains(a.CertificateRefs, ref) {
			a.CertificateRefs = append(a.CertificateRefs, ref)
		}
	}
	a.Routes = nil
	for _, policy := range l.Policies {
		host, path, _ := strings.Cut(policy.Name, "/")
		pool := seen.Balancer().Tree.Pool(policy.PoolID)
		route := RouteArgument{Host: host, Path: unless("/"+path, "/"), PathType: unless(policy.Description, Prefix)}
		_, backend, _ := strings.Cut(pool.Name, a.Name+"-to-")
		if port, err := strconv.Atoi(backend); err == nil {
			route.TargetPort = &port
		} else {
			for _, member := range pool.Members {
				route.Endpoints, route.TargetPort = append(route.Endpoints, member.Address.String()), new(int(member.Port))
			}
		}
		if policy.OwnedBy(seen.Balancer().OwnerTag.Owner) && route.TargetPort != nil {
			a.Routes = append(a.Routes, route)
		}
	}
}

func (a *Arguments) describeRoute(l cloud.Listener, pool cloud.Pool, ovn bool) {
	a.SourceRanges, a.ConnectionLimit, a.Algorithm = l.Sources, number(l.ConnectionLimit, -1), unless(pool.Algorithm, defaultAlgorithm(ovn))
	if len(a.SourceRanges) == 0 {
		a.SourceRanges = nil
	}
	if overTCP(l) && !ovn {
		a.ClientIdle, a.MemberIdle = duration(l.ClientIdle, defaultIdle), duration(l.MemberIdle, defaultIdle)
		a.MemberConnection = duration(l.MemberConnection, defaultConnection)
	}
	if pool.Persistence.Type != "" {
		a.SessionAffinity = affinityOn
	}
	for version, protocol := range proxyProtocols {
		if pool.Protocol == protocol {
			a.ProxyProtocol = version
		}
	}
	m := pool.Monitor
	if m.ID == "" {
		return
	}
	a.HealthCheck = &ProbeArgument{
		Type: TCP, Interval: number(m.Interval, defaultInterval), Timeout: number(m.Timeout, min(defaultTimeout, m.Interval)),
		HealthyThreshold: number(m.Rise, defaultRise), UnhealthyThreshold: number(m.Fall, defaultFall),
	}
	if m.Type == "HTTP" || m.Type == "HTTPS" {
		a.HealthCheck.Type, a.HealthCheck.Path, a.HealthCheck.ExpectedCodes = m.Type, unless(m.Path, "/"), unless(m.ExpectedCodes, "200")
	}
	if f, follows := balancer.FollowingOf(pool); follows {
		a.HealthCheck.Port = number(f.MonitorPort, 0)
	} else if len(pool.Members) > 0 {
		a.HealthCheck.Port = number(pool.Members[0].MonitorPort, 0)
	}
}

// unless, number and duration leave a default unset.

func unless(value, usual string) string {
	if value == usual {
		return ""
	}
	return value
}

func number(value, usual int) *int {
	if value == usual || value == 0 {
		return nil
	}
	return &value
}

func duration(milliseconds int, usual time.Duration) string {
	if d := time.Duration(milliseconds) * time.Millisecond; d != usual && d != 0 {
		return d.String()
	}
	return ""
}
