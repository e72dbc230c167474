package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/converge"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	// consolesPerRound bounds the load on Nova, which asks a compute host for each.
	consolesPerRound = 4
	// Consoles are read in one of so many rounds. Once the API answers, they are needed only for failures.
	roundsPerConsoles, roundsPerConsolesWithAPI = 4, 10

	nodesNamed = 5
)

// readiness follows new nodes through their boot. A node is ready when the API
// or its own console says so; only the console can say that it has failed.
type readiness struct {
	*run
	api engine.API
	// booting is a queue: the server at its head has its console read next.
	booting   []cloud.Server
	steps     map[string]string
	apiErr    error
	noConsole bool
	rounds    int
}

func (r *run) awaitNodes(ctx context.Context, nodes []spec.Node) error {
	r.mu.Lock()
	nodes = where(nodes, func(n spec.Node) bool { return r.record.Boots[r.server(n).ID] == bootRunning })
	r.mu.Unlock()
	if len(nodes) == 0 {
		return nil
	}
	w := &readiness{run: r, steps: map[string]string{}}
	for _, node := range nodes {
		w.booting = append(w.booting, r.server(node))
	}
	var err error
	if w.api, err = r.api(); err != nil {
		return err
	}
	pause := converge.ByBacklog(func() int { return len(w.booting) / roundsPerConsoles })
	if err := r.PollEvery(ctx, pause, func() (string, error) { return w.round(ctx) }); err != nil {
		return err
	}
	if err := r.resumeTraffic(ctx, nodes); err != nil {
		return err
	}
	if err := w.awaitAPI(ctx); err != nil || w.apiErr != nil {
		return err
	}
	// A kubelet may not give itself every label.
	return r.labelNodes(ctx, where(nodes, func(n spec.Node) bool { return len(r.want.Settings.Group(n.Group).NodeLabels) > 0 }))
}

func (w *readiness) round(ctx context.Context) (waitingFor string, err error) {
	var states map[string]engine.NodeState
	states, w.apiErr = w.api.Nodes(ctx)
	w.booting = slices.DeleteFunc(w.booting, func(server cloud.Server) bool {
		state := states[nodeName(server.OwnerMark().Role)]
		ready := state.Ready && state.BootedServer == server.ID
		if ready {
			w.setBoot(server.ID, "")
		}
		return ready
	})
	if w.consolesDue() {
		if err := w.readConsoles(ctx); err != nil {
			return "", err
		}
	}
	w.rounds++
	return w.describe(), nil
}

func (w *readiness) consolesDue() bool {
	if w.apiErr == nil {
		return w.rounds%roundsPerConsolesWithAPI == 0
	}
	// An API that is out of reach can make each round take seconds.
	return w.rounds%roundsPerConsoles == 0 || errors.Is(w.apiErr, context.DeadlineExceeded)
}

func (w *readiness) readConsoles(ctx context.Context) error {
	var later []cloud.Server
	defer func() { w.booting = append(w.booting, later...) }()
	for !w.noConsole && len(w.booting) > 0 && len(later) < consolesPerRound {
		server := w.booting[0]
		w.booting = w.booting[1:]
		console, err := w.Cloud.Console(ctx, server)
		switch report := boot.ReadConsole(console); {
		case report.Done:
			w.setBoot(server.ID, "")
			continue
		case report.Failed:
			w.mu.Lock()
			w.record.failBoot(server.ID, report)
			w.mu.Unlock()
			return bootError(server, report)
		case err == nil:
			w.steps[server.ID] = report.Step
		case cloud.HasStatus(err, http.StatusNotImplemented), cloud.HasStatus(err, http.StatusForbidden):
			w.noConsole = true // as on bare metal; the API is then the only signal
		case cloud.HasStatus(err, http.StatusNotFound):
			// The server is gone, or its hypervisor keeps no console log.
			if err := w.checkPresent(ctx, server); err != nil {
				return err
			}
		}
		later = append(later, server)
	}
	return nil
}

func (w *readiness) checkPresent(ctx context.Context, server cloud.Server) error {
	now, err := w.Cloud.GetServer(ctx, server.ID)
	if err == nil && now.ID == "" {
		return fmt.Errorf("the server of %s was deleted by someone else; apply again", server.Name)
	}
	return err
}

func bootError(server cloud.Server, report boot.Report) error {
	text := fmt.Sprintf("node %s failed at boot step %q: %s", server.Name, report.Step, report.Cause)
	if len(report.Log) > 0 {
		text += "\n\nThe step's last output:\n  " + strings.Join(report.Log, "\n  ")
	}
	return errors.New(text + "\n\nFor the whole console, run: openstack console log show " + server.ID)
}

// describe says what the nodes are at, for the log and for a timeout's message.
func (w *readiness) describe() string {
	if len(w.booting) == 0 {
		return ""
	}
	var nodes []string
	for _, server := range w.booting {
		at := cmp.Or(w.steps[server.ID], "no report on its console")
		nodes = append(nodes, server.Name+": "+at)
	}
	slices.Sort(nodes)
	text := fmt.Sprintf("%s to be ready (%s)", count(len(nodes), "node"), strings.Join(nodes[:min(len(nodes), nodesNamed)], "; "))
	if w.noConsole && w.apiErr != nil {
		text += fmt.Sprintf("; this cloud shows no consoles, so the API at %s must be in reach, directly or through api_proxy_url", w.apiURL())
	}
	return text
}

// awaitAPI gives an API that should be in reach a moment to answer, so that
// whatever uses the kubeconfig next does not meet a closed door.
func (w *readiness) awaitAPI(ctx context.Context) error {
	if w.apiErr == nil || !w.mayReach(w.want) {
		return nil
	}
	w.apiErr = w.insist(ctx, apiGraceTicks, "the cluster's API", func() error { _, err := w.api.Nodes(ctx); return err })
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if w.apiErr != nil {
		w.Warn("The cluster is ready, but its API does not answer here", fmt.Sprintf(
			"Every node reports ready on its console, but %s. Check that master_lb_allowed_cidrs admits this machine, or set api_proxy_url.", w.apiErr))
	}
	return nil
}
