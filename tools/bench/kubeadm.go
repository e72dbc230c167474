package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"terraform.local/local/terraform-provider-bay/internal/engine"
)

// This file is the bare script for a working cluster: the same servers, load balancer and flannel, with plain
// kubeadm. Like the limit, it checks nothing and keeps all in memory. It is for the lab's images alone.

const (
	bareRange = "10.0.0.0/22"
	apiPort   = 6443
)

type kubeadmCluster struct {
	*api
	// labels have the version, the registry and flannel's tags, as the provider is given them.
	labels    map[string]string
	imageName string
	keys      engine.Keys
	shell     shell

	public, network, subnet, router, group, balancer, pool, image string
	flavors                                                       map[string]string
	endpoint                                                      netip.AddrPort
	address                                                       reply
	client                                                        *kubernetes.Clientset
	masters, workers                                              []*kubeadmNode
}

type kubeadmNode struct {
	name, role, flavor string
	// publishes means that it writes the cluster's configuration before it joins.
	publishes bool
	// floating is only there once the script has needed a shell on it.
	port, floating reply
	server         string
}

func (n *kubeadmNode) address() string { return n.port.first("fixed_ips").text("ip_address") }

func (b bench) newKubeadmCluster(ctx context.Context, labels map[string]string, image string, masters, workers int) (*kubeadmCluster, error) {
	a, err := b.signIn(ctx)
	if err != nil {
		return nil, err
	}
	c := &kubeadmCluster{api: a, labels: lo.Assign(labels), imageName: image}
	for i := range masters {
		c.masters = append(c.masters, &kubeadmNode{name: fmt.Sprint("bare-master-", i), role: lo.Ternary(i == 0, "init", "master"), flavor: nodeFlavor})
	}
	for i := range workers {
		c.workers = append(c.workers, &kubeadmNode{name: fmt.Sprint("bare-worker-", i), role: "worker", flavor: nodeFlavor})
	}
	c.shell, err = newShell()
	return c, err
}

func (c *kubeadmCluster) nodes() []*kubeadmNode { return slices.Concat(c.masters, c.workers) }

func (c *kubeadmCluster) check(err error) {
	if err != nil {
		c.fail(err)
	}
}

func (c *kubeadmCluster) create() {
	together(func() {
		c.public = c.get(c.neutron, "networks?name=public").first("networks").text("id")
		c.router = c.api.create(c.neutron, "routers", object{"external_gateway_info": object{"network_id": c.public}}).text("id")
	}, func() {
		c.network, c.subnet = c.makeSubnet(bareRange)
	}, c.makeGroup, func() {
		c.image = c.get(c.glance, "images?name="+c.imageName).first("images").text("id")
		c.flavors = lo.SliceToMap(c.get(c.nova, "flavors").list("flavors"), func(f reply) (string, string) { return f.text("name"), f.text("id") })
	}, func() {
		var err error
		c.keys.CAs, err = engine.NewCAs(time.Now())
		c.check(err)
	})
	var lb reply
	together(func() {
		c.call(c.neutron, http.MethodPut, "routers/"+c.router+"/add_router_interface", object{"subnet_id": c.subnet})
	}, func() {
		c.makePorts(c.nodes()...)
		api := listener(apiPort, apiPort, lo.Map(c.masters, func(n *kubeadmNode, _ int) string { return n.address() }))
		api["default_pool"].(object)["healthmonitor"] = object{"type": "TCP", "delay": 3, "timeout": 3, "max_retries": 1}
		lb = c.api.create(c.octavia, "lbaas/loadbalancers", object{"vip_subnet_id": c.subnet, "listeners": []object{api}})
	})
	vip, _ := netip.ParseAddr(lb.text("vip_address")) // api has the error
	c.balancer, c.pool, c.endpoint = lb.text("id"), lb.first("pools").text("id"), netip.AddrPortFrom(vip, apiPort)
	together(func() { c.boot(c.nodes()...) }, func() { c.address = c.float(lb.text("vip_port_id")) })
	c.connect()
	c.awaitReady(c.nodes()...)
	c.awaitDNS()
}

func (c *kubeadmCluster) makeGroup() {
	c.group = c.api.create(c.neutron, "security-groups", object{"name": "bare"}).text("id")
	c.call(c.neutron, http.MethodPost, "security-group-rules", object{"security_group_rules": []object{
		{"security_group_id": c.group, "direction": "ingress", "remote_ip_prefix": bareRange},
		{"security_group_id": c.group, "direction": "ingress", "protocol": "tcp", "port_range_min": 22, "port_range_max": 22},
	}})
}

func (c *kubeadmCluster) makePorts(nodes ...*kubeadmNode) {
	ports := slices.Repeat([]object{{"network_id": c.network, "security_groups": []string{c.group}}}, len(nodes))
	for i, port := range c.call(c.neutron, http.MethodPost, "ports", object{"ports": ports}).list("ports") {
		nodes[i].port = port
	}
}

func (c *kubeadmCluster) float(port string) reply {
	return c.api.create(c.neutron, "floatingips", object{"floating_network_id": c.public, "port_id": port})
}

func onEach(nodes []*kubeadmNode, do func(*kubeadmNode)) {
	together(lo.Map(nodes, func(n *kubeadmNode, _ int) func() { return func() { do(n) } })...)
}

func (c *kubeadmCluster) boot(nodes ...*kubeadmNode) {
	onEach(nodes, func(n *kubeadmNode) {
		script, err := c.bootScript(n)
		c.check(err)
		n.server = c.api.create(c.nova, "servers", object{
			"name": n.name, "imageRef": c.image, "flavorRef": c.flavors[n.flavor], "config_drive": true,
			"networks": []object{{"port": n.port.text("id")}}, "user_data": base64.StdEncoding.EncodeToString([]byte(script)),
		}).text("id")
	})
}

func (c *kubeadmCluster) connect() {
	admin, err := c.keys.NewAdmin("bare", "system:masters", time.Hour, time.Now())
	c.check(err)
	c.client, err = kubernetes.NewForConfig(&rest.Config{
		Host: fmt.Sprint("https://", c.address.text("floating_ip_address"), ":", apiPort), QPS: -1, Timeout: 5 * time.Second,
		TLSClientConfig: rest.TLSClientConfig{ServerName: "kubernetes", CAData: []byte(c.keys.Bundle()), CertData: []byte(admin.Public), KeyData: []byte(admin.Private)},
	})
	c.check(err)
}

// until asks twice a second, for as long as the answer is an error.
func (c *kubeadmCluster) until(ask func() error) {
	if c.err() != nil {
		return
	}
	var last error
	err := wait.PollUntilContextTimeout(c.ctx, time.Second/2, 10*time.Minute, true, func(context.Context) (bool, error) {
		last = ask()
		return last == nil, nil
	})
	if err != nil {
		c.fail(errors.Join(err, last))
	}
}

func isReady(node corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// awaitReady also waits for the nodes' daemons, as a node has its CNI configuration before flannel runs.
func (c *kubeadmCluster) awaitReady(nodes ...*kubeadmNode) {
	c.until(func() error {
		all, err := c.client.CoreV1().Nodes().List(c.ctx, metav1.ListOptions{})
		for _, n := range nodes {
			if !slices.ContainsFunc(all.Items, func(node corev1.Node) bool { return node.Name == n.name && isReady(node) }) {
				return errors.Join(err, fmt.Errorf("%s is not Ready", n.name))
			}
		}
		sets, err := c.client.AppsV1().DaemonSets(metav1.NamespaceSystem).List(c.ctx, metav1.ListOptions{})
		if lo.CountBy(sets.Items, func(set appsv1.DaemonSet) bool { return int(set.Status.NumberReady) == len(all.Items) }) != 2 {
			return errors.Join(err, errors.New("flannel or kube-proxy is not Ready on every node"))
		}
		return nil
	})
}

func (c *kubeadmCluster) awaitDNS() {
	c.until(func() error {
		dns, err := c.client.AppsV1().Deployments(metav1.NamespaceSystem).Get(c.ctx, "coredns", metav1.GetOptions{})
		if err != nil || dns.Status.ReadyReplicas == 0 {
			return errors.Join(err, errors.New("CoreDNS is not Ready"))
		}
		return nil
	})
}

func (c *kubeadmCluster) deleteServer(n *kubeadmNode) {
	c.delete(c.nova, "servers/"+n.server)
	c.awaitStatus("", func() string { return c.get(c.nova, "servers/"+n.server).get("server").text("status") })
}

func (c *kubeadmCluster) deletePort(n *kubeadmNode) {
	if id := n.floating.text("id"); id != "" {
		c.delete(c.neutron, "floatingips/"+id)
	}
	c.delete(c.neutron, "ports/"+n.port.text("id"))
}

func (c *kubeadmCluster) destroy() {
	onEach(c.nodes(), func(n *kubeadmNode) { c.deleteServer(n); c.deletePort(n) })
	c.delete(c.neutron, "floatingips/"+c.address.text("id"))
	c.deleteBalancer(c.balancer)
	c.call(c.neutron, http.MethodPut, "routers/"+c.router+"/remove_router_interface", object{"subnet_id": c.subnet})
	for _, path := range []string{"routers/" + c.router, "networks/" + c.network, "security-groups/" + c.group} {
		c.delete(c.neutron, path)
	}
}
