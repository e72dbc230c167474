// Package kubernetes is the Kubernetes engine: the documents with which kubeadm
// brings a node up, and the calls made to its API and to etcd.
package kubernetes

import (
	"net/netip"
	"net/url"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	etcdClientPort = 2379
	etcdPeerPort   = 2380
	kubeletPort    = 10250
)

// Engine implements engine.Engine.
type Engine struct{}

// Traits implements engine.Engine.
func (Engine) Traits(spec.Settings) engine.Traits {
	return engine.Traits{
		Scheme: "https", ReadyPath: "/readyz",
		// To workers too, where metrics-server and Prometheus run. The kubelet asks each caller for credentials.
		Peers:     []engine.Ports{{Protocol: "tcp", First: kubeletPort, Last: kubeletPort}},
		Store:     engine.Ports{Protocol: "tcp", First: etcdClientPort, Last: etcdPeerPort},
		StoreName: "etcd",
		Recovery:  `The guide "Backup and recovery" says how to restore a snapshot.`,
	}
}

// MayHaveServed implements engine.Engine. The steps are those of files/steps.sh.
func (Engine) MayHaveServed(step string) bool {
	return slices.Contains([]string{"init", "network", "renewal", "harden", "dns", "post-join", "ready"}, step)
}

// Connect implements engine.Engine.
func (Engine) Connect(server string, keys engine.Keys, proxy *url.URL) (engine.API, error) {
	return Connect(server, keys, proxy)
}

func urlOf(address netip.AddrPort) string { return "https://" + address.String() }
