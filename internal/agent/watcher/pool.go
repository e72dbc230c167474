package watcher

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"terraform.local/local/terraform-provider-bay/internal/agent/binding"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// pool is a node's ports as its worker last saw them. Pods take ports from it without waiting for that worker.
type pool struct {
	mu     sync.Mutex
	server string
	// own is the node's port, and trunk is zero unless that has one.
	own       cloud.PluggedPort
	trunk     cloud.Trunk
	latestTag int
	slots     map[string]*slot
	// searched has the roles that were looked for. A pod must not take a new port while it may have a kept one.
	searched map[string]bool
	// asked has the pods that have found no port, and have woken the worker.
	asked map[types.UID]bool
	// lastPod says when the node last had a pod of each namespace.
	lastPod map[string]time.Time
}

type slot struct {
	cloud.PluggedPort
	// tag is its VLAN, if the node's trunk carries it.
	tag int
	// holder is set before the pod's annotation is, and so before the cache shows that.
	holder types.UID
	// seized keeps pods off a port that the worker is changing, and leaving off one that Nova may be detaching.
	seized, leaving      bool
	idleSince, downSince time.Time
	// changed means that its pod has not been woken since the port was last seen to differ.
	changed bool
	// failures counts the steps on it that have failed in a row.
	failures int
}

func (s slot) kept() bool { return strings.HasPrefix(s.OwnerTag.Role, roleKept) }

func (s slot) on(server string) bool { return s.tag != 0 || (server != "" && s.DeviceID == server) }

// onAServer reports whether it is an interface of any.
func (s slot) onAServer() bool {
	return strings.HasPrefix(s.DeviceOwner, "compute:") && s.DeviceID != ""
}

// see takes an observation in. A pod's worker may have written a port since.
func (p *pool) see(server string, ports []cloud.PluggedPort, searched map[string]bool, now time.Time) {
	before := p.slots
	p.server, p.searched, p.slots = server, searched, map[string]*slot{}
	tags := lo.SliceToMap(p.trunk.SubPorts, func(s cloud.SubPort) (string, int) { return s.PortID, s.VLAN })
	var added []int
	for _, port := range ports {
		s := cmp.Or(p.slots[port.ID], before[port.ID], &slot{idleSince: now, changed: true})
		if s.tag == 0 && tags[port.ID] != 0 {
			added = append(added, tags[port.ID])
		}
		s.changed = s.changed || s.tag != tags[port.ID] || port.Revision > s.Revision || !lo.ElementsMatch(port.SecurityGroups, s.SecurityGroups)
		s.tag = tags[port.ID]
		if port.Revision >= s.Revision {
			s.PluggedPort = port
		}
		if s.Active() || !s.on(server) {
			s.downSince = time.Time{}
		} else if s.downSince.IsZero() {
			s.downSince = now
		}
		p.slots[port.ID] = s
	}
	p.latestTag = cmp.Or(lo.Max(added), p.latestTag)
}

// settle works out who holds what, and returns each pod's port. The pods must have been listed with mu held.
func (p *pool) settle(pods []pod, now time.Time) map[types.UID]*slot {
	held, taken := map[types.UID]*slot{}, map[*slot]bool{}
	ordered := p.ordered()
	// In the order of their strength, what a pod and its port have in common.
	for _, claim := range []struct {
		ofPod  func(pod) string
		ofPort func(*slot) string
	}{
		{func(pod pod) string { return string(pod.UID) }, func(s *slot) string { return string(s.holder) }},
		{func(pod pod) string { port, _ := binding.Of(pod.Pod); return port.ID }, func(s *slot) string { return s.ID }},
		{pod.role, func(s *slot) string { return lo.Ternary(s.kept(), s.OwnerTag.Role, "") }},
	} {
		ports := lo.GroupBy(ordered, claim.ofPort)
		for _, pod := range pods {
			if held[pod.UID] != nil {
				continue
			}
			if s, found := lo.Find(ports[claim.ofPod(pod)], func(s *slot) bool { return !taken[s] }); found {
				held[pod.UID], taken[s], s.holder, s.leaving = s, true, pod.UID, false
			}
		}
	}
	for _, s := range ordered {
		if !taken[s] && s.holder != "" {
			s.holder, s.idleSince = "", now
		}
	}
	asked := map[types.UID]bool{}
	if p.lastPod == nil {
		p.lastPod = map[string]time.Time{}
	}
	for _, pod := range pods {
		asked[pod.UID], p.lastPod[pod.Namespace] = p.asked[pod.UID], now
	}
	p.asked = asked
	return held
}

// ordered puts the longest idle port first.
func (p *pool) ordered() []*slot {
	return slices.SortedFunc(maps.Values(p.slots), func(a, b *slot) int { return cmp.Or(a.idleSince.Compare(b.idleSince), cmp.Compare(a.ID, b.ID)) })
}

// take gives a pod that has none a port that is ready, or nil. Where pods must start closed, it has no group.
func (p *pool) take(pod pod, subnetID string, closed bool) *slot {
	if !p.searched[pod.role()] {
		return nil
	}
	for _, s := range p.ordered() {
		if s.holder == "" && !s.kept() && !s.leaving && s.SubnetID() == subnetID && p.ready(s) && (!closed || hasGroups(s.PluggedPort, nil)) {
			s.holder = pod.UID
			return s
		}
	}
	return nil
}

func (p *pool) ready(s *slot) bool { return s.on(p.server) && s.Active() && !s.seized }

// seize reserves a port for the worker, unless a pod has taken it meanwhile.
func (p *pool) seize(id string, leaving bool) (release func(), seized bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.slots[id]
	if s == nil || s.holder != "" {
		return nil, false
	}
	s.seized, s.leaving = true, leaving
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		// Whatever has become of the port, no pod is to count on what was known of it.
		s.seized, s.Status = false, ""
	}, true
}

func (p *pool) tried(id string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.slots[id]; s != nil && err != nil {
		s.failures++
	} else if s != nil {
		s.failures = 0
	}
}

// wrote takes in the reply to an update. After a failure nothing is known of the port's groups, and the next pod writes them.
func (p *pool) wrote(id string, reply cloud.PluggedPort, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch s := p.slots[id]; {
	case s == nil:
	case err != nil:
		s.Revision = unknownRevision
	case reply.Revision >= s.Revision:
		s.PluggedPort = reply
	}
}

const unknownRevision = -1

func (p *pool) nodesPort() cloud.PluggedPort {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.own
}
