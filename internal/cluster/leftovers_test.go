package cluster

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// exposeService makes what cloud-provider-openstack does for a Service, given that name for its cluster.
func (f *fixture) exposeService(cluster, subnetID string) (balancer simtest.Fields) {
	hand, about := simtest.ByHand(f.T, f.Cloud), "Kubernetes external service default/web from cluster "+cluster
	balancer = hand.Create(simtest.Octavia+"loadbalancers", simtest.Fields{"name": "kube_service", "description": about, "vip_subnet_id": subnetID})
	hand.Create(simtest.Neutron+"floatingips", simtest.Fields{"description": "Floating IP for " + about, "floating_network_id": f.publicID(), "port_id": balancer["vip_port_id"]})
	return balancer
}

func (f *fixture) claimVolume(cluster string) (id string) {
	return simtest.ByHand(f.T, f.Cloud).Create("/volume/v3/"+f.manager.Cloud.ProjectID+"/volumes",
		simtest.Fields{"name": "pvc", "size": 1, "metadata": simtest.Fields{"cinder.csi.openstack.org/cluster": cluster}})["id"].(string)
}

func TestWhatTheClusterMadeGoesAfterItsServersAndAnothersStays(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	elsewhere := f.lend("10.9.0.0/24", true).ID
	f.exposeService("prod", elsewhere) // by a cluster of another kind, with the same name
	before := f.Objects()
	f.apply()
	id, own := f.record.State.Owner.ID, f.record.Summary().SubnetID
	made := f.exposeService(id, elsewhere)
	f.exposeService("prod", own)
	simtest.ByHand(t, f.Cloud).Create(simtest.Neutron+"security-groups",
		simtest.Fields{"name": "lb-sg", "description": "Security Group for default/web Service LoadBalancer in cluster " + id})
	f.Inject(simcloud.Fault{Match: func(call simcloud.Call) bool {
		if on(http.MethodDelete, made["id"].(string))(call) {
			f.equal("servers while the load balancer is deleted", len(f.Servers()), 0)
		}
		return false
	}})
	f.destroy(before...)
}

func TestLoadBalancerOfAClusterWithTheDefaultNameIsNamedAndLeft(t *testing.T) {
	f := running(t, 1, 0)
	lb := f.exposeService("kubernetes", f.record.Summary().SubnetID)
	simtest.WantError(t, f.manager.Delete(t.Context(), f.record), "left alone", lb["id"].(string))
	f.equal("load balancers", simtest.Census(f.World)["loadbalancer"], 1)
}

func TestWhatMayBeAnothersByNowIsNamedAndKept(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	existing, hand := f.lend("10.9.0.0/24", true).ID, simtest.ByHand(t, f.Cloud)
	f.config.FixedSubnet = existing
	f.exposeService("kubernetes", existing)
	before := f.Objects()
	f.apply()
	// The address has moved on to that other load balancer.
	for i, o := range before {
		if o.Kind == "floatingip" {
			before[i].Description = "Floating IP for Kubernetes external service default/web from cluster " + f.record.State.Owner.ID
			hand.Edit(simtest.Neutron+"floatingips/"+o.ID, simtest.Fields{"description": before[i].Description})
		}
	}
	f.destroy(before...)
	f.equal("warnings", f.warnings, []string{"Load balancers on the existing subnet are kept", "Floating IPs that the cluster made are kept"})
}

func TestVolumesAreKeptAndNamedUnlessTheyAreToGo(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.claimVolume("prod")
	before := f.Objects()
	f.config.Labels[spec.BootVolumeSize] = "10"
	f.apply()
	id, details := f.claimVolume(f.record.State.Owner.ID), ""
	f.manager.Warn = func(_, detail string) { details += detail }
	f.check(f.manager.Delete(t.Context(), f.record))
	f.equal("what is left", simtest.Census(f.World), map[string]int{"volume": 2})
	f.equal("whether the warning names the volume", strings.Contains(details, id), true)

	f.manager.DeleteVolumes = true
	f.destroy(before...)
}

func TestDestroyGoesOnPastWhatItCannotRemove(t *testing.T) {
	f := running(t, 1, 1)
	f.manager.DeleteVolumes = true
	stuck := f.claimVolume(f.record.State.Owner.ID)
	f.claimVolume(f.record.State.Owner.ID)
	remove := f.Inject(simcloud.Fault{Match: on(http.MethodDelete, stuck), Status: http.StatusBadRequest})
	simtest.WantError(t, f.manager.Delete(t.Context(), f.record), "deleting volume "+stuck, "request req-")
	left := slices.DeleteFunc(f.Objects(), func(o simcloud.Object) bool { return o.Kind == "security_group_rule" })
	f.equal("what is left", []string{left[0].Name, left[len(left)-1].ID, fmt.Sprint(len(left))}, []string{"prod-masters", stuck, "2"})
	remove()
	f.destroy()
}

func TestDestroyNeedsOnlyTheClustersIdentity(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.config.KeyStorage = spec.KeysInBarbican
	f.apply()
	f.SetReachable(false)
	f.record = f.manager.owned(f.record.State.Owner, f.record.State.Holder, model.Spec{})
	f.destroy()
}

func TestClusterWithoutALoadBalancerIsDestroyedWithoutOctaviasOrBarbicansRole(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.config.MasterLBEnabled = new(false)
	f.Inject(simcloud.Fault{Match: func(c simcloud.Call) bool { return c.Service == "load-balancer" || c.Service == "key-manager" }, Status: http.StatusForbidden})
	f.apply()
	f.destroy()
	f.equal("warnings", f.warnings, []string{"The cluster may have left load balancers"})
}
