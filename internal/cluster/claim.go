package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/converge"
)

// Terraform saves nothing of a Create that is killed. So a cluster's name is
// unique in its project, and its first object, the masters' security group, is
// an anchor: its mark says which state holds the cluster, whether an apply is
// at work, and whether a Create has ever succeeded.

// claim makes the cluster's anchor, or takes over an abandoned one of its name.
// wrote reports whether the record may now have something in the cloud.
func (m Manager) claim(ctx context.Context, record *Record) (wrote bool, err error) {
	anchors, err := m.anchorsNamed(ctx, record.Owner.Name)
	if err != nil {
		return false, err
	}
	if len(anchors) > 0 {
		return m.takeOver(ctx, record, anchors)
	}
	if err := m.needQuotas(ctx, Compare(nil, record.Applied)); err != nil {
		return false, err
	}
	record.promised.quotasChecked = true
	for try := 1; ; try++ {
		_, failure := m.Cloud.CreateSecurityGroup(ctx, record.anchorMark(), record.Owner.Name+"-"+roleMasters)
		if failure != nil && !cloud.Unclear(failure) {
			return ctx.Err() != nil, failure
		}
		if failure != nil {
			if err := m.Settle(ctx, try, failure); err != nil {
				return true, err
			}
		}
		// Two Creates can both have seen nothing, so look again.
		if anchors, err = m.anchorsNamed(ctx, record.Owner.Name); err != nil {
			return true, err
		}
		if slices.ContainsFunc(anchors, func(g cloud.SecurityGroup) bool { return g.Mark.Owner != record.Owner }) {
			return m.yield(ctx, record, anchors)
		}
		if len(anchors) > 0 {
			return true, nil
		}
		if failure == nil || try == converge.MaxStalls {
			return true, errors.Join(errors.New("the cluster's first security group did not appear; apply again"), failure)
		}
	}
}

func (r *Record) anchorMark() cloud.Mark {
	return cloud.Mark{Owner: r.Owner, Role: roleMasters, Holder: r.Holder, Served: r.Created()}
}

func (m Manager) anchorsNamed(ctx context.Context, name string) ([]cloud.SecurityGroup, error) {
	anchors, err := m.anchors(ctx)
	return slices.DeleteFunc(anchors, func(g cloud.SecurityGroup) bool { return g.Mark.Name != name }), err
}

func (m Manager) anchors(ctx context.Context) ([]cloud.SecurityGroup, error) {
	groups, err := m.Cloud.ListSecurityGroups(ctx)
	return slices.DeleteFunc(groups, func(g cloud.SecurityGroup) bool { return g.Mark.Kind != Kind || g.Mark.Role != roleMasters }), err
}

func (m Manager) yield(ctx context.Context, record *Record, anchors []cloud.SecurityGroup) (wrote bool, err error) {
	for _, anchor := range anchors {
		if anchor.Mark.Owner == record.Owner {
			err = errors.Join(err, m.Cloud.Delete(ctx, cloud.SecurityGroups, anchor.Object))
		}
	}
	return err != nil, errors.Join(busyError(record.Owner.Name), err)
}

func busyError(name string) error {
	return fmt.Errorf("another apply is creating a cluster named %q in this project; let it finish, or choose another name", name)
}

func nameTaken(by cloud.Owner) error {
	return fmt.Errorf("this project already has a cluster named %q (ID %s), which was not touched; import it, or choose another name. "+
		"Two clusters cannot share one even for a moment, so create_before_destroy needs a new name too", by.Name, by.ID)
}

// takeOver makes the record that of an abandoned cluster: one to finish if it has served, and else one that has been cleared.
func (m Manager) takeOver(ctx context.Context, record *Record, anchors []cloud.SecurityGroup) (wrote bool, err error) {
	for _, anchor := range anchors {
		// Without a holder the mark was edited, and there is no telling.
		if anchor.Mark.Served || anchor.Mark.Holder == "" {
			return false, nameTaken(anchor.Mark.Owner)
		}
	}
	found := anchors[0]
	m.Log(ctx, "Found an unfinished cluster of this name; watching whether an apply is at work on it")
	if err := m.Sleep(ctx, lapseTicks); err != nil {
		return false, err
	}
	anchor, err := m.Cloud.GetSecurityGroup(ctx, found.ID)
	if err != nil {
		return false, err
	}
	if anchor.Mark != found.Mark {
		return false, busyError(record.Owner.Name)
	}
	kept, err := m.worthKeeping(ctx, anchor.Mark, record.Applied)
	if err != nil {
		return false, err
	}
	record.Owner = anchor.Mark.Owner
	if _, err = m.Cloud.ReplaceMarkIfUnchanged(ctx, anchor, record.anchorMark()); cloud.HasStatus(err, http.StatusPreconditionFailed) {
		// The change that it has met may be its own first try, whose reply was lost.
		if anchor, err = m.Cloud.GetSecurityGroup(ctx, found.ID); err == nil && anchor.Mark.Holder != record.Holder {
			err = busyError(record.Owner.Name)
		}
	}
	if err != nil {
		return false, err
	}
	if kept != nil {
		kept.Holder = record.Holder
		*record = *kept
		return true, m.Refresh(ctx, record)
	}
	// It may have been begun in another shape, so it is cleared and not finished.
	remains := *record
	remains.Applied = Desired{}
	return true, m.clear(ctx, &remains, keepAnchor)
}
