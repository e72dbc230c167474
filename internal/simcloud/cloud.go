// Package simcloud is an OpenStack that runs inside the calling process, for
// tests and the demo. It serves the parts of Keystone, Glance, Neutron, Nova,
// Cinder, Octavia and Barbican that the provider calls, on a loopback port, and
// boots nothing.
//
// It refuses what a real cloud refuses, in the same words. The tests in the
// contract directory run against both to keep it so. A call that it does not
// serve is answered with 501, never with a 404 that could pass for "gone".
package simcloud

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// DefaultProject is the name of the project that Env signs in to.
	DefaultProject = "demo"

	defaultUser = "demo"
	region      = "RegionOne"

	// operatorProject owns what no tenant does, such as external networks.
	operatorProject = "operator"

	// transition is how long a change stays pending unless Config sets a time for it.
	transition = 20 * time.Millisecond
)

// Config describes a cloud. The zero value is a working one, with the external
// network "public", the image "node", the flavors m1.tiny to m1.xlarge, the
// zones "nova" and "zone-b", the key pair "ops", the volume type "fast", and
// for load balancers the flavor "ha" and the zone "lb-zone".
// Floating addresses are on loopback, so dialling one never leaves the machine.
type Config struct {
	// NoOctavia leaves the load balancer service out of the catalog.
	NoOctavia bool
	// OctaviaProviders has "amphora", "ovn" or both, the default one first. Empty, it is amphora alone.
	// Only with amphora are there a flavor and a zone for load balancers.
	OctaviaProviders []string
	// UnseenRemoval is for how long a checked member of OVN's stays ACTIVE after it was left out of its pool's members.
	UnseenRemoval time.Duration
	// NovaMinor and OctaviaMinor are the latest versions, as 52 for 2.52. By default they are those of OpenStack 2025.1.
	NovaMinor, OctaviaMinor int
	// NoExtensions are those that Neutron does not list. It serves them nonetheless.
	NoExtensions []string
	// Forbidden are the services, by type, that refuse every user for want of a role.
	Forbidden []string
	// SoftDelete makes Nova only hide a server that is deleted, until it is deleted by force.
	SoftDelete bool
	// UnifiedLimits makes Nova show 0 for each limit but that of servers.
	UnifiedLimits bool
	// StatelessGroups makes a security group stateless unless it is asked to be stateful.
	StatelessGroups bool
	// Roles are those that a token shows, by default member. They limit nothing.
	Roles []string
	// Federated makes every user one whose roles Keystone does not store, and who can make no application credential.
	Federated bool
	// NoAccessRules makes every service refuse a credential that has any, as one without service_type does.
	NoAccessRules bool
	// NoBarbican leaves the key manager out of the catalog.
	NoBarbican bool
	// Swift lists an object store in the catalog. The provider never calls it, so nothing answers there.
	Swift bool
	// NoConsole answers requests for console output with 501.
	NoConsole bool
	// Hosts bounds the size of an anti-affinity group. The default is 3.
	Hosts int
	// MTU is that of tenant networks. The default is 1450.
	MTU int
	// PageSize caps every list. The default is 3, so that clients must page.
	PageSize int
	// Quotas overrides the generous default limits of every project. The keys
	// are OpenStack's ("port", "cores", "loadbalancer"); -1 is unlimited.
	Quotas map[string]int

	// These are how long objects stay pending: tens of milliseconds by default.
	ServerBuild, BalancerBuild, BalancerUpdate, BalancerDelete time.Duration

	// OnBoot is called once for each server, when its build ends in ACTIVE,
	// with the metadata that is on its config drive. Calls can overlap, and may
	// use any method of the Cloud but Close, which waits for them.
	OnBoot func(Server)
}

// Cloud is a running simulated cloud. Its methods are safe for concurrent use.
type Cloud struct {
	cfg     Config
	url     string
	http    *http.Server
	closing chan struct{}
	running sync.WaitGroup
	stop    sync.Once

	Wire

	// mu guards everything below. Handlers run with it held.
	mu     sync.Mutex
	quotas map[string]int
	keystone
	neutron
	nova
	cinder
	octavia
	images  table[*image]
	secrets table[*secret]
}

// Start runs a cloud until Close is called.
func Start(cfg Config) (*Cloud, error) {
	if len(cfg.Roles) == 0 {
		cfg.Roles = []string{"member"}
	}
	if len(cfg.OctaviaProviders) == 0 {
		cfg.OctaviaProviders = []string{providerAmphora}
	}
	cfg.NovaMinor, cfg.OctaviaMinor = cmp.Or(cfg.NovaMinor, 100), cmp.Or(cfg.OctaviaMinor, 30)
	cfg.Hosts = cmp.Or(cfg.Hosts, 3)
	cfg.MTU = cmp.Or(cfg.MTU, 1450)
	cfg.PageSize = cmp.Or(cfg.PageSize, 3)
	cfg.ServerBuild = cmp.Or(cfg.ServerBuild, 2*transition)
	cfg.BalancerBuild = cmp.Or(cfg.BalancerBuild, 2*transition)
	cfg.BalancerUpdate = cmp.Or(cfg.BalancerUpdate, transition)
	cfg.BalancerDelete = cmp.Or(cfg.BalancerDelete, transition)
	for _, name := range cfg.OctaviaProviders {
		if name != providerAmphora && name != providerOVN {
			return nil, fmt.Errorf("simcloud: unknown Octavia provider %q", name)
		}
	}
	if cfg.PageSize < 0 {
		return nil, fmt.Errorf("simcloud: page size %d is negative", cfg.PageSize)
	}

	c := &Cloud{cfg: cfg, closing: make(chan struct{}), quotas: maps.Clone(defaultQuotas)}
	for name, limit := range cfg.Quotas {
		if err := c.setQuota(name, limit); err != nil {
			return nil, err
		}
	}

	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("simcloud: %w", err)
	}
	c.url = "http://" + listener.Addr().String()

	mux := http.NewServeMux()
	c.serveKeystone(mux)
	c.serveGlance(mux)
	c.serveNeutron(mux)
	c.serveNova(mux)
	c.serveCinder(mux)
	if !cfg.NoOctavia {
		c.serveOctavia(mux)
	}
	if !cfg.NoBarbican {
		c.serveBarbican(mux)
	}
	c.AddUser(defaultUser, DefaultProject)
	c.users[defaultUser].addKeypair("ops", placeholderKey)
	c.AddImage("node")
	c.AddExternalNetwork("public")

	c.http = &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	c.running.Go(func() { _ = c.http.Serve(listener) }) // Serve's only news is that Close was called.
	return c, nil
}

// Close stops the cloud, and drops its connections and pending changes.
func (c *Cloud) Close() {
	c.stop.Do(func() {
		c.mu.Lock()
		close(c.closing)
		c.mu.Unlock()
		_ = c.http.Close() // The listener is gone either way.
	})
	c.running.Wait()
}

// after runs change, with mu held, once d has passed. The caller holds mu.
func (c *Cloud) after(d time.Duration, change func()) {
	c.background(func() {
		select {
		case <-c.closing:
		case <-time.After(d):
			c.mu.Lock()
			defer c.mu.Unlock()
			change()
		}
	})
}

// background runs f in a goroutine that Close waits for. The caller holds mu.
func (c *Cloud) background(f func()) {
	select {
	case <-c.closing:
	default:
		c.running.Go(f)
	}
}

// Object is something that a project owns.
type Object struct {
	// Kind is the API's name for it: network, subnet, subnetpool, router, port, floatingip,
	// security_group, security_group_rule, server, server_group, volume,
	// loadbalancer, listener, pool, member, healthmonitor or secret.
	Kind string
	ID   string
	// Name is the address for a floating IP, which has no name.
	Name        string
	Description string
}

// Objects returns everything that projects own, by kind, name and ID. It leaves
// out the "default" security groups, which Neutron makes unasked.
func (c *Cloud) Objects() []Object {
	c.mu.Lock()
	defer c.mu.Unlock()

	objects := slices.Concat(
		c.networks.objects("network"), c.subnets.objects("subnet"), c.subnetPools.objects("subnetpool"), c.routers.objects("router"),
		c.ports.objects("port"), c.floatingIPs.objects("floatingip"),
		c.groups.objects("security_group"), c.rules.objects("security_group_rule"),
		c.servers.objects("server"), c.serverGroups.objects("server_group"), c.volumes.objects("volume"),
		c.balancers.objects("loadbalancer"), c.listeners.objects("listener"), c.pools.objects("pool"),
		c.members.objects("member"), c.monitors.objects("healthmonitor"), c.policies.objects("l7policy"), c.trunks.objects("trunk"), c.secrets.objects("secret"),
	)
	for _, cred := range c.credentials {
		objects = append(objects, Object{Kind: "application_credential", ID: cred.ID, Name: cred.Name})
	}
	for i, o := range objects {
		if ip, ok := c.floatingIPs.get(o.ID); ok {
			objects[i].Name = ip.Address.String()
		}
	}
	slices.SortFunc(objects, func(a, b Object) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
	return objects
}

// LeadsElsewhere reports whether a variable of the environment could send a client to another cloud than this.
func LeadsElsewhere(name string) bool {
	return strings.HasPrefix(name, "OS_") || strings.HasSuffix(strings.ToUpper(name), "_PROXY")
}
