// Package simnode plays the nodes of the simulated cloud. It opens each server's
// user-data as a node would, writes the boot's reports to the console, and
// answers as the cluster's Kubernetes or Docker API. No script is run and nothing
// boots, so it shows what the provider does with nodes, never that they work.
package simnode

import (
	"cmp"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/pki"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
)

// World is a simulated cloud whose servers pretend to be nodes.
type World struct {
	*simcloud.Cloud
	// Clusters leads to every cluster's API and etcd. Its faults have a Status, LoseReply or Stall.
	Clusters simcloud.Wire
	proxy    *httptest.Server
	// listeners has a function that returns the TLS settings, for each listening.
	listeners sync.Map

	mu          sync.Mutex
	nodes       map[string]*node // by server ID
	outcome     func(name string) Outcome
	events      []string
	bundles     []*Payload
	unreachable bool
	stalled     bool
	turn        int
	runtime     string
	metrics     string
	// skew is how far the clusters' clocks are ahead of the machine's.
	skew time.Duration
}

// Outcome is how a node's boot goes. The zero value succeeds.
type Outcome struct {
	// Step is where the boot fails with Cause, or hangs if there is no cause.
	Step, Cause string
}

type node struct {
	simcloud.Server
	*Payload
	outcome Outcome
	master  bool
	// cluster and swarm are nil until the node has joined one.
	cluster *cluster
	swarm   *swarm
	// unhealthySince is set while the node's server runs and its kubelet does not.
	unhealthySince time.Time
	// upgraded is the version that the node has got in place, if any.
	upgraded string
	// exchange is its key for the next rotation.
	exchange pki.Exchange
}

// Start starts a cloud and the proxy that leads to its clusters' APIs.
func Start(cfg simcloud.Config) (*World, error) {
	w := &World{nodes: map[string]*node{}}
	cfg.OnBoot = w.boot
	var err error
	if w.Cloud, err = simcloud.Start(cfg); err != nil {
		return nil, err
	}
	w.proxy = httptest.NewServer(apiProxy{w})
	return w, nil
}

// Close stops the cloud and the proxy.
func (w *World) Close() {
	w.proxy.Close()
	w.Cloud.Close()
}

// ProxyURL is the api_proxy_url that reaches every cluster's API.
func (w *World) ProxyURL() string { return w.proxy.URL }

// SetOutcome decides how the boots from now on go. With nil they all succeed.
func (w *World) SetOutcome(outcome func(name string) Outcome) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.outcome = outcome
}

// Payload returns what the server with that ID has been given, or nil if it has not booted.
func (w *World) Payload(serverID string) *Payload {
	w.mu.Lock()
	defer w.mu.Unlock()
	if n := w.nodes[serverID]; n != nil {
		return n.Payload
	}
	return nil
}

func (w *World) boot(server simcloud.Server) {
	payload, err := Open(server.UserData, server.Metadata[boot.KeyName])
	if err != nil {
		w.report(server, "failed unseal: %v", err)
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	n := &node{Server: server, Payload: payload, master: payload.Variable("ACTION") != "join-worker"}
	if w.outcome != nil {
		n.outcome = w.outcome(server.Name)
	}
	w.nodes[server.ID] = n
	w.report(server, "begin wait-for-api")
	if n.outcome.Step != "" {
		w.report(server, "begin %s", n.outcome.Step)
	}
	if n.outcome.Cause != "" {
		w.report(server, "log output of %s", n.outcome.Step)
		w.report(server, "failed %s: %s", n.outcome.Step, n.outcome.Cause)
	}
	if n.runsDocker() {
		w.bootSwarm(n)
		return
	}

	// A joining master writes the cluster's configuration first, so also if it then fails to join.
	if c := w.admitting(n); c != nil && n.master && n.outcome.Step == "join" {
		c.published = "unfinished"
	}
	if n.joins() && !strings.HasPrefix(n.Variable("ACTION"), "join-") {
		c := &cluster{nodes: map[string]*corev1.Node{}, data: cmp.Or(n.Variable("RESTORE_SHA256"), n.Variable("RESTORE_BACKUP"), server.ID)}
		c.routes = sync.OnceValue(api{w, c}.mux)
		w.join(n, c)
	}
	for _, n := range w.running(func(n *node) bool { return !n.runsDocker() && n.cluster == nil && n.joins() }) {
		w.join(n, w.admitting(n))
	}
}

func (w *World) report(server simcloud.Server, format string, args ...any) {
	w.WriteConsole(server.ID, "bay-boot: "+fmt.Sprintf(format, args...)+"\r\n")
}

// running returns, by name, those of the nodes whose servers are ACTIVE that match. The caller holds the lock.
func (w *World) running(match func(*node) bool) []*node {
	var nodes []*node
	for _, n := range w.nodes {
		if match(n) && w.Active(n.ID) {
			nodes = append(nodes, n)
		}
	}
	slices.SortFunc(nodes, func(a, b *node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes
}

// joins is true as well of a node whose boot stops only afterwards.
func (n *node) joins() bool { return n.outcome.Step == "" || n.outcome.Step == "post-join" }

func (n *node) name() string { return n.Variable("NODE_NAME") }

// trusts reports whether the other's certificates are from a CA that this node knows.
func (n *node) trusts(other *node) bool {
	signer, _, _ := strings.Cut(other.Files["ca.crt"], "-----END")
	return strings.Contains(n.Files["ca.crt"], signer)
}

// isJoinedMaster holds for a master that has joined, even if it has been taken out of etcd since.
func (n *node) isJoinedMaster() bool { return n.master && n.cluster != nil }
