package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/planner"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
)

// Terraform saves nothing of a Create that is killed. So a cluster's name is unique in its project,
// and the ownership tag of its first object, the lock group, says which state holds the cluster,
// whether an apply is at work, and whether a Create has ever succeeded.

// reserveName makes the cluster's lock group, or takes over an abandoned one of its name.
// wrote reports whether the cluster may now have something in the cloud.
func (m Manager) reserveName(ctx context.Context, c *model.Cluster) (wrote bool, err error) {
	owner := c.State.Owner
	named := func(g cloud.SecurityGroup) bool { return g.OwnerTag.Name == owner.Name }
	locks, err := m.lockGroups(ctx, named)
	if err != nil {
		return false, err
	}
	if len(locks) > 0 {
		return m.takeOver(ctx, c, locks)
	}
	if err := m.needQuotas(ctx, planner.Create(c.Spec)); err != nil {
		return false, err
	}
	c.InFlight.QuotasChecked = true
	for try := 1; ; try++ {
		_, failure := m.Cloud.CreateSecurityGroup(ctx, c.LockTag(), c.Name(model.RoleMasters))
		if failure != nil && !cloud.Ambiguous(failure) {
			return ctx.Err() != nil, failure
		}
		if failure != nil {
			if err := m.BackOff(ctx, try, failure); err != nil {
				return true, err
			}
		}
		// Two Creates can both have seen nothing, so look again.
		if locks, err = m.lockGroups(ctx, named); err != nil {
			return true, err
		}
		if slices.ContainsFunc(locks, func(g cloud.SecurityGroup) bool { return g.OwnerTag.Owner != owner }) {
			for _, lock := range locks {
				if lock.OwnerTag.Owner == owner {
					err = errors.Join(err, m.Cloud.Delete(ctx, cloud.SecurityGroups, lock.Object))
				}
			}
			return err != nil, errors.Join(busyError(owner.Name), err)
		}
		if len(locks) > 0 {
			return true, nil
		}
		if failure == nil || try == reconcile.MaxStalls {
			return true, errors.Join(errors.New("the cluster's first security group did not appear; apply again"), failure)
		}
	}
}

// lockGroups returns those of the project's clusters that match.
func (m Manager) lockGroups(ctx context.Context, matches func(cloud.SecurityGroup) bool) ([]cloud.SecurityGroup, error) {
	groups, err := cloud.List[cloud.SecurityGroup](ctx, m.Cloud, cloud.SecurityGroups)
	return slices.DeleteFunc(groups, func(g cloud.SecurityGroup) bool {
		return g.OwnerTag.Kind != model.Kind || g.OwnerTag.Role != model.RoleMasters || !matches(g)
	}), err
}

func busyError(name string) error {
	return fmt.Errorf("another apply is creating a cluster named %q in this project; let it finish, or choose another name", name)
}

func nameTaken(by cloud.Owner) error {
	return fmt.Errorf("this project already has a cluster named %q (ID %s), which was not touched; import it, or choose another name. "+
		"Two clusters cannot share one even for a moment, so create_before_destroy needs a new name too", by.Name, by.ID)
}

// takeOver makes the cluster an abandoned one: one to finish if it is provisioned, and else one that has been cleared.
func (m Manager) takeOver(ctx context.Context, c *model.Cluster, locks []cloud.SecurityGroup) (wrote bool, err error) {
	for _, lock := range locks {
		// Without a holder the tag was edited, and there is no telling.
		if lock.OwnerTag.Created || lock.OwnerTag.Holder == "" {
			return false, nameTaken(lock.OwnerTag.Owner)
		}
	}
	found, holder := locks[0], c.State.Holder
	m.Log(ctx, "Found an unfinished cluster of this name; watching whether an apply is at work on it")
	if err := m.Sleep(ctx, lockLapse); err != nil {
		return false, err
	}
	lock, err := m.Cloud.GetSecurityGroup(ctx, found.ID)
	if err != nil {
		return false, err
	}
	if lock.OwnerTag != found.OwnerTag {
		return false, busyError(found.OwnerTag.Name)
	}
	kept, err := m.worthKeeping(ctx, lock.OwnerTag, c.Spec)
	if err != nil {
		return false, err
	}
	c.State.Owner = lock.OwnerTag.Owner
	if _, err = m.Cloud.ReplaceOwnerTagIfUnchanged(ctx, lock, c.LockTag()); cloud.HasStatus(err, http.StatusPreconditionFailed) {
		// The change that it has met may be its own first try, whose reply was lost.
		if lock, err = m.Cloud.GetSecurityGroup(ctx, found.ID); err == nil && lock.OwnerTag.Holder != holder {
			err = busyError(found.OwnerTag.Name)
		}
	}
	if err != nil {
		return false, err
	}
	if kept != nil {
		*c, kept.State.Holder = *kept, holder
		return true, m.Refresh(ctx, c)
	}
	// It may have been begun in another shape, so it is cleared and not finished.
	return true, m.destroy(ctx, m.owned(c.State.Owner, holder, model.Spec{}), true)
}
