package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
)

// Service is the official type of an OpenStack service.
type Service string

// The services that the provider calls.
const (
	Compute      Service = "compute"
	Network      Service = "network"
	Image        Service = "image"
	LoadBalancer Service = "load-balancer"
	Volume       Service = "block-storage"
	KeyManager   Service = "key-manager"
)

// ErrNoService means that the catalog lacks a service in the session's region.
var ErrNoService = errors.New("the catalog has no such service")

type api struct {
	// types are the service's names in catalogs, the official one first.
	types []string
	// version is the path to add to an address that lacks it.
	version string
	// versionedEndpoint says that gophercloud expects the version in Endpoint, and not only in ResourceBase.
	versionedEndpoint bool
}

var apis = map[Service]api{
	Compute:      {[]string{"compute"}, "v2.1", true},
	Network:      {[]string{"network"}, "v2.0", false},
	Image:        {[]string{"image"}, "v2", false},
	LoadBalancer: {[]string{"load-balancer"}, "v2.0", false},
	Volume:       {[]string{"block-storage", "volumev3", "block-store", "volume"}, "v3/%(project_id)s", true},
	KeyManager:   {[]string{"key-manager"}, "v1", false},
}

// key is the name of the service's own form of a setting.
func (s Service) key(name string) string {
	return strings.ReplaceAll(string(s), "-", "_") + "_" + name
}

// route is how the configuration says to reach a service.
type route struct {
	override string
	iface    string
	// err is a mistake in the settings that is kept for whoever asks for the service.
	err error
}

func newRoutes(cfg settings) (map[Service]route, error) {
	routes := map[Service]route{}
	for _, service := range slices.Sorted(maps.Keys(apis)) {
		r := newRoute(cfg, service)
		// Barbican's settings must not lock out those who keep no secret there.
		if r.err != nil && service != KeyManager {
			return nil, r.err
		}
		routes[service] = r
	}
	return routes, nil
}

func newRoute(cfg settings, service Service) route {
	iface := cmp.Or(cfg[service.key("interface")], cfg["interface"], setting{value: "public"})
	r := route{iface: strings.TrimSuffix(keyword(iface.value), "url")}
	if !slices.Contains([]string{"public", "internal", "admin"}, r.iface) {
		return route{err: fmt.Errorf("interface %s must be public, internal or admin", iface)}
	}
	if key := service.key("endpoint_override"); cfg[key].isSet() {
		r.override, r.err = cfg.url(key)
	}
	return r
}

// Client returns a new client for a service in the session's region. It makes no request, and is safe for concurrent use.
func (s *Session) Client(ctx context.Context, service Service) (*gophercloud.ServiceClient, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	address, err := s.locate(service)
	if err != nil {
		return nil, err
	}
	root, base := apis[service].split(address, s.ProjectID)
	if apis[service].versionedEndpoint {
		root = base
	}
	return &gophercloud.ServiceClient{ProviderClient: s.provider, Type: string(service), Endpoint: root, ResourceBase: base}, nil
}

func (s *Session) locate(service Service) (string, error) {
	r := s.routes[service]
	if r.err != nil || r.override != "" {
		return r.override, r.err
	}
	var others []string
	for _, e := range s.endpoints(service) {
		if e.Interface == r.iface && regionOf(e) == s.Region {
			return e.URL, nil
		}
		others = append(others, e.Interface+" in "+regionOf(e))
	}
	remedy := "if the cloud has it, set " + service.key("endpoint_override") + " in clouds.yaml"
	if len(others) > 0 {
		remedy = "it has " + quoted(others) + ", so set region or endpoint_type to match"
	}
	return "", fmt.Errorf("%w: no %s endpoint for %s in region %q; %s", ErrNoService, r.iface, service, s.Region, remedy)
}

func (s *Session) endpoints(service Service) []tokens.Endpoint {
	var found []tokens.Endpoint
	for _, t := range apis[service].types {
		for _, entry := range s.catalog {
			if entry.Type == t {
				found = append(found, entry.Endpoints...)
			}
		}
	}
	return found
}

func regionOf(e tokens.Endpoint) string { return cmp.Or(e.RegionID, e.Region) }

// settleRegion checks the configured region, or picks the one where the client would list servers.
// The client picks anew for each service, which could put a cluster's servers and ports in different regions.
func (s *Session) settleRegion(wanted setting) (string, error) {
	var regions []string
	for _, e := range s.endpoints(Compute) {
		if e.Interface == s.routes[Compute].iface {
			regions = append(regions, regionOf(e))
		}
	}
	for _, entry := range s.catalog {
		for _, e := range entry.Endpoints {
			regions = append(regions, regionOf(e))
		}
	}
	switch {
	case len(regions) == 0:
		return wanted.value, nil
	case !wanted.isSet():
		return regions[0], nil
	case slices.Contains(regions, wanted.value) || s.routes[Compute].override != "":
		return wanted.value, nil
	}
	return "", fmt.Errorf("region %s is not in the cloud's catalog, which has %s: choose one of them, in the same case", wanted, quoted(regions))
}

// versionSuffix matches a version at the end of an address, and the project that may follow it.
var versionSuffix = regexp.MustCompile(`^(\w+://.+?)/(v\d+)(?:\.\d+)?(?:/([^/]+))?$`)

// split returns an address without and with its version. The paths are the same on every cloud, so asking the service
// would only cost a request, and return an address that is often wrong behind a proxy.
func (a api) split(address, projectID string) (root, base string) {
	address = strings.TrimRight(withProject(address, projectID), "/")
	root = address
	if m := versionSuffix.FindStringSubmatch(address); m != nil {
		switch prefix, major, tail := m[1], m[2], m[3]; {
		// Nova's /v2 serves the same calls as /v2.1, but drops the microversion.
		case a.version == "v2.1" && major == "v2":
			return prefix + "/", strings.TrimSuffix(prefix+"/v2.1/"+tail, "/") + "/"
		case strings.HasPrefix(a.version, major) && (tail == "" || a.versionedEndpoint):
			return prefix + "/", address + "/"
		case tail == "" || tail == projectID:
			root = prefix
		}
	}
	return root + "/", root + "/" + withProject(a.version, projectID) + "/"
}

// withProject fills in the placeholders that overrides copied from Keystone's endpoint list contain.
func withProject(address, projectID string) string {
	return strings.NewReplacer(
		"%(project_id)s", projectID, "$(project_id)s", projectID,
		"%(tenant_id)s", projectID, "$(tenant_id)s", projectID,
	).Replace(address)
}
