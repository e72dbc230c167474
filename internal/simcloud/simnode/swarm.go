package simnode

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"
)

// swarm is what one Raft group holds. Every function of this file that is not exported expects the lock.
type swarm struct {
	// id is that of the server that ran init.
	id string
	// nodes are in the order in which they joined.
	nodes  []*swarmNode
	leader *swarmNode
	tasks  []*task
}

// swarmNode outlives its server, until it is removed.
type swarmNode struct {
	*node
	spec    SwarmSpec
	version int
	joined  time.Time
	inRaft  bool
	// boots counts the starts of the server, each of which was seen to be off before.
	boots int
	off   bool
}

// SwarmSpec is the part of a swarm's node that an administrator sets.
type SwarmSpec struct {
	Labels             map[string]string
	Role, Availability string
}

type daemonSettings struct {
	Hosts, Labels []string
	TLSVerify     bool
}

func (n *node) runsDocker() bool { return n.Files["daemon.json"] != "" }

func (n *node) daemon() (settings daemonSettings) {
	_ = json.Unmarshal([]byte(n.Files["daemon.json"]), &settings) // with bad ones, it serves nothing
	return settings
}

// bootSwarm starts a swarm if the node is to, and lets in every node that can now join one.
func (w *World) bootSwarm(booted *node) {
	if booted.joins() && booted.Variable("ACTION") == "init" {
		w.joinSwarm(booted, &swarm{id: booted.ID}, "manager")
	}
	for _, n := range w.running(func(n *node) bool { return n.runsDocker() && n.swarm == nil && n.joins() }) {
		for _, manager := range w.running(w.manages) {
			if role := tokenFor(n, manager); role != "" && n.swarm == nil {
				w.joinSwarm(n, manager.swarm, role)
			}
		}
	}
}

// tokenFor returns the role whose token a node gets from a manager, if they find and trust each other.
func tokenFor(n, manager *node) (role string) {
	client := verified(n.Secret("join.pem"), manager.Files["join-ca.crt"], "")
	server := verified(manager.Secret("server.pem"), n.Files["ca.crt"], manager.Address)
	if client == nil || server == nil || !slices.Contains(strings.Fields(n.Variable("MANAGERS")), manager.Address) {
		return ""
	}
	return strings.Join(client.Subject.Organization, "")
}

// verified returns the certificate in a file with its key, if it is from those CAs and for that address, if any.
func verified(pem, cas, address string) *x509.Certificate {
	pair, err := tls.X509KeyPair([]byte(pem), []byte(pem))
	if err == nil {
		_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: poolOf(cas), DNSName: address, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}})
	}
	if err != nil {
		return nil
	}
	return pair.Leaf
}

func (w *World) joinSwarm(n *node, s *swarm, role string) {
	joined := &swarmNode{node: n, spec: SwarmSpec{Role: role, Availability: "active"}, joined: time.Now(), inRaft: role == "manager"}
	if n.swarm, s.nodes = s, append(s.nodes, joined); s.leader == nil {
		s.leader = joined
	}
	w.logEvent("join %s", n.name())
	if n.outcome.Step == "" {
		w.report(n.Server, "done")
	}
}

func (s *swarm) find(id string) *swarmNode {
	if i := slices.IndexFunc(s.nodes, func(n *swarmNode) bool { return n.ID == id }); i >= 0 {
		return s.nodes[i]
	}
	return nil
}

func (s *swarm) members() []*swarmNode {
	return slices.DeleteFunc(slices.Clone(s.nodes), func(n *swarmNode) bool { return !n.inRaft })
}

// majority reports whether most of the members, without one if it is given, are up.
func (w *World) majority(s *swarm, without *swarmNode) bool {
	members := slices.DeleteFunc(s.members(), func(n *swarmNode) bool { return n == without })
	all := len(members)
	return 2*len(slices.DeleteFunc(members, func(n *swarmNode) bool { return !w.Active(n.ID) })) > all
}

// manages reports whether a node is a member of a Raft group that has its quorum.
func (w *World) manages(n *node) bool {
	if n.swarm == nil {
		return false
	}
	own := n.swarm.find(n.ID)
	return own != nil && own.inRaft && w.majority(n.swarm, nil)
}

// managerAt takes the managers that serve at an address in turn, as a load balancer would. It takes the lock.
func (w *World) managerAt(address, port string) *node {
	w.mu.Lock()
	defer w.mu.Unlock()
	managers := w.running(func(n *node) bool {
		return w.manages(n) && slices.Contains(n.daemon().Hosts, "tcp://0.0.0.0:"+port) && verified(n.Secret("server.pem"), n.Files["ca.crt"], address) != nil
	})
	if w.unreachable {
		return nil
	}
	return w.pick(managers, address)
}

// reconcile does a step of what the leader does in its own time, so that no change is over when its call returns.
func (w *World) reconcile(s *swarm) {
	for _, n := range s.members() {
		if n.spec.Role == "worker" && w.majority(s, n) {
			n.inRaft = false
			w.logEvent("remove member %s", n.name())
		}
	}
	for _, n := range s.members() {
		if !s.leader.inRaft || !w.Active(s.leader.ID) {
			s.leader = n
		}
	}
	for _, n := range s.nodes {
		on := w.Active(n.ID)
		if on && n.off {
			n.boots++
		}
		n.off = !on
	}
}

func (n *swarmNode) engineLabels() map[string]string {
	labels := map[string]string{n.Variable("BOOT_ID_LABEL"): n.ID + "/" + strconv.Itoa(n.boots)}
	for _, pair := range n.daemon().Labels {
		key, value, _ := strings.Cut(pair, "=")
		labels[key] = value
	}
	if n.outcome.Step == "" {
		labels[n.Variable("BOOTED_LABEL")] = n.ID
	}
	return labels
}

// Swarm returns the names of the managers and of all nodes in a node's swarm, and what stands for its data.
func (w *World) Swarm(name string) (managers, nodes []string, data string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := w.named(name).swarm
	for _, n := range s.nodes {
		if nodes = append(nodes, n.name()); n.inRaft {
			managers = append(managers, n.name())
		}
	}
	slices.Sort(managers)
	slices.Sort(nodes)
	return managers, nodes, s.id
}

// EditSwarmNode changes a node as an administrator would, and returns it as it then is.
func (w *World) EditSwarmNode(name string, edit func(*SwarmSpec)) SwarmSpec {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := w.named(name)
	own := n.swarm.find(n.ID)
	edit(&own.spec)
	own.version++
	return own.spec
}

// AddStaleDuplicate puts a newer node of the same name into a node's swarm, whose server is gone.
func (w *World) AddStaleDuplicate(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	duplicate := *w.named(name)
	duplicate.ID += "-duplicate"
	duplicate.swarm.nodes = append(duplicate.swarm.nodes, &swarmNode{node: &duplicate, spec: SwarmSpec{Role: "worker", Availability: "active"}, joined: time.Now()})
}
