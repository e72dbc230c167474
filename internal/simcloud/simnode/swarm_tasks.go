package simnode

import (
	"net/http"
	"slices"
	"time"
)

// Service is a swarm's service with one replica, which runs only on workers.
type Service struct {
	Name string
	// NoRestart is the restart condition "none".
	NoRestart bool
	// StuckStarting keeps every task but the first from getting past its start.
	StuckStarting bool
}

type task struct {
	Service
	// on is nil if no node suits it, and from is where the task before it ran.
	on, from *swarmNode
	state    string
	created  time.Time
}

// AddService runs a service on a node of a swarm.
func (w *World) AddService(node string, service Service) {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := w.named(node)
	n.swarm.tasks = append(n.swarm.tasks, &task{Service: service, on: n.swarm.find(n.ID), state: "running", created: time.Now()})
}

// advance takes each task one state further.
func (d dockerAPI) advance() {
	for _, t := range d.tasks {
		switch {
		case t.state == "starting" && !t.StuckStarting:
			t.state = "running"
			d.logEvent("move %s from %s", t.Name, t.from.name())
		case t.state == "running" && t.on.spec.Availability == "drain":
			if t.state = "shutdown"; !t.NoRestart {
				d.tasks = append(d.tasks, d.successor(t))
			}
		}
	}
}

func (d dockerAPI) successor(t *task) *task {
	next := &task{Service: t.Service, from: t.on, state: "pending", created: time.Now()}
	if i := slices.IndexFunc(d.swarm.nodes, func(n *swarmNode) bool { return !n.master && d.ready(n.node) && n.spec.Availability == "active" }); i >= 0 {
		next.on, next.state = d.swarm.nodes[i], "starting"
	}
	return next
}

func (d dockerAPI) listTasks(*http.Request) (int, any) {
	defer d.advance()
	tasks := []object{}
	for _, t := range d.tasks {
		status := object{"State": t.state}
		shown := object{"ServiceID": "id-of-" + t.Name, "Slot": 1, "CreatedAt": t.created, "Status": status}
		if t.on != nil {
			shown["NodeID"] = t.on.ID
		} else {
			status["Err"] = "no suitable node"
		}
		if t.NoRestart {
			shown["Spec"] = object{"RestartPolicy": object{"Condition": "none"}}
		}
		tasks = append(tasks, shown)
	}
	return http.StatusOK, tasks
}

func (d dockerAPI) listServices(*http.Request) (int, any) {
	services := []object{}
	for _, t := range d.tasks {
		if t.from == nil {
			services = append(services, object{"ID": "id-of-" + t.Name, "Spec": object{"Name": t.Name}})
		}
	}
	return http.StatusOK, services
}

// orphan ends the tasks of a node that is removed. A service is lost if it ran there, or has not started elsewhere yet.
func (d dockerAPI) orphan(n *swarmNode) {
	for _, t := range d.tasks {
		if (t.state == "running" && t.on == n) || (t.state == "starting" && t.from == n) {
			d.logEvent("lose %s", t.Name)
		}
		if t.on == n && t.state != "shutdown" {
			t.state = "orphaned"
		}
	}
}
