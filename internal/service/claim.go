package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/balancer"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// Terraform saves nothing of a Create that is killed. So a service's name is unique
// in its project, and its load balancer has a tag until a Create has succeeded.

// lapse is far more than a Create takes to finish once its load balancer is up.
const lapse = 45 * time.Second

// nameTaken has the load balancer of another service with the name.
type nameTaken struct{ by cloud.LoadBalancer }

func (e nameTaken) Error() string {
	return fmt.Sprintf("this project already has a service named %q. Choose another name, also for create_before_destroy, "+
		"or, if no other state holds it, import it by its ID, %s", e.by.OwnerTag.Name, e.by.OwnerTag.ID)
}

func (m Manager) checkName(ctx context.Context, record *Record, request Request) error {
	if record.resident() || (request.Name == record.Applied.Name && !record.Applied.Headless) {
		return nil
	}
	namesakes, err := m.namesakes(ctx, record, request.Name)
	if err != nil || len(namesakes) == 0 {
		return err
	}
	return nameTaken{namesakes[0]}
}

// namesakes returns the load balancers of other services with that name.
func (m Manager) namesakes(ctx context.Context, record *Record, name string) ([]cloud.LoadBalancer, error) {
	named, err := m.find(ctx, name)
	return slices.DeleteFunc(named, func(lb cloud.LoadBalancer) bool { return lb.OwnerTag.ID == record.Owner.ID }), err
}

// clearAbandoned deletes the service of an unfinished load balancer, unless a Create turns out to be
// at work on it. It is not taken over: Octavia has no way for one of two claims to fail.
func (m Manager) clearAbandoned(ctx context.Context, lb cloud.LoadBalancer) error {
	m.Log(ctx, "Found an unfinished service of this name; watching whether an apply is at work on it")
	look := func() (waitingFor string, err error) {
		now, err := m.Cloud.GetLoadBalancer(ctx, lb.ID)
		if slices.Contains([]string{"", cloud.BalancerActive, cloud.BalancerFailed}, now.Status) {
			return "", err
		}
		return "the unfinished load balancer " + lb.ID + " (" + now.Status + ")", err
	}
	if err := m.Poll(ctx, look); err != nil {
		return err
	}
	if err := m.Sleep(ctx, lapse); err != nil {
		return err
	}
	if err := m.Poll(ctx, look); err != nil {
		return err
	}
	remains := m.newRecord(lb.OwnerTag.Owner, lb)
	return m.deleteIf(ctx, remains, "", func() error {
		if slices.ContainsFunc(remains.Observed.Balancers, func(now cloud.LoadBalancer) bool { return !now.Unfinished() }) {
			return nameTaken{lb}
		}
		return nil
	})
}

// finish is the last step of a Create.
func (c *comparison) finish() {
	lb, ownerTag := c.record.Observed.Balancer(), c.owner.TagFor(roleBalancer)
	finish := func(ctx context.Context, r *env) error {
		return r.Write(ctx, r.lb, balancer.Finish(r.lb, ownerTag))
	}
	if c.NewBalancer && c.record.Unfinished {
		c.add(finish, balancer.Finish(lb, ownerTag).Hidden())
	} else if !c.NewBalancer && lb.Unfinished() {
		c.add(finish, balancer.Finish(lb, ownerTag).Change)
	}
}

// yieldToElder settles a race between two creates that both found the name free: the later one is undone.
func (m Manager) yieldToElder(ctx context.Context, record *Record) (*Record, error) {
	if record.Applied.Headless {
		return record, nil
	}
	namesakes, err := m.namesakes(ctx, record, record.Owner.Name)
	own := record.Observed.Balancer()
	i := slices.IndexFunc(namesakes, func(lb cloud.LoadBalancer) bool {
		return cmp.Or(cmp.Compare(lb.Created, own.Created), cmp.Compare(lb.ID, own.ID)) < 0
	})
	if i < 0 {
		return record, err
	}
	if err := m.Delete(ctx, record); err != nil {
		return record, errors.Join(nameTaken{namesakes[i]}, err)
	}
	return nil, nameTaken{namesakes[i]}
}
