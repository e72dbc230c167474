package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/engine/kubernetes"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// idleTimeout replaces Octavia's 50 seconds, which would cut quiet watches, logs
// and shells. It outlasts the four hours after which the kubelet ends a stream.
const idleTimeout = 5 * time.Hour

func (c *comparison) balancers() {
	if c.want.Settings.LoadBalancer {
		c.balancer(roleAPI, c.record.Endpoints.API)
	}
	if c.want.Settings.Labels.Bool(spec.EtcdBalancer) {
		c.balancer(roleEtcd, c.record.Endpoints.Etcd)
	}
}

func (c *comparison) balancer(role string, vip netip.Addr) {
	lb, name, key := c.seen.Balancers.Get(role), "load balancer "+c.name(role), keyBalancer+role
	// Nodes that stay have the old address in their files.
	if c.startOver || c.seen.Servers.Len() == 0 {
		vip = netip.Addr{}
	}
	create := func(ctx context.Context, r *run) error { return r.createBalancer(ctx, role, vip) }
	replace := func(ctx context.Context, r *run) error {
		if err := r.deleteBalancer(ctx, lb); err != nil {
			return err
		}
		return create(ctx, r)
	}
	await := func(ctx context.Context, r *run) error { return r.awaitBalancer(ctx, role) }

	after := []string{keySubnet, keyMasterPorts}
	switch {
	case lb.ID == "":
		c.add("create "+name, key, after, create)
	case lb.Status == cloud.BalancerFailed || lb.Status == cloud.BalancerDeleting:
		c.add("replace "+name+": its status is "+lb.Status, key, after, replace)
	case lb.Status != cloud.BalancerActive:
		c.add("wait for "+name, "", nil, await)
		return
	case lb.Tree.PoolID == "":
		c.add("replace "+name+": its listener or pool is gone", key, after, replace)
	default:
		c.balancerTree(role, lb)
		return
	}
	// Apart from the create call, so that the servers boot while it is provisioned.
	c.add("", "", []string{key}, await)
}

// balancerTree mends a load balancer one write at a time, as Octavia demands.
func (c *comparison) balancerTree(role string, lb cloud.LoadBalancer) {
	want, key := c.balancerSpec(role), "write to "+role
	write := func(words string, call func(*cloud.Client, context.Context, cloud.LoadBalancer, cloud.BalancerSpec) error) {
		c.add(words+" of load balancer "+want.Name, key, []string{key, keyMasterPorts}, func(ctx context.Context, r *run) error {
			if err := call(r.Cloud, ctx, lb, r.balancerSpec(role)); err != nil {
				return err
			}
			return r.awaitBalancer(ctx, role)
		})
	}
	members := slices.SortedFunc(slices.Values(lb.Tree.Members), netip.AddrPort.Compare)
	if c.planned(keyMasterPorts) || !slices.Equal(members, want.Members) {
		write("set the members", (*cloud.Client).SetMembers)
	}
	if lb.Tree.MonitorID == "" {
		write("create the health monitor", (*cloud.Client).CreateMonitor)
	}
	if !slices.Equal(sortedSet(lb.Tree.Sources), want.Sources) {
		write("set the allowed ranges", (*cloud.Client).SetSources)
	}
}

func (v view) balancerSpec(role string) cloud.BalancerSpec {
	labels := v.want.Settings.Labels
	s := cloud.BalancerSpec{
		Mark: v.mark(role), Name: v.name(role), SubnetID: v.subnetID(), Provider: labels[spec.OctaviaProvider],
		Port: v.want.balancerPort(role), IdleTimeout: idleTimeout,
	}
	for _, master := range v.masters() {
		if port := v.seen.Ports.Get(nodeRole(master)); port.ID != "" {
			s.Members = append(s.Members, netip.AddrPortFrom(port.Address(), uint16(s.Port)))
		}
	}
	slices.SortFunc(s.Members, netip.AddrPort.Compare)

	sources := []string{v.want.subnetCIDR().String()}
	if role == roleAPI {
		s.HealthPath = kubernetes.ReadyPath
		sources = append(sources, labels.CIDRs(spec.APISources)...)
	}
	if v.onOVN() {
		// OVN keeps the client's address, so the masters' security group does the admitting.
		s.Provider = cloud.OVN
	} else if !slices.Contains(sources, spec.Anywhere) {
		s.Sources = sortedSet(sources)
	}
	return s
}

func (v view) onOVN() bool {
	return v.record.OnOVN || v.want.Settings.Labels[spec.OctaviaProvider] == cloud.OVN ||
		v.seen.Balancers.Get(roleAPI).Provider == cloud.OVN
}

func (r *run) createBalancer(ctx context.Context, role string, vip netip.Addr) error {
	want := r.balancerSpec(role)
	want.VIP = vip
	before, err := r.Cloud.ListPorts(ctx, r.networkID())
	if err != nil {
		return err
	}
	err = r.seen.Balancers.Keep(r.Cloud.CreateLoadBalancer(ctx, want))
	if err == nil {
		return nil
	}
	if want.Provider == "" && cloud.RefusedByOVN(err) {
		err = errDefaultIsOVN
	}
	return errors.Join(err, r.releaseVIPsSince(ctx, before))
}

func (r *run) awaitBalancer(ctx context.Context, role string) error {
	lb := r.seen.Balancers.Get(role)
	return r.poll(ctx, func() (string, error) {
		switch status, err := r.Cloud.BalancerStatus(ctx, lb); {
		case err != nil || status == cloud.BalancerActive:
			return "", err
		case status == cloud.BalancerFailed:
			return "", fmt.Errorf("load balancer %s (%s) went to ERROR. Octavia tells only the cloud's operator why; give them that ID", lb.Name, lb.ID)
		case status == "":
			return "", fmt.Errorf("load balancer %s (%s) was deleted by someone else; apply again", lb.Name, lb.ID)
		default:
			return "load balancer " + lb.Name + " (" + status + ")", nil
		}
	})
}

// deleteBalancer waits out any change in progress, which Octavia will not interrupt.
func (r *run) deleteBalancer(ctx context.Context, lb cloud.LoadBalancer) error {
	asked := false
	return r.poll(ctx, func() (string, error) {
		status, err := r.Cloud.BalancerStatus(ctx, lb)
		switch {
		case err != nil || status == "":
			return "", err
		case status == cloud.BalancerFailed && asked:
			return "", fmt.Errorf("load balancer %s (%s) went to ERROR while being deleted; try again, then ask the cloud's operator", lb.Name, lb.ID)
		case status == cloud.BalancerFailed || status == cloud.BalancerActive:
			err = r.Cloud.DeleteLoadBalancer(ctx, lb)
			asked = err == nil
			if cloud.HasStatus(err, http.StatusConflict) {
				err = nil
			}
		}
		return "load balancer " + lb.Name + " to be deleted", err
	})
}
