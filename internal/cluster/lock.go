package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"sync"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/converge"
)

// Terraform's own lock is on a state, of which there can be copies. So an apply also holds
// a lock in the anchor's mark, and shows by a beat that it is alive.

const (
	// A beat that stalls is given up in time for the next to come before the lock lapses.
	heartbeatTicks, beatTimeoutTicks, lapseTicks = 15, 10, 45
	// remarkTries allows for the rules and tag that change the anchor's revision meanwhile.
	remarkTries = 10
	lockLength  = 8
)

var errBusy = errors.New("another apply is at work on this cluster; let it finish, and plan again")

// locked runs work with the cluster's lock. It tells work whether another apply has had that since the anchor was as in before.
func (m Manager) locked(ctx context.Context, record *Record, before cloud.Mark, work func(ctx context.Context, disturbed bool) error) error {
	anchor, holder, lock := record.Seen.SecurityGroups.Get(roleMasters), record.Holder, rand.Text()[:lockLength]
	switch {
	case anchor.ID == "" && !record.Served:
		return errors.New("the masters' security group, which holds the cluster's claim to its name, is gone; destroy the unfinished cluster and apply again")
	case anchor.ID == "" || record.Seen.unmarked(anchor.ID):
		return work(ctx, false) // there is nowhere to put a lock until work has mended that
	}
	found, err := m.acquire(ctx, anchor.ID, holder, lock)
	if errors.Is(err, errBusy) || errors.Is(err, ErrTakenOver) {
		return err
	}
	held := func(ctx context.Context, edit func(*cloud.Mark)) error {
		return m.remark(ctx, anchor.ID, holder, func(mark *cloud.Mark) error {
			if mark.Lock != lock {
				return errBusy
			}
			edit(mark)
			return nil
		})
	}
	// Also if acquire has failed, as its write may have taken effect.
	defer func() {
		ctx, cancel := converge.Afterwards(ctx)
		defer cancel()
		_ = held(ctx, func(mark *cloud.Mark) { mark.Lock, mark.Beat = "", mark.Beat+1 }) // or else it lapses
	}()
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancelCause(ctx)
	var heart sync.WaitGroup
	defer heart.Wait()
	defer stop(nil)
	heart.Go(func() {
		for m.Sleep(ctx, heartbeatTicks) == nil {
			ctx, cancel := context.WithTimeout(ctx, beatTimeoutTicks*m.Tick)
			// Any other failure is made good by the next beat.
			if err := held(ctx, func(mark *cloud.Mark) { mark.Beat++ }); errors.Is(err, errBusy) || errors.Is(err, ErrTakenOver) {
				stop(err)
			}
			cancel()
		}
	})
	return work(ctx, found.Beat != before.Beat)
}

// acquire returns the mark as it was. A lock that is held is watched until it beats, is released, or lapses.
func (m Manager) acquire(ctx context.Context, anchorID, holder, lock string) (found cloud.Mark, err error) {
	var watched cloud.Mark
	for waited := 0; ; waited += heartbeatTicks {
		err := m.remark(ctx, anchorID, holder, func(mark *cloud.Mark) error {
			if mark.Lock == lock {
				return nil // the reply to the first try was lost
			}
			if found = *mark; mark.Lock != "" && (found != watched || waited < lapseTicks) {
				return errBusy
			}
			mark.Lock, mark.Beat = lock, mark.Beat+1
			return nil
		})
		if !errors.Is(err, errBusy) || (waited > 0 && found != watched) {
			return found, err
		}
		watched = found
		m.Log(ctx, "The cluster is locked; watching whether an apply is at work on it")
		if err := m.Sleep(ctx, heartbeatTicks); err != nil {
			return found, err
		}
	}
}

// remark edits the anchor's mark, as long as the anchor is still the holder's.
func (m Manager) remark(ctx context.Context, anchorID, holder string, edit func(*cloud.Mark) error) error {
	for try := 1; ; try++ {
		anchor, err := m.Cloud.GetSecurityGroup(ctx, anchorID)
		if err != nil {
			return err
		}
		if anchor.Mark.Holder != holder {
			return ErrTakenOver
		}
		mark := anchor.Mark
		if err := edit(&mark); err != nil {
			return err
		}
		if _, err = m.Cloud.ReplaceMarkIfUnchanged(ctx, anchor, mark); !cloud.HasStatus(err, http.StatusPreconditionFailed) || try == remarkTries {
			return err
		}
	}
}
