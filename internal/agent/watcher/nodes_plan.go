package watcher

import (
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"

	corev1 "k8s.io/api/core/v1"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

const (
	// linger keeps a surplus port for the pod that may follow the last.
	linger = time.Minute
	// wiringTime is far more than Neutron takes to bring an attached port up.
	wiringTime = time.Minute
	// startTime is as long as a pod without an address counts as starting.
	startTime = time.Minute
	// fewPorts are all that a standing pool is refilled to while pods are starting. More would slow those,
	// and they may soon give their ports back.
	fewPorts = 3
)

// demand is what one subnet's pods ask of a node.
type demand struct {
	subnet
	waiting int
	// groups are those of its idle ports.
	groups []string
	// warm is how many it keeps for pods to come.
	warm int
	// standing is the namespace whose standing pool that is, if any.
	standing *corev1.Namespace
}

type action int

const (
	create action = iota
	attach
	reset
	evict
)

type step struct {
	action action
	port   slot
	demand demand
	// count is the number of ports to create.
	count int
	// more are dealt with in the same step as port, on a trunk.
	more []slot
}

// stock is a node's ports, longest idle first, with what is asked of them.
type stock struct {
	server string
	trunk  cloud.Trunk
	// tags are those in the pods' annotations, and latestTag is the last that was given out.
	tags      []int
	latestTag int
	slots     []slot
	demands   map[string]demand
	limit     int
	now       time.Time
	// starting means that pods are.
	starting bool
}

// plan lists what could be done next, the most urgent first. Each step stands alone, as the node is looked at again after one.
// wiring says that a port is on its way up.
func (s stock) plan() (steps []step, wiring bool) {
	crowded := s.crowded()
	shares := s.shares(crowded)
	spares, surplus := s.divide(shares)
	attached := 0
	for _, port := range s.slots {
		if port.on(s.server) {
			attached++
			wiring = wiring || (!port.Active() && !s.stuck(port))
		} else if port.holder != "" {
			steps = append(steps, step{action: attach, port: port})
		}
	}

	var later []step
	for _, id := range slices.Sorted(maps.Keys(s.demands)) {
		if next, ready := s.refill(s.demands[id], spares[id], shares[id]); ready < s.demands[id].waiting {
			steps = append(steps, next...)
		} else {
			later = append(later, next...)
		}
	}
	// A pod that waits for Neutron is not kept waiting for Nova too.
	if wiring && s.podsWait() {
		later = nil
	}
	steps = slices.Concat(steps, s.resets(), later)

	attaches := func(next step) bool { return next.action == attach }
	full := s.trunk.ID == "" && attached >= s.limit && slices.ContainsFunc(steps, attaches)
	if full {
		steps = slices.DeleteFunc(steps, attaches)
	}
	for _, port := range surplus {
		switch here := port.on(s.server); {
		case here && full:
			steps, full = slices.Insert(steps, 0, step{action: evict, port: port}), false
		case !here || crowded || port.leaving || s.stuck(port) || s.now.Sub(port.idleSince) >= linger:
			steps = append(steps, step{action: evict, port: port})
		}
	}
	// What keeps failing holds nothing else up.
	slices.SortStableFunc(steps, func(a, b step) int { return min(a.port.failures, 1) - min(b.port.failures, 1) })
	if s.trunk.ID != "" {
		steps = gather(steps)
	}
	return steps, wiring
}

// gather makes one step of those that a trunk takes in one call, and of resets. A port that has failed, or may be on another node, stays alone.
func gather(steps []step) (gathered []step) {
	plain := func(next step) bool {
		return next.action != create && next.port.failures == 0 && !next.port.kept() && !next.port.onAServer()
	}
	for _, next := range steps {
		i := slices.IndexFunc(gathered, func(first step) bool {
			return plain(next) && plain(first) && first.action == next.action && (next.action != reset || first.demand.id == next.demand.id) && len(first.more)+1 < portsPerCall
		})
		if i < 0 {
			gathered = append(gathered, next)
		} else {
			gathered[i].more = append(gathered[i].more, next.port)
		}
	}
	return gathered
}

func (s stock) podsWait() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.demands)), func(d demand) bool { return d.waiting > 0 })
}

// putsOffRefill reports whether a pool may have to be topped up once the pods have started.
func (s stock) putsOffRefill() bool {
	return s.starting && lo.SomeBy(lo.Values(s.demands), func(d demand) bool { return d.standing != nil })
}

// crowded means that a pod's port will not attach. The server may have fewer slots than the limit says, and warm ports then make way.
func (s stock) crowded() bool {
	return s.trunk.ID == "" && slices.ContainsFunc(s.slots, func(port slot) bool {
		return port.failures > 1 && port.DeviceID == "" && (port.holder != "" || s.demands[port.SubnetID()].waiting > 0)
	})
}

// divide sorts the node's idle ports into each subnet's share, attached ones first, and the rest.
func (s stock) divide(shares map[string]int) (spares map[string][]slot, surplus []slot) {
	spares = map[string][]slot{}
	for _, here := range []bool{true, false} {
		for _, port := range s.slots {
			switch id := port.SubnetID(); {
			case port.on(s.server) != here, port.holder != "", !here && (port.kept() || port.onAServer()):
			case port.kept() || port.leaving || s.stuck(port) || len(spares[id]) == shares[id]:
				surplus = append(surplus, port)
			default:
				spares[id] = append(spares[id], port)
			}
		}
	}
	return spares, surplus
}

// shares says how many idle ports each subnet gets: one for each pod that waits, and warm ones in turn while there is room.
func (s stock) shares(crowded bool) map[string]int {
	room, shares, ids := s.limit, map[string]int{}, slices.Sorted(maps.Keys(s.demands))
	for _, port := range s.slots {
		if port.holder != "" {
			room--
		}
	}
	for _, id := range ids {
		shares[id] = max(0, min(room, s.demands[id].waiting))
		room -= shares[id]
	}
	for round := 0; round < s.limit && room > 0 && !crowded; round++ {
		for _, id := range ids {
			if room > 0 && round < s.demands[id].warm {
				shares[id]++
				room--
			}
		}
	}
	return shares
}

// refill returns the next step, if any, towards a subnet's share, and how many of its spares are attached.
func (s stock) refill(d demand, spares []slot, share int) (next []step, attached int) {
	if i := slices.IndexFunc(spares, func(port slot) bool { return !port.on(s.server) }); i >= 0 {
		for _, port := range spares[i:] {
			if len(next) == 0 || s.trunk.ID != "" {
				next = append(next, step{action: attach, port: port, demand: d})
			}
		}
		return next, i
	}
	// Neutron takes time for each port of a call, so no pod waits for the warm ones.
	if s.trunk.ID != "" && len(spares) < d.waiting {
		share = min(share, d.waiting)
	}
	if s.starting && d.standing != nil {
		share = min(share, d.waiting+fewPorts)
	}
	if len(spares) < share {
		next = []step{{action: create, demand: d, count: share - len(spares)}}
	}
	return next, len(spares)
}

// resets takes the last pod's groups off the ports that the next may get.
func (s stock) resets() (steps []step) {
	for _, port := range s.slots {
		if d, wanted := s.demands[port.SubnetID()]; wanted && port.holder == "" && !port.kept() && !port.leaving && port.on(s.server) && !hasGroups(port.PluggedPort, d.groups) {
			steps = append(steps, step{action: reset, port: port, demand: d})
		}
	}
	return steps
}

func (s stock) stuck(port slot) bool {
	return !port.downSince.IsZero() && s.now.Sub(port.downSince) >= wiringTime
}
