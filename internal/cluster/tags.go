package cluster

import (
	"context"

	"golang.org/x/sync/errgroup"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// neutronObject is one of the cluster's objects in Neutron.
type neutronObject struct {
	in cloud.Collection
	cloud.Object
}

func (c *comparison) tags() {
	if c.record.NoTags {
		return
	}
	after := []string{keyNetwork, keySubnet, keyRouter, keyServiceSubnet, keySubnetPool, keyGroups, keyAPIAddress}
	words := ""
	if !c.planned(after...) {
		untagged := c.seen.untagged()
		if len(untagged) == 0 {
			return
		}
		words = "tag " + count(len(untagged), "Neutron object")
	}
	c.add(words, "", after, func(ctx context.Context, r *run) error { return r.tagAll(ctx) })
}

// tagAll does without tags where Neutron refuses them, as they are only for people.
func (r *run) tagAll(ctx context.Context) error {
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(2) // nothing waits for tags, so they leave Neutron to what does
	for _, o := range r.seen.untagged() {
		calls.Go(func() error { return r.Cloud.Tag(ctx, o.in, o.Object) })
	}
	err := calls.Wait()
	if !cloud.Refused(err) {
		return err
	}
	r.mu.Lock()
	r.record.NoTags = true
	r.mu.Unlock()
	r.Warn("The cluster's Neutron objects get no tags", "Nothing depends on them, so the provider will not try again after "+err.Error())
	return nil
}

// untagged leaves out the ports and floating IPs of nodes, where a tag would be a call for each.
func (i *Inventory) untagged() []neutronObject {
	var objects []neutronObject
	check := func(in cloud.Collection, o cloud.Object) {
		if !o.Tagged() {
			objects = append(objects, neutronObject{in, o})
		}
	}
	for _, o := range i.Networks.All() {
		check(cloud.Networks, o.Object)
	}
	for _, o := range i.Subnets.All() {
		check(cloud.Subnets, o.Object)
	}
	for _, o := range i.SubnetPools.All() {
		check(cloud.SubnetPools, o.Object)
	}
	for _, o := range i.Routers.All() {
		check(cloud.Routers, o.Object)
	}
	for _, o := range i.SecurityGroups.All() {
		check(cloud.SecurityGroups, o.Object)
	}
	if ip := i.FloatingIPs.Get(roleAPI); ip.ID != "" {
		check(cloud.FloatingIPs, ip.Object)
	}
	return objects
}
