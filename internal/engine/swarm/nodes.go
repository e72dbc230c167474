package swarm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// The provider's node labels.
const (
	// managedLabel lists the labels that a node has from the provider.
	managedLabel = engine.Prefix + "managed"
	// cordonedLabel tells the provider's pause or drain from someone else's. Its value is the availability to go back to.
	cordonedLabel = engine.Prefix + "cordoned"
)

// Docker's words.
const (
	roleManager = "manager"
	roleWorker  = "worker"

	active  = "active"
	paused  = "pause"
	drained = "drain"
)

// node is a node as Docker shows it.
type node struct {
	ID                   string
	Version              struct{ Index uint64 }
	CreatedAt, UpdatedAt time.Time
	Spec                 nodeSpec
	// Description is empty until the node has first reported.
	Description struct {
		Hostname string
		Engine   struct{ Labels map[string]string }
	}
	Status struct{ State string }
	// ManagerStatus is there as long as the node is in the Raft group.
	ManagerStatus *struct {
		Leader             bool
		Reachability, Addr string
	}
}

// nodeSpec must have every field, as an update replaces it whole.
type nodeSpec struct {
	Name               string `json:",omitempty"`
	Labels             map[string]string
	Role, Availability string
}

func (n node) name() string { return n.Description.Hostname }

func (n node) ready() bool { return n.Status.State == "ready" }

func (a *api) list(ctx context.Context) (nodes []node, err error) {
	if err := a.call(ctx, http.MethodGet, "/nodes", nil, &nodes); err != nil {
		return nil, fmt.Errorf("listing the cluster's nodes: %w", err)
	}
	return nodes, nil
}

// byName picks a node for each host name. A swarm knows nodes by ID, so a server
// that was replaced can have left one of the same name: the live one counts, or else the newest.
func byName(nodes []node) map[string]node {
	named := map[string]node{}
	for _, n := range nodes {
		duplicate, taken := named[n.name()]
		if !taken || (n.ready() && !duplicate.ready()) || (n.ready() == duplicate.ready() && n.CreatedAt.After(duplicate.CreatedAt)) {
			named[n.name()] = n
		}
	}
	delete(named, "")
	return named
}

// edit changes the node of that name, if there is one, and returns it as it was.
func (a *api) edit(ctx context.Context, name string, change func(*nodeSpec)) (node, error) {
	nodes, err := a.list(ctx)
	n, found := byName(nodes)[name]
	if err != nil || !found {
		return node{}, err
	}
	return n, a.update(ctx, n, change)
}

// update fails if the node has changed since it was read, and can then be repeated.
func (a *api) update(ctx context.Context, n node, change func(*nodeSpec)) error {
	want := n.Spec
	want.Labels = map[string]string{}
	maps.Copy(want.Labels, n.Spec.Labels)
	if change(&want); want.Role == n.Spec.Role && want.Availability == n.Spec.Availability && maps.Equal(want.Labels, n.Spec.Labels) {
		return nil
	}
	return aboutNode("changing", n, a.call(ctx, http.MethodPost, fmt.Sprintf("/nodes/%s/update?version=%d", n.ID, n.Version.Index), want, nil))
}

// aboutNode takes a node that is not there for no error: there is nothing to do to it.
func aboutNode(doing string, n node, err error) error {
	if refused, ok := errors.AsType[*refusal](err); err == nil || (ok && refused.status == http.StatusNotFound) {
		return nil
	}
	return fmt.Errorf("%s node %s: %w", doing, n.name(), err)
}

// Cordon implements engine.API.
func (a *api) Cordon(ctx context.Context, name string) error {
	_, err := a.edit(ctx, name, func(s *nodeSpec) {
		if s.Availability == active {
			s.Labels[cordonedLabel], s.Availability = active, paused
		}
	})
	return err
}

// Uncordon implements engine.API.
func (a *api) Uncordon(ctx context.Context, name string) error {
	_, err := a.edit(ctx, name, func(s *nodeSpec) {
		if was := s.Labels[cordonedLabel]; was == active || was == paused {
			s.Availability = was
		}
		delete(s.Labels, cordonedLabel)
	})
	return err
}

// SetLabelsAndTaints implements engine.API. Validation has refused taints.
func (a *api) SetLabelsAndTaints(ctx context.Context, name string, want spec.LabelsAndTaints) error {
	_, err := a.edit(ctx, name, func(s *nodeSpec) {
		for _, old := range append(strings.Fields(s.Labels[managedLabel]), managedLabel) {
			delete(s.Labels, old)
		}
		if maps.Copy(s.Labels, want.NodeLabels); len(want.NodeLabels) > 0 {
			s.Labels[managedLabel] = strings.Join(engine.Managed(want), " ")
		}
	})
	return err
}

// Forget implements engine.API. It removes every node of that name.
func (a *api) Forget(ctx context.Context, name string) error {
	nodes, err := a.list(ctx)
	if err != nil {
		return err
	}
	for _, n := range slices.DeleteFunc(nodes, func(n node) bool { return n.name() != name }) {
		// Such as a worker that someone has promoted.
		if err := a.demote(ctx, n); err != nil {
			return err
		}
		// With force, as a node counts as ready for some seconds after its server has gone.
		if err := aboutNode("removing", n, a.call(ctx, http.MethodDelete, "/nodes/"+n.ID+"?force=true", nil, nil)); err != nil {
			return err
		}
	}
	return nil
}
