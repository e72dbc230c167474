package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/converge"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Keys by which changes wait for each other. Changes may share a key, and those
// about one node or load balancer add its role to it.
const (
	keyKeys        = "keys" // every later change waits for it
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
	keyAPIPointed  = "associated api address"
	keyFloatingIPs = "floating IPs"
	keyServerGroup = "server group"
	keyRemovals    = "removals"
	keyServers     = "servers"
	keyCredentials = "credentials"
	keySecrets     = "secrets"
	keyAnnounced   = "announced"
	keyActive      = "active"
	keyStep        = "step" // made by comparison.then; a later add must name it to wait for it
)

// Plan is the difference between a cluster and what is wanted of it.
type Plan struct {
	changes []change
	// newNodes get a server.
	newNodes []spec.Node
	// departing lose their servers and ports.
	departing []spec.Node
	// successors has pairs of a master that goes, if any, and the one that joins.
	successors [][2]spec.Node
	movements  []movement
	// grouped counts the servers that are in the masters' server group now.
	grouped int
	// lent is the subnet whose free addresses are as much a limit as the quotas.
	lent      LentSubnet
	obstacles []obstacle
	// reachesAPI means that the changes count on the Kubernetes API.
	reachesAPI bool
	// startOver means that a cluster that has never served gets all its servers anew.
	startOver bool
	// holdsRepairs means that repair = false has kept some changes out.
	holdsRepairs bool
	// restoring means that a cluster that has lost all its masters gets them from a snapshot.
	restoring bool
	// spared are the broken workers that are left as they are. It is nil unless too many nodes are unhealthy.
	spared map[string]bool
	roster

	// Refusals are edits that cannot be made safely. With one, nothing is done.
	Refusals []string
	// Faults are damage that is not mended. The changes go ahead around them.
	Faults []string
	Forecast
}

// change is one thing to do. It has a line for each thing that the user should see; one without any is a part of another.
type change struct {
	lines converge.Changes
	key   string
	after []string
	do    func(context.Context, *run) error
	// aroundNodes marks one that touches no node, and may be needed for the API to answer.
	aroundNodes bool
}

// Changes returns what an apply would do.
func (p Plan) Changes() (lines converge.Changes) {
	for _, c := range p.changes {
		lines = append(lines, c.lines...)
	}
	return lines
}

// Blocked reports whether a change that is called for cannot be made.
func (p Plan) Blocked() bool { return len(p.obstacles) > 0 }

// mendingTheWayIn returns the plan without its nodes' changes, if anything else is left to do.
func (p Plan) mendingTheWayIn() Plan {
	if around := slices.DeleteFunc(slices.Clone(p.changes), func(c change) bool { return !c.aroundNodes }); len(around) > 0 {
		return Plan{changes: around}
	}
	return p
}

func (p Plan) planned(keys ...string) bool {
	return slices.ContainsFunc(p.changes, func(ch change) bool { return slices.Contains(keys, ch.key) })
}

// comparison builds a Plan. Its methods are spread over this package's files,
// each beside the actions that it plans.
type comparison struct {
	Plan
	view
	// trust is the stamp of the authorities that nodes are to have.
	trust string
	// whyHalted says why no node may change, if none may.
	whyHalted string
	// sick says, by name, why auto-healing replaces a node.
	sick map[string]string
}

// afterAPI is what a change waits for that asks the cluster, whose load balancer may be rebuilt meanwhile.
var afterAPI = []string{keyBalancerUp + roleAPI, keyAPIPointed}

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
	if !record.Served {
		return newComparison(record, want).build()
	}
	applied := record.Applied
	applied.Brought = want.Brought
	plan, unedited := newComparison(record, want).operate(), newComparison(record, applied).operate()
	plan.judge(unedited)
	// An apply that has failed is always finished.
	if want.Settings.NoRepair && (!record.Midway || record.promised.holdsRepairs) {
		plan.withoutRepair(unedited)
	}
	return plan
}

func newComparison(record *Record, want Desired) *comparison {
	return &comparison{Plan: Plan{lent: want.Lent}, view: view{record: record, seen: record.Seen, want: want}}
}

// build plans for a cluster that has never served, of which nothing needs saving.
func (c *comparison) build() Plan {
	c.nodes = c.want.Settings.Nodes()
	if c.want.Settings.Restore.SHA256 != "" {
		c.refuse("create a cluster from a snapshot", "The argument restore brings back the masters of a cluster that is in the state. Remove it.")
	}
	c.keyChanges()
	c.startOver = c.mustStartOver()

	c.marks()
	c.twins()
	c.network()
	c.securityGroups()
	c.removals()
	c.surroundings()
	c.firstServers()
	c.addonChanges()
	return c.Plan
}

// operate plans for a cluster that holds a user's data.
func (c *comparison) operate() Plan {
	if !c.checkControlPlane() {
		return c.Plan
	}
	c.reachesAPI = c.seen.Cluster != nil || c.restoring
	c.keyChanges()
	c.retiredKeys()
	c.leftoverEscrow()
	c.checkVersions()
	c.chooseNodes()
	c.checkNamed()
	c.leaveOutLost()
	c.diagnose()
	c.checkFlavors()

	c.marks()
	c.twins()
	c.network()
	c.securityGroups()
	c.surplusFloatingIPs(c.present())
	c.surroundings()
	for i := range c.changes {
		c.changes[i].aroundNodes = true
	}
	c.restarts()
	c.awaitBoots(where(c.nodes, func(n spec.Node) bool { return c.broken(n)+c.outdated(n)+c.sick[n.Name] == "" }), nil)
	c.nodeObjects()
	c.masterChanges()
	c.workerChanges()
	c.addonChanges()
	c.announceRetirement()
	return c.Plan
}

// surroundings plans what the nodes' servers need around them.
func (c *comparison) surroundings() {
	c.ports()
	c.balancers()
	c.floatingIPs()
	c.tags()
	c.serverGroup()
}

func (c *comparison) plan(lines converge.Changes, key string, after []string, do func(context.Context, *run) error) {
	c.changes = append(c.changes, change{lines: lines, key: key, after: append([]string{keyKeys}, after...), do: do})
}

// add plans a change that disrupts nothing.
func (c *comparison) add(words, key string, after []string, do func(context.Context, *run) error) {
	c.plan(converge.Say(words), key, after, do)
}

// disrupt plans a change that the user must have been shown.
func (c *comparison) disrupt(what, key string, after []string, do func(context.Context, *run) error) {
	c.plan(converge.Changes{converge.Disruption(what, "")}, key, after, do)
}

// announce shows a change that only a later pass can plan.
func (c *comparison) announce(line converge.Change) {
	c.plan(converge.Changes{line}, keyAnnounced, nil, func(context.Context, *run) error { return nil })
}

// then adds a step that begins when all before it have succeeded.
func (c *comparison) then(lines converge.Changes, do func(context.Context, *run) error) {
	earlier := map[string]bool{}
	for _, ch := range c.changes {
		earlier[ch.key] = true
	}
	c.plan(lines, keyStep, sortedKeys(earlier), do)
}

func (c *comparison) refuse(what, why string) {
	c.Refusals = append(c.Refusals, explain([]obstacle{{what, why}})...)
}

func (c *comparison) fault(format string, args ...any) {
	c.Faults = append(c.Faults, fmt.Sprintf(format, args...))
}

// name returns the name of the cluster's object in a role.
func (v view) name(role string) string { return v.want.Settings.Name + "-" + role }

func sortedKeys[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }

func (c *comparison) delete(words, key string, after []string, in cloud.Collection, o cloud.Object) {
	if c.seen.unmarked(o.ID) {
		return
	}
	c.disrupt(words, key, after, func(ctx context.Context, r *run) error { return r.Cloud.Delete(ctx, in, o) })
}

func sortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }
