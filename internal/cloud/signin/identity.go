package signin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
)

// Identity returns a client for the Keystone that was signed in to.
func (s *Session) Identity() *gophercloud.ServiceClient {
	return &gophercloud.ServiceClient{ProviderClient: s.provider, Type: "identity", Endpoint: s.keystone.address.value}
}

// PublicURL returns a service's public endpoint in the region, whatever the user's own settings say, or nothing.
func (s *Session) PublicURL(serviceType string) string {
	for _, entry := range s.catalog {
		if entry.Type != serviceType && !slices.Contains(apis[Service(serviceType)].types, entry.Type) {
			continue
		}
		for _, e := range entry.Endpoints {
			if e.Interface == "public" && regionOf(e) == s.Region {
				return e.URL
			}
		}
	}
	return ""
}

// PublicAuthURL falls back on the address that was signed in at, as one Keystone may serve all regions.
func (s *Session) PublicAuthURL() string {
	return versionThree(cmp.Or(s.PublicURL("identity"), s.keystone.address.value))
}

// versionThree is the only version left, so there is nothing to discover.
func versionThree(address string) string {
	return strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(address, "/"), "/v3"), "/v2.0") + "/v3/"
}

// TokenOf signs in with an application credential, which must be for the session's project.
func (s *Session) TokenOf(ctx context.Context, id, secret string) (string, error) {
	other := *s.keystone
	other.credentials = &credentials{
		method: byApplicationCredential, who: "application credential " + id,
		request: gophercloud.AuthOptions{ApplicationCredentialID: id, ApplicationCredentialSecret: secret, Scope: &gophercloud.AuthScope{}},
	}
	granted, err := other.signIn(ctx)
	if err != nil {
		return "", err
	}
	if granted.project.ID != s.ProjectID {
		return "", fmt.Errorf("it is for project %s, and the cluster is in %s; make one there", granted.project.ID, s.ProjectID)
	}
	return granted.result.ExtractTokenID()
}
