package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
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
	*task.Env
	api engine.API
	// booting is a queue: the node at its head has its console read next.
	booting   model.Nodes
	steps     map[string]string
	apiErr    error
	noConsole bool
	rounds    int
}

// AwaitNodes waits for those of the nodes that are booting.
func AwaitNodes(ctx context.Context, e *task.Env, nodes model.Nodes) (err error) {
	if nodes = nodes.Where(func(n spec.Node) bool { return e.Boot(n) == model.BootRunning }); len(nodes) == 0 {
		return nil
	}
	w := &readiness{Env: e, booting: nodes, steps: map[string]string{}}
	if w.api, err = e.API(); err != nil {
		return err
	}
	pause := reconcile.ByBacklog(func() int { return len(w.booting) / roundsPerConsoles })
	if err := e.PollEvery(ctx, pause, func() (string, error) { return w.round(ctx) }); err != nil {
		return err
	}
	if err := resumeTraffic(ctx, e, nodes); err != nil {
		return err
	}
	// Whatever uses the kubeconfig next should find the API answering.
	if w.apiErr != nil && e.MayReach() {
		if w.apiErr = e.AwaitAPI(ctx); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if w.apiErr != nil {
			e.Warn("The cluster is ready, but its API does not answer here", fmt.Sprintf(
				"Every node reports ready on its console, but %s. Check that master_lb_allowed_cidrs admits this machine, or set api_proxy_url.", w.apiErr))
		}
	}
	if w.apiErr != nil {
		return nil
	}
	return Label(ctx, e, nodes)
}

// Label gives new nodes the labels that a kubelet may not give itself.
func Label(ctx context.Context, e *task.Env, nodes model.Nodes) error {
	if err := learnHosts(ctx, e, nodes); err != nil {
		return err
	}
	return setLabels(ctx, e, nodes.Where(func(n spec.Node) bool { return len(labelsOf(e.Cluster, n).NodeLabels) > 0 })...)
}

func (w *readiness) round(ctx context.Context) (waitingFor string, err error) {
	var states map[string]engine.NodeState
	states, w.apiErr = w.api.Nodes(ctx)
	w.booting = w.booting.Except(func(node spec.Node) bool {
		ready := states[node.Name].Ready && states[node.Name].BootedServer == w.Server(node).ID
		if ready {
			w.SetBoot(w.Server(node).ID, "")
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
	var later model.Nodes
	defer func() { w.booting = append(w.booting, later...) }()
	for !w.noConsole && len(w.booting) > 0 && len(later) < consolesPerRound {
		node, server := w.booting[0], w.Server(w.booting[0])
		w.booting = w.booting[1:]
		console, err := w.Cloud.Console(ctx, server)
		switch report := boot.ReadConsole(console); {
		case report.Done:
			w.SetBoot(server.ID, "")
			continue
		case report.Failed:
			w.FailBoot(node, report)
			return bootError(server, report)
		case err == nil:
			if report.Step != w.steps[node.Name] && len(w.booting) > nodesNamed {
				w.Log(ctx, node.Name+" is at boot step "+report.Step) // describe leaves some out
			}
			w.steps[node.Name] = report.Step
		case cloud.HasStatus(err, http.StatusNotImplemented), cloud.HasStatus(err, http.StatusForbidden):
			w.noConsole = true // as on bare metal; the API is then the only signal
		case cloud.HasStatus(err, http.StatusNotFound):
			// The server is gone, or its hypervisor keeps no console log.
			if now, err := w.Cloud.GetServer(ctx, server.ID); err != nil || now.ID == "" {
				return cmp.Or(err, deletedError(node))
			}
		}
		later = append(later, node)
	}
	return nil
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
	for _, node := range w.booting {
		nodes = append(nodes, node.Name+": "+cmp.Or(w.steps[node.Name], "no report on its console"))
	}
	slices.Sort(nodes)
	text := fmt.Sprintf("%s to be ready (%s)", phrase.Count(len(nodes), "node"), strings.Join(nodes[:min(len(nodes), nodesNamed)], "; "))
	if w.OnOVN() && w.Spec.Settings.LoadBalancer && slices.ContainsFunc(w.booting, func(n spec.Node) bool { return w.steps[n.Name] == "wait-for-api" }) {
		text += "; on a VLAN or flat network, OVN's load balancer may not answer its own subnet, so if this lasts, set the label " + spec.OctaviaProvider + " to another"
	}
	if w.noConsole && w.apiErr != nil {
		text += fmt.Sprintf("; this cloud shows no consoles, so the API at %s must be in reach, directly or through api_proxy_url", w.APIURL())
	}
	return text
}

// CheckReady fails for the first of the nodes that is not.
func CheckReady(ctx context.Context, api engine.API, nodes model.Nodes) error {
	states, err := api.Nodes(ctx)
	if down := nodes.Except(func(n spec.Node) bool { return states[n.Name].Ready }); err == nil && len(down) > 0 {
		return fmt.Errorf("node %s is not Ready", down[0].Name)
	}
	return err
}
