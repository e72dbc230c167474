//go:build unix

package acceptance

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (l *life) scaling() {
	zones, volumeType := strings.Split(need(l.t, "BAY_TEST_ZONES"), ","), need(l.t, "BAY_TEST_VOLUME_TYPE")
	group := vars{
		"node_count": 1, "flavor": l.variables["master_flavor"], "availability_zones": zones[len(zones)-1:],
		"labels":      vars{"boot_volume_size": 20, "boot_volume_type": volumeType},
		"node_labels": vars{"tier": "a"}, "node_taints": []string{"spare=a:NoSchedule"},
	}
	l.apply("scale out, with a group", vars{"node_count": 5, "node_groups": vars{"spare": group}}, l.name+"-worker-4", l.name+"-spare-0")
	spare := l.now.workers[5]
	l.checkFlavorIsMasters(spare)
	server := l.cloud.server(l.t, spare.serverID)
	equal(l.t, "the group's zone and volumes", []any{server.AvailabilityZone, len(server.AttachedVolumes)}, []any{zones[len(zones)-1], 1})
	l.now.checkBootVolumes(l.t, volumeType, 1)
	l.checkLabelsAndTaints(spare, "a", false)

	group["node_labels"], group["node_taints"] = vars{"tier": "b", "node-role.kubernetes.io/spare": ""}, []string{"spare=b:NoSchedule"}
	l.apply("labels and taints", nil, "update node "+spare.name)
	l.checkReplaced()
	l.checkLabelsAndTaints(spare, "b", true)

	l.scaleIn()

	group["node_count"], group["node_taints"] = 2, []string{}
	l.apply("a group that takes the workload", nil)
	l.apply("no workers but the group's", vars{"node_count": 0})
	l.apply("workers again", vars{"node_count": 2, "nodes_to_remove": nil})
	l.apply("a group removed", vars{"node_groups": vars{}})
}

// scaleIn goes from five workers to two, each time with another that would go but for the rule under test.
func (l *life) scaleIn() {
	t, w := l.t, l.now.workers
	named, broken, empty := w[0], w[2], w[3]
	for _, n := range []node{w[0], w[1], w[2], w[4]} {
		ballast := l.now.pod(n, "sleep", "1000000")
		ballast.Namespace, ballast.Spec.TerminationGracePeriodSeconds = metav1.NamespacePublic, new(int64(1))
		must(l.now.api.Pods(ballast.Namespace).Create(t.Context(), ballast, metav1.CreateOptions{}))(t)
	}
	l.cloud.stopServer(t, broken.serverID)
	l.now.awaitNotReady(t, broken)
	l.apply("scale in by a broken node", vars{"node_count": 4}, "remove worker "+broken.name+": it is not Ready")
	l.checkReplaced(broken)
	l.apply("scale in by the emptiest", vars{"node_count": 3}, "remove worker "+empty.name+": it is among the emptiest")
	l.checkReplaced(empty)

	l.now.setBudget(t, 2)
	l.set(vars{"node_count": 0, "rollout": vars{"drain_timeout": "20s"}})
	contains(t, "the blocked drain", l.fail("apply", "-auto-approve"), "disruption budget default/web")
	cordoned := must(l.now.api.Nodes().List(t.Context(), metav1.ListOptions{FieldSelector: "spec.unschedulable=true"}))(t)
	equal(t, "cordoned nodes after the failed drain", len(cordoned.Items), 0)
	l.now.setBudget(t, 1)

	l.apply("scale in by name", vars{"node_count": 2, "nodes_to_remove": []string{named.name}, "rollout": nil},
		"remove worker "+named.name+": it is in nodes_to_remove")
	l.checkReplaced(named)
}

func (l *life) masters() {
	l.startFrom(nil)
	l.apply("three masters", vars{"master_count": 3})
	l.apply("five masters", vars{"master_count": 5})
	first := l.now.masters[0]
	l.apply("three masters again, without the first", vars{"master_count": 3, "nodes_to_remove": []string{first.name}}, "remove master "+first.name)

	lost := l.now.masters[0]
	l.cloud.deleteServer(l.t, lost.serverID)
	l.now.awaitNotReady(l.t, lost)
	l.apply("a deleted master", vars{"nodes_to_remove": nil}, lost.name)
	l.checkReplaced(lost)
	l.restartMaster(l.now.masters[0])
}

// restartMaster has the API asked meanwhile, each time on a new connection.
func (l *life) restartMaster(master node) {
	t, c := l.t, l.now
	noError(t, l.Write("actions.tf", []byte(testdata(t, "actions.tf"))))
	l.set(vars{"node": master.name})
	defer keepAsking(t, retryOnce(func(ctx context.Context) (string, error) {
		c.connections.CloseIdleConnections()
		answer, err := c.api.RESTClient().Get().AbsPath("/version").MaxRetries(0).Timeout(5 * time.Second).DoRaw(ctx)
		return string(answer), err
	}, &l.retried))()
	contains(t, "the restart", l.succeed("apply", "-auto-approve", "-invoke=action.bay_node_restart.test"), "to be Ready again")
	l.planNothing()
}

func (l *life) checkLabelsAndTaints(n node, tier string, wantRole bool) {
	l.t.Helper()
	object := l.now.nodeObject(l.t, n)
	_, hasRole := object.Labels["node-role.kubernetes.io/spare"]
	equal(l.t, "the labels and taints of "+n.name, []any{object.Labels["tier"], hasRole, object.Spec.Taints},
		[]any{tier, wantRole, []corev1.Taint{{Key: "spare", Value: tier, Effect: corev1.TaintEffectNoSchedule}}})
}

func (l *life) checkFlavorIsMasters(nodes ...node) {
	l.t.Helper()
	for _, n := range nodes {
		equal(l.t, "the flavor of "+n.name, l.cloud.server(l.t, n.serverID).Flavor["id"], l.cloud.server(l.t, l.now.masters[0].serverID).Flavor["id"])
	}
}

// spares is a group that the replicas keep away from: nothing can save the requests to a pod whose machine dies.
func spares(count int) vars {
	return vars{"node_count": count, "node_taints": []string{"spare=a:NoSchedule"}}
}
