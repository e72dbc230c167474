package cluster

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simnode"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

func TestNameOfAServedClusterIsRefusedWithoutAWrite(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.apply()
	other, from := fixtureIn(t, f.World, f.Env()), len(f.Calls())
	simtest.WantError(t, other.tryApply(), "already has a cluster", f.record.State.Owner.ID)
	f.equal("writes", f.writes(from), nil)
	f.equal("has a record", other.record != nil, false)
}

func TestClustersWithLookAlikeNamesLeaveEachOtherAlone(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.apply()
	before := f.Objects()
	other := fixtureIn(t, f.World, f.Env())
	other.config.Name, other.config.Labels["fixed_subnet_cidr"] = "Prod", "10.1.0.0/24"
	other.apply()
	other.destroy(before...)
}

func TestAbandonedClusterIsTakenOverAndItsOldStateLetsGo(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.SetOutcome(failing("prod-master-0", simnode.Outcome{Step: "install", Cause: "no"}))
	simtest.WantError(t, f.tryApply(), "prod-master-0")
	f.SetOutcome(nil)

	heir := fixtureIn(t, f.World, f.Env())
	heir.config.MasterLBEnabled = new(false)
	heir.apply()
	census := simtest.Census(f.World)
	f.equal("servers, networks, load balancers", []int{census["server"], census["network"], census["loadbalancer"]}, []int{2, 1, 0})

	// As create_before_destroy would now do.
	from := len(f.Calls())
	if err := f.manager.Delete(f.Context(), f.record); !errors.Is(err, ErrTakenOver) {
		t.Errorf("destroying from the old state gave %v, want ErrTakenOver", err)
	}
	f.equal("writes from the old state", f.writes(from), nil)
	heir.destroy()
}

func TestCreateAtWorkIsNotTakenOver(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.SetOutcome(failing("prod-worker-0", simnode.Outcome{Step: "install"}))
	waiting := make(chan struct{})
	signal := sync.OnceFunc(func() { close(waiting) })
	f.manager.Log = func(_ context.Context, message string, _ ...map[string]any) {
		if strings.Contains(message, "to be ready") {
			signal()
		}
	}
	ctx, stop := context.WithCancel(t.Context())
	var first sync.WaitGroup
	want := f.want()
	first.Go(func() { f.record, _ = f.manager.Create(ctx, want) })
	<-waiting

	rival := fixtureIn(t, f.World, f.Env())
	rival.manager.Second *= 5 // room for a beat on a busy machine
	simtest.WantError(t, rival.tryApply(), "another apply is creating")
	stop()
	first.Wait()
	f.destroy()
}

func TestCreateThatLosesTheRaceTakesItsAnchorBack(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	rival := cloud.OwnerTag{Owner: cloud.Owner{Kind: model.Kind, Name: "prod", ID: "rival"}, Role: model.RoleMasters, Holder: "other"}
	// The rival's anchor appears after the first look, while a failed create call waits to be retried.
	f.Inject(simcloud.Fault{Match: on(http.MethodPost, "/security-groups"), Times: 1, LoseReply: true})
	f.manager.Log = func(ctx context.Context, _ string, _ ...map[string]any) {
		simtest.Must(f.manager.Cloud.CreateSecurityGroup(ctx, rival, "prod-masters"))(t)
	}
	simtest.WantError(t, f.tryApply(), "another apply is creating")
	groups := simtest.Must(f.manager.lockGroups(f.Context(), func(cloud.SecurityGroup) bool { return true }))(t)
	if len(groups) != 1 || groups[0].OwnerTag != rival || f.record != nil {
		t.Errorf("left the anchors %v and the record %v, want only the rival's anchor", groups, f.record)
	}
}

func TestBeatThatStallsIsFollowedByAnother(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.apply()
	anchor := f.record.Observed.SecurityGroups.Get(model.RoleMasters)
	ctx, stop := context.WithCancel(t.Context())
	f.check(f.manager.locked(ctx, f.record, anchor.OwnerTag, func(ctx context.Context, _ bool) error {
		f.Inject(simcloud.Fault{Match: on(http.MethodPut, anchor.ID), Times: 1, Stall: true})
		f.Inject(simcloud.Fault{Times: 1, Match: func(c simcloud.Call) bool {
			if on(http.MethodPut, anchor.ID)(c) {
				stop()
			}
			return false
		}})
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Minute):
			return errors.New("no second beat has come")
		}
	}))
}

func TestLockOfAKilledApplyLapses(t *testing.T) {
	f := running(t, 1, 0)
	anchorID := f.record.Observed.SecurityGroups.Get(model.RoleMasters).ID
	simtest.Must(f.manager.acquire(t.Context(), anchorID, f.record.State.Holder, "dead"))(t)
	f.config.NodeCount = new(1)
	f.apply()
	f.equal("the lock", f.record.Observed.SecurityGroups.Get(model.RoleMasters).OwnerTag.Lock, "")
}
