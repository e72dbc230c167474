package cluster

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/resolve"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func newCAs() (engine.CAs, error) { return engine.NewCAs(time.Now()) }

var standInKeys, nextStandInKeys = sync.OnceValues(newCAs), sync.OnceValues(newCAs)

// swept is a fixture beside objects that look like its own.
type swept struct {
	*fixture
	bystanders []simcloud.Object
	destroying bool
}

func newSwept(t *testing.T, masters, workers int) *swept {
	world := simtest.Start(t, simcloud.Config{PageSize: 100})
	f := fixtureIn(t, world, world.Env())
	f.config.MasterCount, f.config.NodeCount = &masters, &workers
	// Making keys is slow.
	f.config.KeyStorage, f.supplied.Keys = spec.KeysInState, simtest.Must(standInKeys())(t)

	hand := simtest.ByHand(t, world.Cloud)
	subnet := hand.Subnet("prod", "10.0.0.0/24", true)
	hand.FloatingIP()
	hand.Create(simtest.Neutron+"security-groups", simtest.Fields{"name": "prod-masters"})
	hand.Create(simtest.Octavia+"loadbalancers", simtest.Fields{"name": "prod-api", "vip_subnet_id": subnet["id"]})
	port := hand.Create(simtest.Neutron+"ports", simtest.Fields{"name": "prod-worker-0", "network_id": subnet["network_id"]})
	want := f.want()
	simtest.Must(f.manager.Cloud.CreateServer(t.Context(), cloud.NewServer{
		Name: "prod-worker-0", OwnerTag: cloud.Owner{Kind: model.Kind, Name: "prod", ID: "another"}.TagFor("node/prod-worker-0"),
		PortID: port["id"].(string), ImageID: want.Images["node"], FlavorID: want.Flavors["m1.medium"], UserData: []byte("#"),
	}))(t)
	return &swept{fixture: f, bystanders: f.Objects()}
}

// terraform is tryApply, or a destroy, with nothing in it that may not fail.
func (s *swept) terraform(ctx context.Context, client *cloud.Client) (err error) {
	m := s.manager
	m.Cloud, s.warnings = client, nil
	defer func() {
		if s.record != nil {
			s.record = s.saved()
		}
		if err == nil && len(s.warnings) > 0 {
			err = errors.New("it has warned: " + strings.Join(s.warnings, "; "))
		}
	}()
	if s.record != nil {
		if err := m.Refresh(ctx, s.record); err != nil {
			return err
		}
	}
	if s.destroying {
		return m.Delete(ctx, s.record)
	}
	if s.record != nil && Gone(s.record) {
		s.record = nil // as Read does
	}
	want, _, err := resolve.Spec(ctx, m.Options, s.config, nil, s.state())
	if want.WriteOnly = s.supplied; err != nil {
		return err
	}
	if s.record == nil {
		s.record, err = m.Create(ctx, want)
		return err
	}
	return m.Apply(ctx, s.record, want)
}

func (s *swept) subject() simtest.Subject {
	var before *model.Cluster
	var data string
	if s.record != nil {
		before = s.saved()
		_, data = s.Etcd("prod-master-0")
	}
	return simtest.Subject{
		World: s.World, Run: s.terraform, Recover: s.recover,
		Forget: func() { s.record = before },
		Check: func() {
			if s.destroying {
				return
			}
			plan := s.plan()
			s.equal("the next plan", append(append(plan.Changes().Lines(), plan.Errors...), plan.Warnings...), nil)
			masters := s.record.Present().Masters().Names()
			members, now := s.Etcd(masters[0])
			s.equal("etcd's members", model.SortedSet(members), model.SortedSet(masters))
			s.equal("whether etcd has its data", before == nil || now == data, true)
			s.equal("pods that went with their nodes", s.events("lose"), nil)
			for name, node := range s.record.Observed.API.Nodes {
				s.equal("whether "+name+" takes pods", node.Ready && !s.Node(name).Spec.Unschedulable, true)
			}
		},
		Destroy: func() { s.destroy(s.bystanders...) },
	}
}

func (s *swept) recover(untaint bool) {
	if s.record != nil && !s.record.State.Provisioned && !untaint {
		s.record.Observed = &model.Observed{}
		s.check(s.manager.Delete(s.Context(), s.record))
		s.record = nil
	}
	err := s.terraform(s.Context(), s.manager.Cloud)
	// A Create that was killed with its last call has served.
	if s.record == nil && err != nil && strings.Contains(err.Error(), "import it") {
		s.record, _, err = s.manager.Import(s.Context(), "prod")
		s.check(err)
		// The first apply brings the keys, and so the API, in reach.
		err = errors.Join(s.terraform(s.Context(), s.manager.Cloud), s.terraform(s.Context(), s.manager.Cloud))
	}
	s.check(err)
}

func TestSweepCreate(t *testing.T) {
	simtest.Sweep(t, func(t *testing.T) simtest.Subject {
		s := newSwept(t, 1, 1)
		s.config.KeyStorage, s.config.Labels[spec.BootVolumeSize] = spec.KeysInBarbican, "10"
		return s.subject()
	})
}

func TestSweepCreateAfterOneThatWasKilled(t *testing.T) {
	simtest.Sweep(t, func(t *testing.T) simtest.Subject {
		s := newSwept(t, 1, 0)
		s.config.MasterLBEnabled = new(false)
		remove := s.Inject(simcloud.Fault{Match: on(http.MethodDelete, "key"), Status: http.StatusForbidden})
		simtest.WantError(t, s.tryApply(), "403")
		remove()
		s.record = nil
		return s.subject()
	})
}

func TestSweepScaleOut(t *testing.T) {
	simtest.Sweep(t, func(t *testing.T) simtest.Subject {
		s := newSwept(t, 1, 0)
		s.check(s.tryApply())
		s.config.MasterCount, s.config.NodeCount = new(3), new(1)
		return s.subject()
	})
}

func TestSweepScaleIn(t *testing.T) {
	simtest.Sweep(t, func(t *testing.T) simtest.Subject {
		s := newSwept(t, 3, 2)
		s.check(s.tryApply())
		s.AddPod("prod-worker-0", "web")
		s.AddPod("prod-worker-1", "db")
		s.config.MasterCount, s.config.NodeCount = new(1), new(1)
		return s.subject()
	})
}

func TestSweepRoll(t *testing.T) {
	simtest.Sweep(t, func(t *testing.T) simtest.Subject {
		s := newSwept(t, 1, 1)
		s.check(s.tryApply())
		s.AddPod("prod-worker-0", "web")
		s.AddImage("newer")
		s.config.Template.Image = "newer"
		return s.subject()
	})
}

func TestSweepRotation(t *testing.T) {
	simtest.Sweep(t, func(t *testing.T) simtest.Subject {
		s := newSwept(t, 1, 0)
		s.config.KeyStorage = spec.KeysInBarbican
		s.check(s.tryApply())
		s.supplied.Keys, s.config.Rotation = engine.CAs{}, spec.Rotation{Name: "1", Stage: spec.StageTrust}
		subject := s.subject()
		subject.Only = "key-manager"
		return subject
	})
}

func TestSweepRotationOfNodes(t *testing.T) {
	simtest.Sweep(t, func(t *testing.T) simtest.Subject {
		s := newSwept(t, 1, 1)
		s.check(s.tryApply())
		s.AddPod("prod-worker-0", "web")
		s.supplied.NextKeys, s.config.Rotation = simtest.Must(nextStandInKeys())(t), spec.Rotation{Name: "1", Stage: spec.StageTrust}
		servers, subject := s.record.Observed.Servers.All(), s.subject()
		check := subject.Check
		subject.Check = func() {
			check()
			for _, server := range servers {
				s.equal(server.Name+"'s life and CAs", []any{s.Active(server.ID), s.Payload(server.ID).Files["ca.crt"]}, []any{true, s.record.State.Keys.Bundle()})
			}
		}
		return subject
	})
}

func TestSweepAddons(t *testing.T) {
	simtest.Sweep(t, func(t *testing.T) simtest.Subject {
		s := newSwept(t, 1, 0)
		s.config.Labels[addon.CloudProviderLabel], s.config.Labels["kube_dashboard_enabled"] = "true", "true"
		s.check(s.tryApply())
		s.config.CredentialRotation, s.config.Labels["kube_dashboard_enabled"] = "1", "false"
		subject := s.subject()
		check := subject.Check
		subject.Check = func() {
			check()
			s.equal("the cluster's credential", s.credentials(), []string{s.record.State.Installed.Credential.ID})
			s.equal("whether the dashboard has left anything", strings.Contains(s.applied(), "dashboard"), false)
		}
		return subject
	})
}

func TestSweepRepair(t *testing.T) {
	simtest.Sweep(t, func(t *testing.T) simtest.Subject {
		s := newSwept(t, 1, 2)
		s.check(s.tryApply())
		seen, hand := s.record.Observed, simtest.ByHand(t, s.Cloud)
		s.deleteServer("prod-worker-0")
		s.StopServer(seen.Servers.Get("node/prod-worker-1").ID)
		hand.Delete(simtest.Neutron + "floatingips/" + seen.FloatingIPs.Get("node/prod-worker-1").ID)
		for _, rule := range seen.SecurityGroups.Get(model.RoleWorkers).Rules {
			if rule.Protocol == "icmp" {
				hand.Delete(simtest.Neutron + "security-group-rules/" + rule.ID)
			}
		}
		s.BreakBalancer(seen.Balancers.Get(model.RoleAPI).ID)
		return s.subject()
	})
}

func TestSweepDestroy(t *testing.T) {
	simtest.Sweep(t, func(t *testing.T) simtest.Subject {
		s := newSwept(t, 1, 1)
		s.config.KeyStorage = spec.KeysInBarbican
		s.check(s.tryApply())
		s.exposeService(s.record.State.Owner.ID, s.record.Summary().SubnetID)
		s.claimVolume(s.record.State.Owner.ID)
		s.destroying, s.manager.DeleteVolumes = true, true
		return s.subject()
	})
}
