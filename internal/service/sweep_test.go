package service

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simnode"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

// swept is a fixture beside objects that look like its own.
type swept struct {
	*fixture
	world      *simnode.World
	bystanders []simcloud.Object
	destroying bool
}

func newSwept(t *testing.T) *swept {
	world := simtest.Start(t, simcloud.Config{PageSize: 100, BalancerUpdate: 1})
	f := fixtureIn(t, world.Cloud)
	f.manager.Pace = simtest.Pace
	f.args.ExternalNetwork, f.args.HealthCheck = "public", &ProbeArgument{Type: TCP}
	f.hand.Create(simtest.Octavia+"loadbalancers", fields{"name": "web", "vip_subnet_id": f.subnet["id"]})
	f.hand.FloatingIP()
	return &swept{fixture: f, world: world, bystanders: f.Objects()}
}

// terraform is tryApply, or a destroy, with nothing in it that may not fail.
func (s *swept) terraform(ctx context.Context, client *cloud.Client) error {
	m := s.manager
	m.Cloud = client
	defer func() { s.record = s.saved() }()
	if s.record != nil {
		if err := m.Refresh(ctx, s.record); err != nil {
			return err
		}
	}
	if s.destroying {
		return m.Delete(ctx, s.record)
	}
	request, err := s.resolveWith(ctx, m)
	switch {
	case err != nil:
	case s.record == nil:
		s.record, err = m.Create(ctx, request)
	default:
		err = m.Apply(ctx, s.record, request)
	}
	return err
}

func (s *swept) subject() simtest.Subject {
	before := s.saved()
	return simtest.Subject{
		World: s.world, Run: s.terraform,
		Forget: func() { s.record = before },
		Recover: func(untaint bool) {
			if before == nil && s.record != nil && !untaint {
				s.record.Observed = Observed{}
				s.check(s.manager.Delete(s.Context(), s.record))
				s.record = nil
			}
			// A plan that found Octavia still busy would show only a wait, and its apply ask for another.
			if before != nil && !s.destroying {
				for _, lb := range simtest.Must(s.manager.all(s.Context()))(s.T) {
					_ = s.manager.Await(s.Context(), lb) // one that has failed or gone is not busy
				}
			}
			err := s.terraform(s.Context(), s.manager.Cloud)
			// A Create that was killed after its last write has finished.
			if taken, ok := errors.AsType[nameTaken](err); ok && !taken.by.Unfinished() {
				s.record, _, err = s.manager.Import(s.Context(), "web")
			}
			s.check(err)
		},
		Check: func() {
			if s.destroying {
				return
			}
			plan := s.plan()
			equal(s.T, "the next plan", append(plan.Changes().Lines(), plan.Blocked...), nil)
			if before != nil {
				equal(s.T, "the addresses", []string{s.record.VIP.String(), s.floatingIP()}, []string{before.VIP.String(), before.Observed.FloatingIP().Address.String()})
			}
		},
		Destroy: func() { s.destroy(s.bystanders) },
	}
}

func TestSweepCreate(t *testing.T) {
	simtest.Sweep(t, func(t *testing.T) simtest.Subject { return newSwept(t).subject() })
}

func TestSweepCreateAfterOneThatWasKilled(t *testing.T) {
	simtest.Sweep(t, func(t *testing.T) simtest.Subject {
		s := newSwept(t)
		s.Inject(simcloud.Fault{Match: on(http.MethodPut, "loadbalancers"), Status: http.StatusForbidden, Times: 1})
		simtest.WantError(t, s.tryApply(), "403")
		s.record = nil
		return s.subject()
	})
}

func TestSweepChange(t *testing.T) {
	simtest.Sweep(t, func(t *testing.T) simtest.Subject {
		s := newSwept(t)
		s.check(s.tryApply())
		s.args.Ports[1], s.args.Endpoints[1], s.args.SessionAffinity = port(TCP, 80, 8080), "10.0.0.103", affinityOn
		return s.subject()
	})
}

func TestSweepRepair(t *testing.T) {
	simtest.Sweep(t, func(t *testing.T) simtest.Subject {
		s := newSwept(t)
		s.check(s.tryApply())
		s.BreakBalancer(s.record.Observed.Balancer().ID)
		return s.subject()
	})
}

func TestSweepDestroy(t *testing.T) {
	simtest.Sweep(t, func(t *testing.T) simtest.Subject {
		s := newSwept(t)
		s.check(s.tryApply())
		s.destroying = true
		return s.subject()
	})
}
