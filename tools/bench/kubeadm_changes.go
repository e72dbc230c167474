package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubectl/pkg/drain"
	"k8s.io/kubectl/pkg/util/podutils"

	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// This file is the bare script's day two. It drains and surges as the provider does, and has SSH for the rest.

// withSurge changes the workers in batches of that many, beside as many temporary ones.
func (c *kubeadmCluster) withSurge(size int, change func(batch []*kubeadmNode)) {
	surge := lo.Times(size, func(i int) *kubeadmNode {
		return &kubeadmNode{name: fmt.Sprint("bare-surge-", i), role: "worker", flavor: c.workers[0].flavor}
	})
	c.makePorts(surge...)
	c.boot(surge...)
	c.awaitReady(surge...)
	for batch := range slices.Chunk(c.workers, size) {
		change(batch)
	}
	c.drain(surge...)
	onEach(surge, func(n *kubeadmNode) { c.discard(n); c.deletePort(n) })
}

func (c *kubeadmCluster) replace(batch []*kubeadmNode) {
	c.drain(batch...)
	onEach(batch, func(n *kubeadmNode) { c.discard(n); c.boot(n) })
	c.awaitReady(batch...)
}

func (c *kubeadmCluster) drainer() *drain.Helper {
	return &drain.Helper{
		Ctx: c.ctx, Client: c.client, Out: io.Discard, ErrOut: io.Discard, EvictErrorRetryDelay: time.Second,
		Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true, GracePeriodSeconds: -1,
	}
}

func (c *kubeadmCluster) cordon(n *kubeadmNode, cordoned bool) {
	c.until(func() error {
		node, err := c.client.CoreV1().Nodes().Get(c.ctx, n.name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return drain.RunCordonOrUncordon(c.drainer(), node, cordoned)
	})
}

func (c *kubeadmCluster) drain(nodes ...*kubeadmNode) {
	onEach(nodes, func(n *kubeadmNode) { c.cordon(n, true) })
	onEach(nodes, func(n *kubeadmNode) { c.until(func() error { return drain.RunNodeDrain(c.drainer(), n.name) }) })
}

func podsOn(n *kubeadmNode) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: "spec.nodeName=" + n.name}
}

// discard also deletes the node's pods, which would pass for those of its successor.
func (c *kubeadmCluster) discard(n *kubeadmNode) {
	c.deleteServer(n)
	c.until(func() error { return c.client.CoreV1().Nodes().Delete(c.ctx, n.name, metav1.DeleteOptions{}) })
	c.until(func() error {
		return c.client.CoreV1().Pods(metav1.NamespaceSystem).DeleteCollection(c.ctx, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}, podsOn(n))
	})
}

func (c *kubeadmCluster) changeFlavor(flavor string, surge int) {
	for _, n := range c.workers {
		n.flavor = flavor
	}
	c.withSurge(surge, c.replace)
}

// reach gives nodes the addresses for SSH.
func (c *kubeadmCluster) reach(nodes ...*kubeadmNode) {
	onEach(nodes, func(n *kubeadmNode) { n.floating = c.float(n.port.text("id")) })
}

func (c *kubeadmCluster) ssh(n *kubeadmNode, script string) {
	if c.err() == nil {
		c.check(c.shell.run(n.floating.text("floating_ip_address"), script))
	}
}

// upgrade needs masters that are in reach.
func (c *kubeadmCluster) upgrade(release string) {
	c.labels[spec.KubeTag] = release
	for i, old := range c.masters {
		n := &kubeadmNode{name: old.name + "-new", role: "master", flavor: old.flavor, publishes: i == 0}
		c.makePorts(n)
		together(func() { c.boot(n) }, func() { c.reach(n) })
		c.awaitReady(n)
		c.awaitPod("kube-apiserver-" + n.name)
		c.masters[i] = n
		c.balance()
		c.drain(old)
		c.ssh(old, "kubeadm reset phase remove-etcd-member && systemctl stop kubelet && pkill -KILL kube-apiserver")
		c.discard(old)
		c.deletePort(old)
	}
	c.ssh(c.masters[0], "kubeadm init phase addon all --config /etc/bare/cluster.yaml")
	c.withSurge(1, c.replace)
	c.awaitDNS()
}

func (c *kubeadmCluster) awaitPod(name string) {
	c.until(func() error {
		pod, err := c.client.CoreV1().Pods(metav1.NamespaceSystem).Get(c.ctx, name, metav1.GetOptions{})
		if err != nil || !podutils.IsPodReady(pod) {
			return errors.Join(err, fmt.Errorf("%s is not Ready", name))
		}
		return nil
	})
}

func (c *kubeadmCluster) balance() {
	members := lo.Map(c.masters, func(n *kubeadmNode, _ int) object { return object{"address": n.address(), "protocol_port": apiPort} })
	c.send(c.octavia, http.MethodPut, "lbaas/pools/"+c.pool+"/members", object{"members": members}, nil)
	c.awaitBalancer(c.balancer, "ACTIVE")
}

// rotate goes through all three stages. It needs one master, and nodes that are in reach.
func (c *kubeadmCluster) rotate() {
	old := c.keys.CAs
	next, err := engine.NewCAs(time.Now())
	c.check(err)
	for _, c.keys = range []engine.Keys{{CAs: old, Also: next}, {CAs: next, Also: old}, {CAs: next}} {
		c.connect()
		c.rotateNodes(c.masters)
		c.withSurge(1, c.rotateNodes)
	}
	c.awaitDNS()
}

func (c *kubeadmCluster) rotateNodes(batch []*kubeadmNode) {
	c.drain(batch...)
	onEach(batch, func(n *kubeadmNode) {
		script, err := c.rotationScript(n)
		c.check(err)
		c.ssh(n, script)
		c.awaitPublished()
		c.cordon(n, false)
		c.restartDaemons(n)
	})
}

func (c *kubeadmCluster) awaitPublished() {
	c.until(func() error {
		published, err := c.client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(c.ctx, "kube-root-ca.crt", metav1.GetOptions{})
		if err != nil || published.Data["ca.crt"] != c.keys.Bundle() {
			return errors.Join(err, errors.New("pods would get the old CAs"))
		}
		return nil
	})
}

func (c *kubeadmCluster) restartDaemons(n *kubeadmNode) {
	pods, daemons := c.client.CoreV1().Pods(metav1.NamespaceSystem), podsOn(n)
	daemons.LabelSelector = "k8s-app in (flannel, kube-proxy)"
	c.until(func() error { return pods.DeleteCollection(c.ctx, metav1.DeleteOptions{}, daemons) })
	c.until(func() error {
		now, err := pods.List(c.ctx, daemons)
		if lo.CountBy(now.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil && podutils.IsPodReady(&pod) }) != 2 {
			return errors.Join(err, fmt.Errorf("the daemons of %s are not Ready", n.name))
		}
		return nil
	})
}
