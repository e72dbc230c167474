package service

import (
	"cmp"
	"net/netip"
	"strconv"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// HTTPArguments are for the ports that read it.
type HTTPArguments struct {
	Certificates    []CertificateArgument `json:"certificates,omitempty"`
	CertificateRefs []string              `json:"certificate_refs,omitempty"`
	Routes          []RouteArgument       `json:"routes,omitempty"`
	Redirect        *bool                 `json:"http_redirect,omitempty"`
	ForwardedFor    *bool                 `json:"x_forwarded_for,omitempty"`
}

// CertificateArgument is an item of certificates. Its key is write-only, so a state has none.
type CertificateArgument struct {
	Chain string `json:"certificate"`
	Key   string `json:"private_key_wo,omitempty"`
}

// RouteArgument is an item of routes.
type RouteArgument struct {
	Host       string   `json:"host,omitempty"`
	Path       string   `json:"path,omitempty"`
	PathType   string   `json:"path_type,omitempty"`
	TargetPort *int     `json:"target_port,omitempty"`
	Endpoints  []string `json:"endpoints,omitzero"`
}

// CheckReference takes what Barbican calls a secret_ref or a container_ref.
var CheckReference = label.Matches(`https?://\S+/(secrets|containers)/[0-9a-fA-F-]{36}`, "Barbican's reference to a secret or container, such as https://HOST/v1/secrets/ID")

// MissingKeys is for a configuration.
func (a HTTPArguments) MissingKeys(unknown spec.Unknowns) (problems spec.Problems) {
	for i, c := range a.Certificates {
		at := spec.Path{"certificates", strconv.Itoa(i)}
		problems.Require(at.At("certificate"), c.Chain, unknown)
		problems.Require(at.At("private_key_wo"), c.Key, unknown)
	}
	return problems
}

func (r *reader) http(a HTTPArguments, h HTTP, addresses []netip.Addr) HTTP {
	if len(a.Certificates)+len(a.CertificateRefs) > 0 {
		h.Certificates = nil
	}
	for i, given := range a.Certificates {
		if c, err := ReadCertificate(given.Chain, given.Key); err == nil {
			h.Certificates = append(h.Certificates, c)
		} else if given.Chain != "" {
			r.Errorf(spec.Path{"certificates", strconv.Itoa(i)}, "Invalid certificate", "In certificates[%d], %s.", i, err)
		}
	}
	for _, ref := range a.CertificateRefs {
		if r.check(spec.Path{"certificate_refs"}, ref, CheckReference) != "" {
			h.Certificates = append(h.Certificates, Certificate{Ref: ref})
		}
	}
	if len(a.Routes) > MaxRoutes {
		r.Errorf(spec.Path{"routes"}, "Too many routes", "A service can have %d routes, and this one has %d. Split it.", MaxRoutes, len(a.Routes))
	} else if a.Routes != nil {
		h.Routes = nil
		for _, given := range a.Routes {
			h.Routes = append(h.Routes, r.route(given, addresses))
		}
	}
	h.Redirect, h.HidesClients = *cmp.Or(a.Redirect, &h.Redirect), !*cmp.Or(a.ForwardedFor, new(!h.HidesClients))
	return h
}

func (r *reader) route(given RouteArgument, addresses []netip.Addr) Route {
	at := spec.Path{"routes"}
	route := Route{
		Host: r.check(at.At("host"), strings.ToLower(given.Host), CheckHost), Path: cmp.Or(r.check(at.At("path"), given.Path, CheckRoutePath), "/"),
		PathType: cmp.Or(r.choice("routes.path_type", given.PathType, Prefix, Exact), Prefix),
	}
	port := r.number(at.At("target_port"), given.TargetPort, lastPort)
	if route.Backend.Name = strconv.Itoa(port); given.Endpoints != nil {
		addresses = r.endpoints(at.At("endpoints"), given.Endpoints)
		route.Backend.Name = route.Name() + strings.TrimPrefix(" "+route.PathType, " "+Prefix)
	}
	route.Backend.Targets = onPort(addresses, port)
	return route
}
