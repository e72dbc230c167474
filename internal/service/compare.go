package service

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/balancer"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
)

// Plan is the difference between a service and what is wanted of it. Its steps
// run in order, as a load balancer takes one write at a time.
type Plan struct {
	reconcile.Steps[*env]
	// Blocked is what stands in the way. They stop an apply, and no plan, as a destroy begins with one.
	Blocked []string
	// NewBalancer, NewVIP and NewFloatingIP say which outputs will change.
	NewBalancer, NewVIP, NewFloatingIP bool
	// Outage says why a working load balancer is to be rebuilt, if it is.
	Outage string
	// Need is how much more the service has in the end, of each quota that it takes anything of.
	Need cloud.Amounts

	// firstPass, if set, is how many steps can be made before the next observation.
	firstPass int
}

// env is what the steps work in. lb is the load balancer as of the last one.
type env struct {
	balancer.Operator
	record *Record
	lb     cloud.LoadBalancer
}

type comparison struct {
	Plan
	record         *Record
	owner          cloud.Owner
	want           Spec
	address        addressFate
	freedAddresses int
}

// addressFate is what becomes of the floating IP of a service that goes.
type addressFate bool

const (
	keepAddress    addressFate = true
	releaseAddress addressFate = false
)

// Compare says what would turn the service, as last seen, into the one wanted.
// It asks neither the cloud nor the clock. The record of a new service is nil.
func Compare(record *Record, want Spec) Plan {
	plan := compare(record, want, releaseAddress)
	if record != nil && record.Applied.Name != "" {
		plan.Attribute(compare(record, record.Applied, releaseAddress).Changes().For(lo.Ternary(record.Midway, reconcile.Resume, reconcile.Drift)))
	}
	return plan
}

func compare(record *Record, want Spec, address addressFate) Plan {
	record = cmp.Or(record, &Record{})
	c := &comparison{Plan: Plan{Need: cloud.Amounts{}}, record: record, want: want, address: address, owner: cloud.Owner{Kind: cmp.Or(record.Owner.Kind, Kind), Name: want.Name, ID: record.Owner.ID}}
	if want.Headless {
		// The load balancer goes last, as it is what a later Create finds a service by.
		c.NewBalancer, c.NewVIP = true, true
		c.floatingIP()
		c.deleteAll(record.Observed.Balancers)
		c.dropCertificates()
		return c.Plan
	}
	c.storeCertificates()
	c.deleteAll(record.Observed.Balancers[min(1, len(record.Observed.Balancers)):])
	c.balancer()
	c.floatingIP()
	c.finish()
	// After a wait, the listeners are yet to be compared.
	if c.NewBalancer || record.Observed.Balancer().Status == cloud.BalancerActive {
		c.dropCertificates()
	}
	return c.Plan
}

func (c *comparison) deleteAll(balancers []cloud.LoadBalancer) {
	for _, lb := range balancers {
		c.add(func(ctx context.Context, r *env) error { return r.Delete(ctx, lb) }, balancer.LoadBalancer.Delete(lb.ID))
	}
}

func (c *comparison) add(run func(context.Context, *env) error, changes ...reconcile.Change) {
	c.Steps = append(c.Steps, reconcile.Step[*env]{Changes: changes, Alone: true, Run: run})
}

func (c *comparison) balancer() {
	lb, want := c.record.Observed.Balancer(), c.record.Observed.withCertificates(c.record.withMembers(c.want))
	want.OwnerTag, want.Unfinished = c.owner.TagFor(roleBalancer), c.record.Unfinished
	c.Need.Add(want.Amounts(), 1)
	c.Need.Add(lb.Amounts(), -1)
	reason := balancer.RebuildReason(lb, want)
	if reason == "" && lb.ID != "" {
		c.Need = c.Need.Growth()
	}
	switch {
	case lb.ID == "" && c.record.VIP.IsValid():
		c.create(want, balancer.LoadBalancer.Create(want.Name).Because("it is gone"))
	case lb.ID == "":
		c.create(want, balancer.LoadBalancer.Create(want.Name))
	case reason != "":
		if lb.MayServe() {
			c.Outage = reason
		}
		c.add(func(ctx context.Context, r *env) error { return r.ClearFor(ctx, lb, want) }, balancer.LoadBalancer.Delete(lb.ID).Hidden())
		c.create(want, balancer.LoadBalancer.Replace(want.Name).Because(reason))
	case lb.Status != cloud.BalancerActive:
		c.add(func(ctx context.Context, r *env) error { return r.Await(ctx, lb) }, balancer.LoadBalancer.Wait(want.Name))
	default:
		for _, write := range balancer.Diff(lb, want) {
			c.add(func(ctx context.Context, r *env) error { return r.Write(ctx, lb, write) }, write.Change)
		}
	}
}

func (c *comparison) create(want cloud.BalancerSpec, change reconcile.Change) {
	want.VIP = c.record.vipFor(c.want)
	if was := c.record.SecondVIP; was.SubnetID == want.SecondVIP.SubnetID && !c.want.Site.IPv6.Derived {
		want.SecondVIP.Address = cmp.Or(want.SecondVIP.Address, was.Address)
	}
	c.NewBalancer, c.NewVIP = true, !want.VIP.IsValid() || want.VIP != c.record.VIP
	if want.VIP.IsValid() {
		change.Detail = strings.TrimPrefix(change.Detail+", at "+want.VIP.String(), ", ")
	}
	lines := reconcile.Changes{change}
	for _, route := range want.Routes {
		lines = append(lines, balancer.Creation(route), balancer.Admission(route.Listener, c.record.Applied.Balancer.Routes))
	}
	c.add(func(ctx context.Context, r *env) (err error) {
		if r.lb, err = r.Create(ctx, want); err != nil {
			r.record.OnOVN = r.record.OnOVN || errors.Is(err, balancer.ErrDefaultIsOVN)
			return err
		}
		r.record.VIP, r.record.SecondVIP = r.lb.VIP, r.lb.SecondVIP()
		return r.Await(ctx, r.lb)
	}, lines...)
}
