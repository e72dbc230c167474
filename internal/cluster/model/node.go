package model

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// A server's metadata says what it was booted with, so that a rolling update can be resumed
// from the cloud alone. These keys are a stored format. The loss of one never gets a server replaced.
const (
	SpecHashKey = "bay_settings"
	VersionKey  = "bay_version"
	// UpgradingKey has the version that an upgrade in place has last begun to install.
	UpgradingKey = "bay_upgrading"
	TrustKey     = "bay_trust"
	// RotatingKey has the value of TrustKey that a rotation in place has last begun to install.
	RotatingKey = "bay_rotating"
	RebuiltKey  = "bay_rebuilt"
	BornKey     = "bay_born"
	KeyringKey  = "bay_keyring"
	RestoredKey = "bay_restored"
)

// Trust is the value of TrustKey: the CAs that sign, and after a slash those trusted beside them.
func Trust(keys engine.Keys) string { return keys.ID() + "/" + keys.Also.ID() }

// Present lists the nodes that have a port or a server. The cloud says which nodes a cluster has, and
// the Spec only how many. So nothing is lost with a State that was not saved.
func (c *Cluster) Present() Nodes {
	var nodes Nodes
	for _, role := range SortedSet(append(c.Observed.Ports.Roles(), c.Observed.Servers.Roles()...)) {
		if node, ok := c.Spec.Settings.NodeNamed(strings.TrimPrefix(role, cloud.NodeRolePrefix)); ok {
			nodes = append(nodes, c.Placed(node))
		}
	}
	return nodes.Sorted()
}

// Placed gives an autoscaled node the flavor and the zone of its server.
func (c *Cluster) Placed(node spec.Node) spec.Node {
	group := c.Spec.Settings.Group(node.Group)
	if group.Autoscaling == nil {
		return node
	}
	server := c.Server(node)
	flavor, _ := lo.Find(group.Flavors(), func(flavor string) bool { return c.Spec.FlavorName(spec.Node{Flavor: flavor}) == server.Flavor.Name })
	return c.Spec.Settings.Placed(node, flavor, server.Zone)
}

// Elastic lists the nodes that the autoscaler may remove: of each group, those after the first min_node_count.
func (c *Cluster) Elastic() (nodes Nodes) {
	groups := c.Spec.Settings.Autoscaled()
	if len(groups) == 0 {
		return nil
	}
	present := c.Present().Except(func(n spec.Node) bool { return n.Surge })
	for _, group := range groups {
		nodes = append(nodes, lo.Drop(present.InGroup(group.Name), group.Least())...)
	}
	return nodes
}

// Delegated lists the Elastic nodes whose boots are the node controller's to see to, and not this apply's.
func (c *Cluster) Delegated() Nodes {
	if !c.State.Created() {
		return nil
	}
	return c.Elastic().Without(c.InFlight.NewServers...)
}

// MayStillRun reports whether a failed node has booted once, and so may have pods and their data.
func (c *Cluster) MayStillRun(node spec.Node) bool {
	return c.Failed(node) && c.HasServer(node) && !c.Server(node).Deleting() && !c.Sealed(node) && c.Boot(node) == ""
}

// Lost reports whether a node has failed and has nothing to lose.
func (c *Cluster) Lost(node spec.Node) bool { return c.Failed(node) && !c.MayStillRun(node) }

// RolloutOf returns a group's. One that is being removed keeps what it had of its own.
func (c *Cluster) RolloutOf(group string) spec.Rollout {
	s := c.Spec.Settings
	own := s.Group(group).Rollout
	if !slices.ContainsFunc(s.Groups, func(g spec.Group) bool { return g.Name == group }) {
		own = c.State.Baseline().Settings.Group(group).Rollout
	}
	return lo.FromPtrOr(own, s.Rollout)
}

// Server returns a node's, or the zero one.
func (c *Cluster) Server(node spec.Node) cloud.Server { return c.Observed.Servers.Get(NodeRole(node)) }

// Keyring says which keys for Secrets a master's server has.
func (c *Cluster) Keyring(master spec.Node) engine.Keyring {
	return engine.ParseKeyring(c.Server(master).Metadata[KeyringKey])
}

// HasServer reports whether a node has one.
func (c *Cluster) HasServer(node spec.Node) bool { return c.Server(node).ID != "" }

// Port returns a node's, or the zero one.
func (c *Cluster) Port(node spec.Node) cloud.Port { return c.Observed.Ports.Get(NodeRole(node)) }

// HasPort reports whether a node has one.
func (c *Cluster) HasPort(node spec.Node) bool { return c.Port(node).ID != "" }

// Born is when a node's server was made, or long ago if that is lost.
func (c *Cluster) Born(node spec.Node) time.Time {
	at, _ := time.Parse(time.RFC3339, c.Server(node).Metadata[BornKey])
	return at
}

// Versions returns the one that a node is known to run, and the latest that any part of it may. They are empty if that is lost.
func (c *Cluster) Versions(node spec.Node) (running, begun string) {
	metadata := c.Server(node).Metadata
	running, begun = metadata[VersionKey], metadata[UpgradingKey]
	return running, lo.Ternary(spec.Older(running, begun), begun, running)
}

// HalfUpgraded reports whether an upgrade in place has begun on a node and not ended.
func (c *Cluster) HalfUpgraded(node spec.Node) bool {
	running, begun := c.Versions(node)
	return running != begun
}

// Trusts has the values of TrustKey that some part of a server may have. It is empty if that is lost.
func Trusts(server cloud.Server) []string {
	return lo.Uniq(lo.Compact([]string{server.Metadata[TrustKey], server.Metadata[RotatingKey]}))
}

// TrustsOnly reports whether no part of a node is known to have another value of TrustKey.
func (c *Cluster) TrustsOnly(node spec.Node, trust string) bool {
	return len(lo.Without(Trusts(c.Server(node)), trust)) == 0
}

// HalfRotated reports whether a rotation in place has begun on a node and not ended.
func (c *Cluster) HalfRotated(node spec.Node) bool { return len(Trusts(c.Server(node))) > 1 }

// Stopped reports whether a node's server is shut off.
func (c *Cluster) Stopped(node spec.Node) bool { return c.Server(node).Status == cloud.ServerStopped }

// Sealed reports whether Nova still has the key to a node's user-data: no apply has seen its server ACTIVE.
func (c *Cluster) Sealed(node spec.Node) bool { return c.Server(node).Metadata[boot.KeyName] != "" }

// NodeState returns what the API has said of a node, if anything.
func (c *Cluster) NodeState(node spec.Node) (state engine.NodeState, registered bool) {
	if c.Observed.API != nil {
		state, registered = c.Observed.API.Nodes[node.Name]
	}
	return state, registered
}

// NotReady is false if the API is out of reach.
func (c *Cluster) NotReady(node spec.Node) bool {
	state, _ := c.NodeState(node)
	return c.Observed.API != nil && !state.Ready
}

// Serving reports whether a node has booted, and takes pods.
func (c *Cluster) Serving(node spec.Node) bool {
	state, _ := c.NodeState(node)
	return state.Ready && !state.Cordoned && !state.Deleting && state.BootedServer == c.Server(node).ID && !c.Failed(node)
}

// Cordoned reports whether a drain of the provider's has left the node so.
func (c *Cluster) Cordoned(node spec.Node) bool {
	state, _ := c.NodeState(node)
	return state.Cordoned
}

// Failure says why a node's server can never work, or nothing if it can.
func (c *Cluster) Failure(node spec.Node) string {
	switch server := c.Server(node); {
	case server.ID == "":
		return "its server is gone"
	case server.Deleting():
		return "its server is being deleted"
	case server.Status == cloud.ServerFailed:
		return "its server is in ERROR"
	case c.Boot(node).Failed() && !c.Degraded(node):
		return c.BootFailure(node)
	case c.Observed.LostPort(server):
		return "its server has lost its port"
	default:
		return ""
	}
}

// Failed reports whether there is a Failure.
func (c *Cluster) Failed(node spec.Node) bool { return c.Failure(node) != "" }

// Degraded reports whether a master of an unfinished cluster works although its boot has failed,
// as in a command of the user's. It can then hand over like any other.
func (c *Cluster) Degraded(node spec.Node) bool {
	state, _ := c.NodeState(node)
	return c.State.Creating && node.Master() && node.Index == node.Place() && state.Ready && c.Boot(node).Failed()
}

// Booting reports whether a node's first boot is under way.
func (c *Cluster) Booting(node spec.Node) bool {
	return c.Boot(node) == BootRunning || c.Server(node).Status == cloud.ServerBuilding
}

// MayRunPods is false for a node that has never worked, or never will again.
func (c *Cluster) MayRunPods(node spec.Node) bool { return !c.Failed(node) && !c.Booting(node) }

// HasOtherMaster reports whether another master has not failed.
func (c *Cluster) HasOtherMaster(master spec.Node) bool {
	return len(c.Present().Masters().Without(master).Except(c.Failed)) > 0
}

// Boot is how far a server's first boot has come. It is empty once that is over.
type Boot string

// The states of a first boot.
const (
	BootRunning Boot = "running"
	BootFailed  Boot = "failed"
	// BootFailedEarly means that the boot failed before init, so a restoring master has taken no writes.
	BootFailedEarly Boot = "failed early"
)

// Failed holds for either kind of failure.
func (b Boot) Failed() bool { return b == BootFailed || b == BootFailedEarly }

// Boot returns that of a node's server.
func (c *Cluster) Boot(node spec.Node) (state Boot) {
	id := c.Server(node).ID
	c.Update(func() { state = c.State.Boots[id] })
	return state
}

// BootFailure words a boot that has failed.
func (c *Cluster) BootFailure(node spec.Node) (why string) {
	id := c.Server(node).ID
	c.Update(func() { why = c.State.BootErrors[id] })
	if why == "" {
		return "its boot did not finish"
	}
	return "its boot failed" + why
}

// SetBoot records how far a server's boot has come.
func (c *Cluster) SetBoot(serverID string, state Boot) {
	c.Update(func() {
		if c.State.Boots == nil {
			c.State.Boots = map[string]Boot{}
		}
		if c.State.Boots[serverID] = state; state == "" {
			delete(c.State.Boots, serverID)
			delete(c.State.BootErrors, serverID)
		}
	})
}

// FailBoot records a console's report of a failure.
func (c *Cluster) FailBoot(node spec.Node, report boot.Report) {
	id, state := c.Server(node).ID, BootFailedEarly
	// One that cannot unseal and was not booting has run before, on a disk that it has lost.
	if c.Spec.Engine().MayHaveServed(report.Step) || (report.Step == boot.UnsealStep && c.Boot(node) == "") {
		state = BootFailed
	}
	c.SetBoot(id, state)
	c.Update(func() {
		c.State.BootErrors = lo.Assign(c.State.BootErrors, map[string]string{id: fmt.Sprintf(" at step %q (%s)", report.Step, report.Cause)})
	})
}
