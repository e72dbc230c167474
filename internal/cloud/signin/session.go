// Package signin signs in to OpenStack as the openstack client does.
package signin

import (
	"context"
	"errors"
	"net/http"

	"github.com/gophercloud/gophercloud/v2"
)

// Options are the provider block's arguments; an empty one is unset. They win over files and environment.
type Options struct {
	Cloud, Region, Interface, AuthURL, UserName, UserID, UserDomainName, UserDomainID, Password string
	ProjectName, ProjectID, ProjectDomainName, ProjectDomainID                                  string
	ApplicationCredentialID, ApplicationCredentialName, ApplicationCredentialSecret             string
	Token, CACertFile, CertFile, KeyFile                                                        string
	Insecure                                                                                    *bool
}

// Session is a sign-in to one project in one region.
type Session struct{ ProjectID, Region string }

// Service is an OpenStack service.
type Service string

// The services that the provider calls.
const (
	Compute      Service = "compute"
	Network      Service = "network"
	Image        Service = "image"
	LoadBalancer Service = "load-balancer"
	Volume       Service = "block-storage"
)

// ErrNoService means that the catalog lacks a service in the session's region.
var ErrNoService = errors.New("service not in the catalog")

// Open reads the configuration and signs in.
func Open(context.Context, Options, func(string) string, func(http.RoundTripper) http.RoundTripper) (*Session, error) {
	return nil, errors.ErrUnsupported
}

// Client returns a client for a service in the session's region.
func (s *Session) Client(context.Context, Service) (*gophercloud.ServiceClient, error) {
	return nil, ErrNoService
}
