package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
)

// The node controller never takes the cluster's lock, so it cannot keep an apply out. It writes only while
// it has just seen that no apply has begun, and an apply waits until every such look is out of date.

const (
	lookLasts = 5 * time.Second
	// standBack leaves as long again for the controller's last calls to end.
	standBack = 2 * lookLasts
)

// ErrApplied means that an apply has begun since a Fence was made, so all that is known of the cluster may be wrong.
var ErrApplied = errors.New("an apply has begun on the cluster")

// Fence keeps the node controller from acting beside an apply.
type Fence struct {
	manager  Manager
	groupID  string
	renewals int

	mu     sync.Mutex
	looked time.Time
}

// AwaitFence returns one as soon as the cluster is created and no apply is at work on it.
func (m Manager) AwaitFence(ctx context.Context, owner cloud.Owner) (*Fence, error) {
	locks, err := m.lockGroups(ctx, func(g cloud.SecurityGroup) bool { return g.OwnerTag.Owner == owner })
	if err != nil {
		return nil, err
	}
	if len(locks) != 1 {
		return nil, fmt.Errorf("%d security groups have the ownership tag %q, which holds the cluster's lock; apply to repair that", len(locks), owner.TagFor(model.RoleMasters))
	}
	seen := locks[0].OwnerTag
	for unchanged := time.Duration(0); !seen.Created || (seen.Lock != "" && unchanged <= lockLapse); unchanged += lookLasts {
		if err := m.Sleep(ctx, lookLasts); err != nil {
			return nil, err
		}
		group, err := m.Cloud.GetSecurityGroup(ctx, locks[0].ID)
		if err != nil {
			return nil, err
		}
		if group.OwnerTag != seen {
			seen, unchanged = group.OwnerTag, 0
		}
	}
	return &Fence{manager: m, groupID: locks[0].ID, renewals: seen.Renewals}, nil
}

// Check must succeed before each write.
func (f *Fence) Check(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for time.Since(f.looked) > f.manager.Scale(lookLasts) {
		// From before the call, as a slow answer is old when it comes.
		asked := time.Now()
		group, err := f.manager.Cloud.GetSecurityGroup(ctx, f.groupID)
		if err != nil {
			return err
		}
		if group.OwnerTag.Renewals != f.renewals || !group.OwnerTag.Created {
			return ErrApplied
		}
		f.looked = asked
	}
	return nil
}
