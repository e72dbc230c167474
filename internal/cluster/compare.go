package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Keys by which changes wait for each other. Changes may share a key, and those
// about one node or load balancer add its role to it.
const (
	keyNetwork     = "network"
	keySubnet      = "subnet"
	keyRouter      = "router"
	keyRoute       = "route" // the router's gateway and its interface
	keyGroups      = "security groups"
	keyRules       = "rules"
	keyMasterPorts = "master ports"
	keyPorts       = "ports"
	keyPortUpdate  = "port update "
	keyBalancer    = "load balancer "
	keyBalancerUp  = "active load balancer "
	keyAPIAddress  = "api address"
	keyFloatingIPs = "floating IPs"
	keyServerGroup = "server group"
	keyRemovals    = "removals"
	keyServers     = "servers"
	keyActive      = "active"
)

// Plan is the difference between a cluster and what is wanted of it.
type Plan struct {
	changes []change
	// newNodes get a server.
	newNodes []spec.Node
	// Refusals are edits that cannot be made safely. With one, nothing is done.
	Refusals []string
	// Faults are damage that cannot be mended. The changes go ahead around them.
	Faults []string
}

// change is one thing to do. Its words have a line for each thing that the user
// should see; one without any is a part of another.
type change struct {
	words string
	key   string
	after []string
	do    func(context.Context, *run) error
}

// Changes returns what an apply would do, in words.
func (p Plan) Changes() []string {
	words := []string{}
	for _, c := range p.changes {
		if c.words != "" {
			words = append(words, strings.Split(c.words, "\n")...)
		}
	}
	return words
}

// comparison builds a Plan. Its methods are spread over this package's files,
// each beside the actions that it plans.
type comparison struct {
	Plan
	view
	nodes []spec.Node
	// startOver means that a cluster that has never served gets all its servers anew.
	startOver bool
}

// view is a cluster as it is and as it should be.
type view struct {
	record *Record
	seen   *Inventory
	want   Desired
}

// Compare says what would turn the cluster, as last seen, into the one wanted.
// It asks neither the cloud nor the clock. The record of a new cluster is nil.
func Compare(record *Record, want Desired) Plan {
	if record == nil {
		record = &Record{Seen: &Inventory{}, Applied: want}
	}
	c := &comparison{view: view{record: record, seen: record.Seen, want: want}}
	if record.Served && !c.servedClusterCanChange() {
		return c.Plan
	}
	c.nodes = slices.DeleteFunc(want.Settings.Nodes(), c.lostMaster)
	c.startOver = c.mustStartOver()

	c.marks()
	c.network()
	c.securityGroups()
	c.removals()
	c.ports()
	c.balancers()
	c.floatingIPs()
	c.tags()
	c.servers()
	return c.Plan
}

// servedClusterCanChange guards etcd: nothing is built around a control plane
// that is gone, and its size stays as it is.
func (c *comparison) servedClusterCanChange() bool {
	was, now := c.record.Applied.Settings.Groups[0].Count, c.want.Settings.Groups[0].Count
	if was != now {
		c.refuse("change master_count from %d to %d", was, now)
		return false
	}
	switch {
	case !slices.ContainsFunc(c.masters(), func(n spec.Node) bool { return c.seen.Servers.Has(nodeRole(n)) }):
		c.fault("Every master is gone, and etcd's data with them. A new control plane would be an empty cluster, so nothing is changed. " +
			"If they cannot be brought back, taint the cluster and apply to start afresh.")
	case c.subnetID() == "" || c.networkID() == "":
		c.fault("The cluster's network or subnet cannot be found, so nothing is changed. If its description was edited, set it back to %q.",
			c.record.Owner.Mark("<network or subnet>"))
	default:
		return true
	}
	if !c.want.sameAs(c.record.Applied) {
		c.refuse("edit a cluster whose control plane is gone")
	}
	return false
}

func (c *comparison) add(words, key string, after []string, do func(context.Context, *run) error) {
	c.changes = append(c.changes, change{words: words, key: key, after: after, do: do})
}

func (c *comparison) planned(keys ...string) bool {
	return slices.ContainsFunc(c.changes, func(ch change) bool { return slices.Contains(keys, ch.key) })
}

func (c *comparison) refuse(format string, args ...any) {
	c.Refusals = append(c.Refusals, fmt.Sprintf(format, args...))
}

func (c *comparison) fault(format string, args ...any) {
	c.Faults = append(c.Faults, fmt.Sprintf(format, args...))
}

func (v view) masters() []spec.Node {
	masters := v.want.Settings
	masters.Groups = masters.Groups[:1]
	return masters.Nodes()
}

// name returns the name of the cluster's object in a role.
func (v view) name(role string) string { return v.want.Settings.Name + "-" + role }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
