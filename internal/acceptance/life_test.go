//go:build unix

package acceptance

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	tfjson "github.com/hashicorp/terraform-json"

	"terraform.local/local/terraform-provider-bay/internal/versions"
)

// life is one cluster of testdata/day_two.tf, with a workload behind a service.
type life struct {
	desk
	// now is the cluster after the last apply, and was after the one before.
	now, was *cluster
	// certificate is the one that the cluster has signed for key.
	certificate, key string
	// workload tells the first Deployment from one that was made again.
	workload string
	// newImage and newVersion are the cloud's usual ones.
	newImage, newVersion string

	web        asker
	retried    atomic.Int32
	stopAsking func()
}

// newLife prepares a cluster of that image and version, which may be empty for the default.
func newLife(t *testing.T, image, version string) *life {
	s := newScenario(t, "day_two.tf")
	l := &life{newImage: need(t, "BAY_TEST_IMAGE"), newVersion: cmp.Or(s.labels["kube_tag"], versions.Default.Release)}
	s.set(usualShape())
	s.set(vars{"image": image, "downstream": true})
	s.label(map[string]string{"kube_tag": version, "auto_healing_enabled": "true", "auto_healing_delay": "10s"})
	if version != "" { // the last release has no such label
		s.label(map[string]string{"auto_healing_controller": "none"})
	}
	s.variables["request"], l.key = newRequest(t, "alice", "kubeadm:cluster-admins")
	l.desk = newDesk(s)
	noError(t, l.NeedInit(os.Getenv("BAY_TEST_PROVIDER_MIRROR")))
	l.succeed("init")
	return l
}

func usualShape() vars {
	return vars{"master_count": 1, "node_count": 2, "node_groups": vars{}, "nodes_to_remove": nil, "rollout": nil, "floating_ip_enabled": false}
}

// live creates the cluster, and destroys it after its chapters.
func (l *life) live(chapters func()) {
	l.footprint.begin(l.t)
	defer l.footprint.checkGone(l.t)
	defer l.succeed("destroy", "-auto-approve")
	l.create()
	chapters()
}

func (l *life) create() {
	t, began := l.t, time.Now()
	l.succeed("apply", "-auto-approve")
	t.Logf("create: %.0f s", time.Since(began).Seconds())
	l.readState()
	l.now.deployWeb(t)
	l.now.keepSecret(t)
	l.workload = l.now.workloadID(t)
	l.web = l.state()[serviceAddress].http(80, "/name")
	l.awaitService()
}

func (l *life) awaitService() {
	eventually(l.t, "the service", func() error { _, err := tally(l.t, l.web); return err })
}

func (l *life) chapter(name string, run func()) {
	whole := l.t
	defer func() { l.t = whole }()
	whole.Run(name, func(t *testing.T) {
		l.t = t
		run()
	})
}

// serving is a chapter in which no request may fail twice.
func (l *life) serving(name string, run func()) {
	l.chapter(name, func() {
		l.stopAsking = keepAsking(l.t, retryOnce(l.web, &l.retried))
		defer func() { l.stopAsking(); l.stopAsking = nil }()
		run()
	})
}

// countRequests reports on those since it was last called. The next client starts first, so that there is no gap.
func (l *life) countRequests() {
	if stop := l.stopAsking; stop != nil {
		l.stopAsking = keepAsking(l.t, retryOnce(l.web, &l.retried))
		stop()
		l.t.Logf("requests that took a second try: %d", l.retried.Swap(0))
	}
}

// startFrom gives the cluster the usual shape but for these variables, whichever chapters have run.
func (l *life) startFrom(shape vars) {
	before := maps.Clone(l.variables)
	l.set(usualShape())
	l.set(shape)
	if fmt.Sprint(before) != fmt.Sprint(l.variables) {
		l.apply("preparation", nil)
	}
}

// apply expects the words in the plan, and afterwards an empty plan and a whole cluster with its data.
func (l *life) apply(what string, variables vars, words ...string) {
	t, began := l.t, time.Now()
	t.Helper()
	l.set(variables)
	contains(t, "the plan of "+what, l.succeed("plan", "-out=saved"), words...)
	change := l.plannedChange()
	if !change.Actions.Update() && !change.Actions.NoOp() {
		t.Fatalf("%s would %v the cluster", what, change.Actions)
	}
	if l.variables["downstream"] == true {
		kubeconfig, _ := change.After.(vars)["kubeconfig"].(vars)
		for _, field := range []string{"host", "cluster_ca_certificate", "client_certificate", "client_key"} {
			equal(t, "whether the plan knows kubeconfig."+field, kubeconfig[field] == any(l.now.attributes["kubeconfig."+field]), true)
		}
	}
	l.succeed("apply", "saved")
	t.Logf("%s: plan and apply took %.0f s", what, time.Since(began).Seconds())
	l.planNothing()
	l.readState()
	l.checkWhole()
	l.countRequests()
}

// planNothing expects an empty plan, with the words in its warnings.
func (l *life) planNothing(words ...string) {
	l.t.Helper()
	contains(l.t, "the plan", l.succeed("plan"), append(words, "No changes.")...)
}

func (l *life) checkWhole() {
	t, workers := l.t, l.variables["node_count"].(int)
	for _, group := range l.variables["node_groups"].(vars) {
		workers += group.(vars)["node_count"].(int)
	}
	l.now.checkReady(t, l.variables["master_count"].(int), workers)
	equal(t, "the workload in etcd", l.now.workloadID(t), l.workload)
	l.now.checkMembers(t)
	l.now.checkSecretKept(t)
}

// checkReplaced expects the last apply to have taken the servers of exactly those nodes, and no worker's address.
func (l *life) checkReplaced(want ...node) {
	l.t.Helper()
	var got []node
	for _, old := range l.was.nodes() {
		if !slices.ContainsFunc(l.now.nodes(), func(n node) bool { return n.serverID == old.serverID }) {
			got = append(got, old)
		}
		if i := slices.IndexFunc(l.now.workers, func(n node) bool { return n.name == old.name }); i >= 0 {
			equal(l.t, "the address of "+old.name, l.now.workers[i].address, old.address)
		}
	}
	equal(l.t, "the nodes whose servers went", fmt.Sprint(got), fmt.Sprint(want))
}

func (l *life) readState() {
	state := l.state()
	l.footprint.trace(l.t)
	l.was, l.now, l.certificate = l.now, newCluster(l.scenario, state[clusterAddress]), state[certificateAddress]["certificate"]
	if l.now.client == nil {
		l.now = l.now.as(l.certificate, l.key)
	}
}

func (l *life) plannedChange() *tfjson.Change {
	var plan tfjson.Plan
	l.show(&plan, "saved")
	return plan.ResourceChanges[slices.IndexFunc(plan.ResourceChanges, func(r *tfjson.ResourceChange) bool { return r.Address == clusterAddress })].Change
}
