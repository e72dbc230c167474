package acceptance

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servergroups"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/tags"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/mtu"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
	"github.com/samber/lo"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// TestAccNodeGroups has a group with all that can be its own, and then acts on that cluster.
func TestAccNodeGroups(t *testing.T) {
	s := newScenario(t, "groups.tf")
	mine := createExisting(t, s.cloud, need(t, "BAY_TEST_EXTERNAL_NETWORK"))
	s.set(vars{"subnet": mine.subnetID, "other_subnet": mine.addNetwork(t, s.cloud), "security_groups": []string{mine.name}, "volume_type": need(t, "BAY_TEST_VOLUME_TYPE")})
	s.label(map[string]string{
		"addon_workloads":         "bay-metrics-server: {replicas: 2, tolerations: [{key: infra}], resources: {metrics-server: {requests: {cpu: 11m}}}}",
		"master_lb_allowed_cidrs": need(t, "BAY_TEST_OWN_ADDRESS") + "/32",
	})
	d := newDesk(s)
	d.live(func() {
		c := d.cluster()
		c.checkReady(t, 1, 3)
		plain, data := c.workers[0], c.workers[1]
		t.Run("subnet", func(t *testing.T) {
			equal(t, "whether "+data.address+" is on the group's subnet", strings.HasPrefix(data.address, "10.78."), true)
			c.checkPodToPod(t, plain, data)
			c.checkTop(t)
		})
		t.Run("files, commands and volumes", func(t *testing.T) {
			const script = "cat /etc/role; echo; cat /etc/order"
			equal(t, "the group's", c.onNode(t, data, script), "it's $HOME\nfirst\nsecond\next4\nactive\n")
			equal(t, "the others'", c.onNode(t, plain, script), "any\nfirst\n")
		})
		t.Run("kubelet", func(t *testing.T) {
			pods := func(n node) int64 { return c.nodeObject(t, n).Status.Capacity.Pods().Value() }
			equal(t, "the pods that fit on the group's nodes, and on the others", []int64{pods(data), pods(plain)}, []int64{33, 110})
		})
		t.Run("hosts", func(t *testing.T) {
			groups := must(servergroups.ExtractServerGroups(must(servergroups.List(s.cloud.nova, nil).AllPages(t.Context()))(t)))(t)
			i := slices.IndexFunc(groups, func(g servergroups.ServerGroup) bool { return slices.Contains(g.Members, data.serverID) })
			equal(t, "the group's servers", slices.Sorted(slices.Values(groups[i].Members)), slices.Sorted(slices.Values([]string{data.serverID, c.workers[2].serverID})))
			contains(t, "its name", groups[i].Name, "soft-anti-affinity/data")
		})
		t.Run("add-on", func(t *testing.T) {
			deployment := must(c.client.AppsV1().Deployments(metav1.NamespaceSystem).Get(t.Context(), "bay-metrics-server", metav1.GetOptions{}))(t)
			equal(t, "replicas and request", fmt.Sprint(deployment.Status.ReadyReplicas, deployment.Spec.Template.Spec.Containers[0].Resources.Requests.Cpu()), "2 11m")
			contains(t, "its tolerations", fmt.Sprint(deployment.Spec.Template.Spec.Tolerations), "infra")
		})
		contains(t, "the group's server", s.cloud.notes(t, data), "cost centre:42", "storage:yes", "team storage", mine.name)
		lacks(t, "another server", s.cloud.notes(t, plain), "storage", mine.name)

		d.set(vars{"team": "db", "security_groups": []string{}})
		d.succeed("apply", "-auto-approve")
		equal(t, "the nodes after an edit in place", fmt.Sprint(d.cluster().nodes()), fmt.Sprint(c.nodes()))
		contains(t, "the group's server", s.cloud.notes(t, data), "db:yes", "team db")
		lacks(t, "the group's server", s.cloud.notes(t, data), "storage", mine.name)

		progress := string(must(os.ReadFile(filepath.Join(must(os.UserCacheDir())(t), "terraform-provider-bay", "progress.log")))(t))
		contains(t, "the progress", progress, "cluster "+s.name+": The create begins", "create worker "+data.name, data.name+": ", "cluster "+s.name+": The update is done")
		d.checkActions(c, data)
		c = d.checkOwnRollout()

		// The drain ends only if the kubelet still reaches the API.
		c.serve(t, c.workers[2])
		d.set(vars{"groups": []string{}})
		contains(t, "the group's removal", d.succeed("apply", "-auto-approve"), "close tcp 6443 on the masters to 10.78.0.0/24")
		d.cluster().checkReady(t, 1, 1)
	})
}

// checkOwnRollout replaces a worker of each group, and returns the cluster after that.
func (d desk) checkOwnRollout() *cluster {
	t, c := d.t, d.cluster()
	plain, data := c.workers[0], c.workers[1]
	held := c.serve(t, data)
	must(c.client.PolicyV1().PodDisruptionBudgets(namespace).Create(t.Context(), &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "held"},
		Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: held.Labels}},
	}, metav1.CreateOptions{}))(t)

	d.set(vars{"rebuild": vars{plain.name: "once", data.name: "once"}})
	said := d.fail("apply", "-auto-approve")
	contains(t, "the rolling update", said, "add surge worker "+d.name+"-worker-t0", data.name+" was not drained in 45s", "default/held")
	lacks(t, "the rolling update", said, d.name+"-data-t0")

	d.set(vars{"skip_drain": true})
	d.succeed("apply", "-auto-approve")
	d.set(vars{"skip_drain": nil})
	d.succeed("apply", "-auto-approve")
	now := d.cluster()
	now.checkReady(t, 1, 3)
	kept := lo.Map(now.workers, func(n node, i int) bool { return n.serverID == c.workers[i].serverID })
	equal(t, "whether each worker has kept its server", kept, []bool{false, false, true})
	return now
}

func (d desk) checkActions(c *cluster, worker node) {
	t := d.t
	noError(t, d.Write("actions.tf", []byte(testdata(t, "actions.tf"))))
	d.set(vars{"node": worker.name})
	invoke := func(action string) []string {
		return []string{"apply", "-auto-approve", "-invoke=action.bay_" + action + ".test"}
	}

	said := d.succeed(invoke("cluster_snapshot")...)
	contains(t, "the snapshot", said, "Saved snapshots/"+d.name)
	lacks(t, "the snapshot", said, "PRIVATE KEY")
	equal(t, "its files", len(must(os.ReadDir(filepath.Join(d.Dir, "snapshots")))(t)), 1)

	const mark = "mkdir /run/mark /srv/data/mark"
	c.onNode(t, worker, mark)
	contains(t, "the restart", d.succeed(invoke("node_restart")...), "Draining "+worker.name, "to be Ready again")
	equal(t, "what has outlasted it", c.onNode(t, worker, "ls -d /run/mark /srv/data/mark 2>/dev/null || true"), "/srv/data/mark\n")
	equal(t, "whether the node is cordoned", c.nodeObject(t, worker).Spec.Unschedulable, false)

	d.cloud.deleteServer(t, worker.serverID)
	contains(t, "a plan with repair = false", d.succeed("plan", "-detailed-exitcode"), "With repair = true")
	contains(t, "the repair", d.succeed(invoke("cluster_repair")...), "create worker "+worker.name)
	lacks(t, "the next apply", d.succeed("apply", "-auto-approve"), "With repair = true")
	d.cluster().checkReady(t, 1, 3)
}

// notes returns a server's metadata, tags and security groups.
func (p *project) notes(t *testing.T, n node) string {
	nova := *p.nova
	nova.Microversion = "2.26"
	server := p.server(t, n.serverID)
	return fmt.Sprint(server.Metadata, must(tags.List(t.Context(), &nova, n.serverID).Extract())(t), server.SecurityGroups)
}

// addNetwork returns a subnet on another network of the same router.
func (e existing) addNetwork(t *testing.T, p *project) (subnetID string) {
	ctx := context.WithoutCancel(t.Context())
	network := must(networks.Create(ctx, p.neutron, mtu.CreateOptsExt{CreateOptsBuilder: networks.CreateOpts{Name: uniqueName()}, MTU: existingMTU}).Extract())(t)
	t.Cleanup(func() { noError(t, networks.Delete(ctx, p.neutron, network.ID).Err) })
	subnet := must(subnets.Create(ctx, p.neutron, subnets.CreateOpts{NetworkID: network.ID, CIDR: "10.78.0.0/24", IPVersion: gophercloud.IPv4}).Extract())(t)
	must(routers.AddInterface(ctx, p.neutron, e.routerID, routers.AddInterfaceOpts{SubnetID: subnet.ID}).Extract())(t)
	t.Cleanup(func() {
		noError(t, routers.RemoveInterface(ctx, p.neutron, e.routerID, routers.RemoveInterfaceOpts{SubnetID: subnet.ID}).Err)
	})
	return subnet.ID
}
