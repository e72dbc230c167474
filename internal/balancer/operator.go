package balancer

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
)

const (
	// conflictTries allows for others who write to the load balancer meanwhile.
	conflictTries = 5
	// The pause grows by shortestPause after each quickLooks, up to longestPause.
	quickLooks, shortestPause, longestPause = 3, time.Second / 2, 5 * time.Second
)

// ErrDefaultIsOVN asks for another pass, with a load balancer that OVN can make.
var ErrDefaultIsOVN = fmt.Errorf("the cloud's default Octavia provider is OVN: %w", reconcile.ErrLookAgain)

// Operator makes the calls that change load balancers, and waits for Octavia.
type Operator struct {
	Cloud *cloud.Client
	reconcile.Pace
}

// Lookup is Find or Observe.
type Lookup func(ctx context.Context, owner cloud.Owner, before ...cloud.LoadBalancer) ([]cloud.LoadBalancer, error)

// Find returns an owner's load balancers without their trees. Those seen before
// are asked for if the list lacks them, as their tags may have been replaced.
func (o Operator) Find(ctx context.Context, owner cloud.Owner, before ...cloud.LoadBalancer) ([]cloud.LoadBalancer, error) {
	all, err := o.Cloud.ListLoadBalancers(ctx, owner)
	if err != nil {
		return nil, err
	}
	for _, old := range before {
		if old.ID != "" && !slices.ContainsFunc(all, func(lb cloud.LoadBalancer) bool { return lb.ID == old.ID }) {
			lb, err := o.Cloud.GetLoadBalancer(ctx, old.ID)
			if err != nil {
				return nil, err
			}
			all = append(all, lb)
		}
	}
	for i, lb := range all {
		all[i] = lb.WithOwnerFromTags()
	}
	return slices.DeleteFunc(all, func(lb cloud.LoadBalancer) bool { return lb.OwnerTag.ID != owner.ID }), nil
}

// Observe is Find with the trees, which cost Octavia many times as much.
func (o Operator) Observe(ctx context.Context, owner cloud.Owner, before ...cloud.LoadBalancer) ([]cloud.LoadBalancer, error) {
	all, err := o.Find(ctx, owner, before...)
	if err != nil {
		return nil, err
	}
	for i, lb := range all {
		if lb.Status == cloud.BalancerDeleting {
			continue
		}
		lb.Tree = lo.FindOrElse(before, lb, func(old cloud.LoadBalancer) bool { return old.ID == lb.ID }).Tree
		if all[i].Tree, err = o.Cloud.ReadTree(ctx, lb); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// Create starts to build a load balancer with all its parts.
func (o Operator) Create(ctx context.Context, want cloud.BalancerSpec) (cloud.LoadBalancer, error) {
	// Taking turns also keeps another create's VIP port from passing for a stray.
	done, err := o.Cloud.BalancerTurn(ctx)
	if err != nil {
		return cloud.LoadBalancer{}, err
	}
	defer done()
	// A flavor brings its provider with it.
	if want.Provider == "" && want.FlavorID == "" {
		if err := o.RuleOutOVN(ctx, want.SubnetID); err != nil {
			return cloud.LoadBalancer{}, err
		}
	}
	before, err := o.Cloud.ListPorts(ctx, want.NetworkID)
	if err != nil {
		return cloud.LoadBalancer{}, err
	}
	lb, err := o.Cloud.CreateLoadBalancer(ctx, want)
	if !cloud.Refused(err) {
		return lb, err
	}
	if want.Provider == "" && cloud.RefusedByOVN(err) {
		err = ErrDefaultIsOVN
	}
	return lb, errors.Join(err, o.releaseVIPsSince(ctx, want.NetworkID, before))
}

// RuleOutOVN returns ErrDefaultIsOVN if it is.
func (o Operator) RuleOutOVN(ctx context.Context, subnetID string) error {
	isOVN, err := o.Cloud.DefaultIsOVN(ctx, subnetID)
	if err == nil && isOVN {
		return ErrDefaultIsOVN
	}
	return err
}

// Await returns once the load balancer can take a write.
func (o Operator) Await(ctx context.Context, lb cloud.LoadBalancer) error {
	return o.await(ctx, lb, nil)
}

// await also waits for the parts with those IDs to go.
func (o Operator) await(ctx context.Context, lb cloud.LoadBalancer, removed []string) error {
	// No change is ever done at once, so the first look would be wasted.
	if err := o.Sleep(ctx, shortestPause); err != nil {
		return fmt.Errorf("waiting for load balancer %s: %w", lb.Name, err)
	}
	return o.poll(ctx, func() (string, error) {
		now, err := o.Cloud.GetLoadBalancer(ctx, lb.ID)
		switch status := now.Status; {
		case err == nil && status == cloud.BalancerActive && now.Provider == cloud.OVN:
			return o.pendingPart(ctx, now.WithOwnerFromTags(), removed)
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

// poll suits both a change, which can take under a second, and an amphora, which takes minutes to boot.
func (o Operator) poll(ctx context.Context, check func() (waitingFor string, err error)) error {
	looks := 0
	return o.PollEvery(ctx, func() time.Duration {
		looks++
		return min(time.Duration(1+looks/quickLooks)*shortestPause, longestPause)
	}, check)
}

// WriteAll makes the writes one at a time, as Octavia locks a load balancer for each.
func (o Operator) WriteAll(ctx context.Context, lb cloud.LoadBalancer, writes ...Write) error {
	for _, write := range writes {
		o.Log(ctx, write.String())
		if err := o.Write(ctx, lb, write); err != nil {
			return err
		}
	}
	return nil
}

// Write returns once the load balancer can take the next.
func (o Operator) Write(ctx context.Context, lb cloud.LoadBalancer, write Write) error {
	if lb.Provider == cloud.OVN && write.deletesListener() {
		if err := o.letReportsPass(ctx, lb.Tree); err != nil {
			return err
		}
	}
	for try := 1; ; try++ {
		err := write.do(ctx, o.Cloud)
		if err == nil {
			return o.settle(ctx, lb, write.removes, write.updatesPool())
		}
		if !cloud.HasStatus(err, http.StatusConflict) || try == conflictTries {
			return err
		}
		if err := o.settle(ctx, lb, nil, true); err != nil {
			return err
		}
	}
}

// settle is await for a load balancer whose pools may have been updated.
func (o Operator) settle(ctx context.Context, lb cloud.LoadBalancer, removed []string, poolsUpdated bool) error {
	if err := o.await(ctx, lb, removed); err != nil || lb.Provider != cloud.OVN || !poolsUpdated {
		return err
	}
	return o.freePools(ctx, lb)
}

const (
	// deleteTries allows for OVN, which now and then fails a delete that follows a change closely.
	deleteTries = 3
	// deleteGrace allows for a late report of health, which makes a load balancer ACTIVE while OVN deletes it.
	// A second delete would then leave it in ERROR.
	deleteGrace = 2 * time.Minute
)

// Delete returns once the load balancer is gone. It first waits out any change
// in progress, which Octavia will not interrupt.
func (o Operator) Delete(ctx context.Context, lb cloud.LoadBalancer) error {
	asked, askedAt := 0, time.Time{}
	return o.poll(ctx, func() (string, error) {
		now, err := o.Cloud.GetLoadBalancer(ctx, lb.ID)
		switch status := now.Status; {
		case err == nil && status == "" && lb.Provider == cloud.OVN:
			return "", o.releaseCheckPort(ctx, lb)
		case err != nil || status == "":
			return "", err
		case status == cloud.BalancerFailed && asked >= deleteTries:
			return "", fmt.Errorf("load balancer %s (%s) went to ERROR while being deleted; try again, then ask the cloud's operator", lb.Name, lb.ID)
		case status == cloud.BalancerFailed || (status == cloud.BalancerActive && time.Since(askedAt) > o.Scale(deleteGrace)):
			lb.Provider, lb.NetworkID, lb.SubnetID = now.Provider, now.NetworkID, now.SubnetID
			if lb.Provider == cloud.OVN && status == cloud.BalancerActive && asked == 0 {
				if err := o.dismantle(ctx, now.WithOwnerFromTags()); err != nil {
					o.Log(ctx, "The remaining parts go with their load balancer", map[string]any{"error": err.Error()})
				}
			}
			if err = o.Cloud.DeleteLoadBalancer(ctx, lb); err == nil {
				asked, askedAt = asked+1, time.Now()
			} else if cloud.HasStatus(err, http.StatusConflict) {
				err = nil
			}
		}
		return "load balancer " + lb.Name + " to be deleted", err
	})
}
