package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/google/uuid"

	"terraform.local/local/terraform-provider-bay/internal/balancer"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
)

// Manager carries out one Terraform operation on a service.
type Manager struct {
	balancer.Operator
	// Warn, if set, tells the user of something once the operation is over.
	Warn func(summary, detail string)
}

func (m Manager) newRecord(owner cloud.Owner, found ...cloud.LoadBalancer) *Record {
	return &Record{State: State{Format: StateFormat, Owner: owner, ProjectID: m.Cloud.ProjectID, Region: m.Cloud.Region}, Observed: Observed{Balancers: found}}
}

// Create builds a service. If that fails and anything may have been made, it
// returns a record even so.
func (m Manager) Create(ctx context.Context, request Request) (*Record, error) {
	record := m.newRecord(cloud.Owner{Kind: Kind, Name: request.Name, ID: uuid.NewString()})
	record.Unfinished = true
	err := m.Apply(ctx, record, request)
	if taken, ok := errors.AsType[nameTaken](err); ok && taken.by.Unfinished() {
		if err = m.clearAbandoned(ctx, taken.by); err == nil {
			err = m.Apply(ctx, record, request)
		}
	}
	if err == nil {
		if record, err = m.yieldToElder(ctx, record); err != nil {
			return record, err
		}
		return record, m.clearForerunners(ctx, record)
	}
	_, unmappable := errors.AsType[mappingError](err)
	if begun := record.Applied.Name != ""; !begun || ((unmappable || cloud.Refused(err)) && !record.VIP.IsValid() && len(record.Observed.Certificates) == 0) {
		return nil, err
	}
	return record, err
}

// mappingError is a problem that shows only once Octavia's provider is known.
type mappingError string

func (e mappingError) Error() string { return string(e) }

// Apply brings a service to what is requested. The record is kept up to date, also when it fails.
func (m Manager) Apply(ctx context.Context, record *Record, request Request) error {
	shown := Compare(record, request.Spec).Changes()
	record.wantsAddress, record.toFollow = record.Unfinished && request.ExternalNetworkID != "", request.ClusterID
	record.wantsCertificates = len(request.ownCertificates()) > 0
	observe := func(ctx context.Context) error { return m.observe(ctx, record, request.FloatingIP, m.Observe) }
	if err := m.Retry(ctx, observe); err != nil {
		return err
	}
	if err := m.preflight(ctx, record, request); err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	created, wasPublic := record.Applied.Name == "", record.Applied.ExternalNetworkID != ""
	err := m.reconcile(ctx, record, observe, func() (Plan, error) {
		if !request.Headless {
			if problems := request.mapFor(record); problems.HasError() {
				return Plan{}, mappingError(problems[0].Detail)
			}
		}
		plan := compare(record, request.Spec, releaseAddress)
		if len(plan.Blocked) > 0 {
			return plan, errors.New(strings.Join(plan.Blocked, " "))
		}
		if err := shown.Approve(plan.Changes()); err != nil && !created && !record.resident() {
			return plan, err
		}
		plan.Attribute(shown)
		record.begin(request)
		return plan, nil
	})
	if err != nil {
		ctx, cancel := reconcile.Afterwards(ctx)
		defer cancel()
		_ = observe(ctx) // the next refresh looks again
		return err
	}
	record.Adopt(request)
	if request.ClusterID != "" && len(record.Endpoints()) == 0 && m.Warn != nil {
		m.Warn("Service "+request.Name+" has no endpoints yet", "Its cluster has no such worker now. If that is not meant, check worker_group.")
	}
	if !wasPublic && request.ExternalNetworkID != "" {
		m.warnIfShutOut(ctx, record)
	}
	return nil
}

func (m Manager) reconcile(ctx context.Context, record *Record, observe func(context.Context) error, plan func() (Plan, error)) error {
	return reconcile.Loop[*env]{Pace: m.Pace, Observe: observe, Plan: func(error) (reconcile.Steps[*env], *env, error) {
		next, err := plan()
		return next.Steps[:cmp.Or(next.firstPass, len(next.Steps))], &env{Operator: m.Operator, record: record, lb: record.Observed.Balancer()}, err
	}}.Run(ctx)
}

// find returns the load balancers of the services with that name or ID, and the one with that ID of its own.
func (m Manager) find(ctx context.Context, reference string) ([]cloud.LoadBalancer, error) {
	all, err := m.all(ctx)
	return slices.DeleteFunc(all, func(lb cloud.LoadBalancer) bool {
		return !slices.Contains([]string{lb.OwnerTag.Name, lb.OwnerTag.ID, lb.ID}, reference)
	}), err
}

// all returns the load balancers of the project's services.
func (m Manager) all(ctx context.Context) (tagged []cloud.LoadBalancer, err error) {
	listed, err := m.Cloud.ListLoadBalancers(ctx, cloud.Owner{})
	for _, lb := range listed {
		if lb = lb.WithOwnerFromTags(); lb.OwnerTag.Kind == Kind {
			tagged = append(tagged, lb)
		}
	}
	return tagged, err
}

// Refresh replaces record.Observed with what the cloud has now.
func (m Manager) Refresh(ctx context.Context, record *Record) error {
	return m.observe(ctx, record, record.Applied.FloatingIP, m.Observe)
}

func (m Manager) observe(ctx context.Context, record *Record, existing netip.Addr, balancers balancer.Lookup) error {
	if err := m.Cloud.CheckScope(record.ProjectID, record.Region); err != nil {
		return err
	}
	if !record.mayHaveObjects() && !existing.IsValid() && !record.wantsAddress && record.toFollow == "" {
		return nil
	}
	var seen Observed
	var err error
	if seen.Fleet, err = m.observeFleet(ctx, cmp.Or(record.toFollow, record.Applied.ClusterID)); err != nil {
		return err
	}
	if record.mayHaveObjects() {
		if seen.Balancers, err = balancers(ctx, record.Owner, record.Observed.Balancers...); err != nil {
			return err
		}
	}
	if seen.Certificates, err = m.observeCertificates(ctx, record, seen); err != nil {
		return err
	}
	ips, err := cloud.Confirmed(ctx, m.Cloud, cloud.FloatingIPs, slices.Concat(record.Observed.IPs, record.Observed.OtherIPs))
	if err != nil {
		return err
	}
	seen.putUsedFirst(ips, record.VIP)
	port := seen.Balancer().VIPPortID
	for _, ip := range ips {
		// A description is there for anyone to edit, and losing the address for that would be costly.
		untagged := ip.OwnerTag.ID == "" && slices.ContainsFunc(record.Observed.IPs, func(old cloud.FloatingIP) bool { return old.ID == ip.ID })
		inherited := record.Unfinished && ip.OwnerTag.Role == roleKept && ip.OwnerTag.Name == record.Owner.Name && ip.OwnerTag.ID != record.Owner.ID && ip.PortID == ""
		if untagged || inherited {
			ip.OwnerTag, seen.Untagged = record.Owner.TagFor(record.Applied.addressRole()), ip.ID
		}
		if ip.OwnerTag.ID == record.Owner.ID {
			seen.IPs = append(seen.IPs, ip)
		} else if ip.Address == existing || (port != "" && ip.PortID == port) {
			seen.OtherIPs = append(seen.OtherIPs, ip)
		}
	}
	record.Observed = seen
	if lb := seen.Balancer(); lb.ID != "" && lb.SubnetID == cmp.Or(record.Applied.Site.SubnetID, lb.SubnetID) {
		record.VIP, record.SecondVIP = lb.VIP, lb.SecondVIP()
	}
	return nil
}

// Delete removes the load balancer and the service's own floating IP.
func (m Manager) Delete(ctx context.Context, record *Record) error {
	return m.deleteIf(ctx, record, "", func() error { return nil })
}

// MakeWay is Delete for a service whose successor, of that name, is to have its floating IP.
func (m Manager) MakeWay(ctx context.Context, record *Record, successor string) error {
	return m.deleteIf(ctx, record, successor, func() error { return nil })
}

// deleteIf stops as soon as allowed objects to an observation. With an heir, it keeps the floating IP for the service of that name.
func (m Manager) deleteIf(ctx context.Context, record *Record, heir string, allowed func() error) error {
	address := releaseAddress
	if heir != "" {
		address = keepAddress
	}
	observe := func(ctx context.Context) error { return m.observe(ctx, record, record.Applied.FloatingIP, m.Find) }
	if err := m.Retry(ctx, observe); err != nil {
		return err
	}
	err := m.reconcile(ctx, record, observe, func() (Plan, error) {
		return compare(record, Spec{Name: cmp.Or(heir, record.Owner.Name), Headless: true}, address), allowed()
	})
	if err != nil || m.Warn == nil {
		return err
	}
	for _, ip := range record.Observed.IPs {
		if address == keepAddress {
			m.Warn("Floating IP "+ip.Address.String()+" is kept", "It goes to the next service named "+heir+". If there is to be none, release it yourself.")
		} else {
			m.Warn("Floating IP "+ip.Address.String()+" is left", "It was the service's, but lacks its ownership tag and was not on its VIP. Release it yourself if it is not wanted.")
		}
	}
	return nil
}
