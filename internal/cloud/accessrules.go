package cloud

import (
	"context"
	"net/http"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
)

// AccessRule allows a credential one kind of call. In its path, * is one element and ** any number.
type AccessRule struct {
	Service string `json:"service"`
	Method  string `json:"method"`
	Path    string `json:"path"`
}

// WorkerRules allow what it takes to make and delete workers. They leave out Keystone, Barbican and Swift.
func WorkerRules() (rules []AccessRule) {
	allow := func(service, method, paths string) {
		for path := range strings.FieldsSeq(paths) {
			// A cloud may put anything before a service's own paths.
			rules = append(rules, AccessRule{service, method, "/**" + path})
		}
	}
	// Nova reads ports, images and volumes with the token of whoever asks it for a server.
	for _, service := range []string{"compute", "network", "image", "load-balancer", "block-storage", "volumev3"} {
		rules = append(rules, AccessRule{service, http.MethodGet, "/**"})
	}
	allow("compute", http.MethodPost, "/servers /servers/*/action /os-server-groups")
	allow("compute", http.MethodDelete, "/servers/* /servers/*/metadata/*")
	allow("network", http.MethodPost, "/ports /floatingips /trunks")
	allow("network", http.MethodPut, "/ports/* /floatingips/*")
	allow("network", http.MethodDelete, "/ports/* /floatingips/* /trunks/*")
	allow("load-balancer", http.MethodPut, "/pools/* /pools/*/members /pools/*/members/*")
	return rules
}

// RefusingRules names a service that takes no credential with access rules, as is so until its operator has set service_type.
func (c *Client) RefusingRules(ctx context.Context, id, secret string) (name string, err error) {
	token, err := c.session.TokenOf(ctx, id, secret)
	if err != nil {
		return "", err
	}
	for _, probe := range []struct {
		service
		path string
	}{{c.nova, "flavors"}, {c.neutron, "networks"}, {c.glance, "images"}, {c.octavia, string(LoadBalancers)}, {c.cinder, "volumes"}} {
		if probe.client == nil {
			continue
		}
		client := *probe.client
		client.ProviderClient = &gophercloud.ProviderClient{HTTPClient: client.HTTPClient, UserAgent: client.UserAgent, TokenID: token}
		probe.client = &client
		err := probe.send(ctx, request{doing: "trying a credential", method: http.MethodGet, path: probe.path + "?limit=1"}, nil)
		if HasStatus(err, http.StatusUnauthorized) {
			return probe.name, nil
		} else if err != nil && !Refused(err) {
			return "", err
		}
	}
	return "", nil
}
