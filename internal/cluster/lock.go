package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"sync"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
)

// Terraform's own lock is on a state, of which there can be copies. So an apply also holds
// a lock in the lock group's ownership tag, and renews it to show that it is alive.

const (
	// A renewal that stalls is given up in time for the next to come before the lock lapses.
	renewInterval, renewTimeout, lockLapse = 15 * time.Second, 10 * time.Second, 45 * time.Second
	// editTries allows for the rules and tag that change the group's revision meanwhile.
	editTries  = 10
	lockLength = 8
)

var errBusy = errors.New("another apply is at work on this cluster; let it finish, and plan again")

// locked runs work with the cluster's lock. It tells work whether another apply has had that since it was as in before.
func (m Manager) locked(ctx context.Context, c *model.Cluster, before cloud.OwnerTag, work func(ctx context.Context, disturbed bool) error) error {
	groupID, holder, lock := c.LockGroup().ID, c.State.Holder, rand.Text()[:lockLength]
	switch {
	case groupID == "" && !c.State.Provisioned:
		return errors.New("the masters' security group, which reserves the cluster's name, is gone; destroy the unfinished cluster and apply again")
	case groupID == "" || c.Observed.Disowned(groupID):
		return work(ctx, false) // there is nowhere to put a lock until work has repaired that
	}
	found, err := m.acquire(ctx, groupID, holder, lock)
	if errors.Is(err, errBusy) || errors.Is(err, ErrTakenOver) {
		return err
	}
	renew := func(ctx context.Context, next string) error {
		return m.editLock(ctx, groupID, holder, func(ownerTag *cloud.OwnerTag) error {
			if ownerTag.Lock != lock {
				return errBusy
			}
			ownerTag.Lock, ownerTag.Renewals = next, ownerTag.Renewals+1
			return nil
		})
	}
	// Also if acquire has failed, as its write may have taken effect.
	defer func() {
		ctx, cancel := reconcile.Afterwards(ctx)
		defer cancel()
		_ = renew(ctx, "") // or else it lapses
	}()
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	defer renewing.Wait()
	defer stop(nil)
	renewing.Go(func() {
		for m.Sleep(ctx, renewInterval) == nil {
			ctx, cancel := context.WithTimeout(ctx, m.Scale(renewTimeout))
			// Any other failure is made good by the next renewal.
			if err := renew(ctx, lock); errors.Is(err, errBusy) || errors.Is(err, ErrTakenOver) {
				stop(err)
			}
			cancel()
		}
	})
	if c.HasController() {
		m.Log(ctx, "Waiting for the node controller to stand back")
		if err := m.Sleep(ctx, standBack); err != nil {
			return err
		}
	}
	return work(ctx, found.Renewals != before.Renewals)
}

// acquire returns the ownership tag as it was. A lock that is held is watched until it is renewed, is released, or lapses.
func (m Manager) acquire(ctx context.Context, groupID, holder, lock string) (found cloud.OwnerTag, err error) {
	var watched cloud.OwnerTag
	for waited := time.Duration(0); ; waited += renewInterval {
		err := m.editLock(ctx, groupID, holder, func(ownerTag *cloud.OwnerTag) error {
			if ownerTag.Lock == lock {
				return nil // the reply to the first try was lost
			}
			if found = *ownerTag; ownerTag.Lock != "" && (found != watched || waited < lockLapse) {
				return errBusy
			}
			ownerTag.Lock, ownerTag.Renewals = lock, ownerTag.Renewals+1
			return nil
		})
		if !errors.Is(err, errBusy) || (waited > 0 && found != watched) {
			return found, err
		}
		watched = found
		m.Log(ctx, "The cluster is locked; watching whether an apply is at work on it")
		if err := m.Sleep(ctx, renewInterval); err != nil {
			return found, err
		}
	}
}

// editLock edits the lock group's ownership tag, as long as the group is still the holder's.
func (m Manager) editLock(ctx context.Context, groupID, holder string, edit func(*cloud.OwnerTag) error) error {
	for try := 1; ; try++ {
		group, err := m.Cloud.GetSecurityGroup(ctx, groupID)
		if err != nil {
			return err
		}
		if group.OwnerTag.Holder != holder {
			return ErrTakenOver
		}
		ownerTag := group.OwnerTag
		if err := edit(&ownerTag); err != nil {
			return err
		}
		if _, err = m.Cloud.ReplaceOwnerTagIfUnchanged(ctx, group, ownerTag); !cloud.HasStatus(err, http.StatusPreconditionFailed) || try == editTries {
			return err
		}
	}
}
