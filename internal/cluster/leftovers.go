package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// cloud-provider-openstack makes load balancers, floating IPs, security groups and
// volumes, and writes into each the name that it was given for its cluster. The
// cluster's ID is proof enough. Its name may be another's too, so that counts only
// for a load balancer on the cluster's own subnet.

const (
	keyLeftovers = "leftovers"
	keyVolumes   = "volumes"

	volumeClusterKey = "cinder.csi.openstack.org/cluster"
	// detachPolls gives Cinder the time to learn that a volume's server is gone.
	detachPolls = 30
)

var madeFor = regexp.MustCompile(`^(?:(?:Floating IP for )?Kubernetes .+ from|Security Group for .+ Service LoadBalancer in) cluster (\S+)$`)

// clusterOf returns the name of the cluster that an object says it was made for, if any.
func clusterOf(o cloud.Described) string {
	if match := madeFor.FindStringSubmatch(o.Description); match != nil {
		return match[1]
	}
	return ""
}

// cleared says which of the leftovers a destroy is done with, as no observation shows them.
type cleared struct{ objects, volumes bool }

// leftovers looks only once the servers are gone, as until then the programs make anew what is deleted.
func (c *comparison) leftovers(done *cleared) {
	once := func(done *bool, key string, after []string, do func(*run, context.Context) error) {
		if !*done {
			c.add("", key, after, func(ctx context.Context, r *run) error {
				err := do(r, ctx)
				*done = err == nil
				return err
			})
		}
	}
	once(&done.objects, keyLeftovers, []string{keyServers, keyPorts}, (*run).clearLeftovers)
	once(&done.volumes, keyVolumes, []string{keyServers}, (*run).clearVolumes)
}

func (r *run) clearLeftovers(ctx context.Context) error {
	owner := r.record.Owner
	balancers, err := r.madeBalancers(ctx)
	if err != nil {
		return err
	}
	ips, err := r.Cloud.DescribedFloatingIPs(ctx)
	if err != nil {
		return err
	}
	var failures []error
	for _, ip := range ips {
		inFront := func(lb cloud.Described) bool { return lb.VIPPortID == ip.PortID && ip.PortID != "" }
		if made := clusterOf(ip); made == owner.ID || (made == owner.Name && slices.ContainsFunc(balancers, inFront)) {
			if err := r.Cloud.Delete(ctx, cloud.FloatingIPs, ip.Object()); err != nil {
				// Its load balancer stays, as the next destroy may have no other way to it.
				failures, balancers = append(failures, err), slices.DeleteFunc(balancers, inFront)
			}
		}
	}
	for _, lb := range balancers {
		r.Log(ctx, "delete load balancer "+lb.Name+", which the cluster has made")
		failures = append(failures, r.balancers().Delete(ctx, cloud.LoadBalancer{Object: lb.Object()}))
	}
	groups, err := r.Cloud.DescribedSecurityGroups(ctx)
	for _, group := range groups {
		if clusterOf(group) == owner.ID {
			failures = append(failures, r.Cloud.Delete(ctx, cloud.SecurityGroups, group.Object()))
		}
	}
	return errors.Join(append(failures, err)...)
}

func (r *run) madeBalancers(ctx context.Context) ([]cloud.Described, error) {
	if !r.Cloud.HasLoadBalancers() {
		return nil, nil
	}
	all, err := r.Cloud.DescribedBalancers(ctx)
	if cloud.HasStatus(err, http.StatusForbidden) && r.want.Settings.Balancers() == 0 {
		return nil, nil // the user lacks Octavia's role, and has never needed it
	}
	owner, subnetID := r.record.Owner, r.seen.Subnets.Get(roleSubnet).ID
	return slices.DeleteFunc(all, func(lb cloud.Described) bool {
		made := clusterOf(lb)
		return made != owner.ID && (made != owner.Name || subnetID == "" || lb.SubnetID != subnetID)
	}), err
}

func (r *run) madeVolumes(ctx context.Context) ([]cloud.Volume, error) {
	all, err := r.Cloud.ListVolumes(ctx)
	return slices.DeleteFunc(all, func(v cloud.Volume) bool { return v.Metadata[volumeClusterKey] != r.record.Owner.ID }), err
}

func (r *run) clearVolumes(ctx context.Context) error {
	if !r.Cloud.HasVolumes() {
		return nil
	}
	if r.DeleteVolumes {
		return r.deleteVolumes(ctx)
	}
	if volumes, err := r.madeVolumes(ctx); err != nil {
		r.Warn("The cluster may have left volumes", "They are kept, and cannot be named after "+err.Error())
	} else if len(volumes) > 0 {
		r.Warn("The cluster's volumes are kept", fmt.Sprintf("It has made them for its claims:%s\n\nEach has %s=%s in its metadata. Delete those whose data is not wanted.",
			bullets(describeVolumes(volumes)), volumeClusterKey, r.record.Owner.ID))
	}
	return nil
}

func (r *run) deleteVolumes(ctx context.Context) error {
	refusals, polls := map[string]error{}, 0
	return r.Poll(ctx, func() (string, error) {
		volumes, err := r.madeVolumes(ctx)
		if err != nil {
			return "", err
		}
		polls++
		var failures []error
		for _, v := range volumes {
			switch {
			case refusals[v.ID] != nil:
				failures = append(failures, refusals[v.ID])
			case v.Status == cloud.VolumeDeleting:
			case polls > detachPolls:
				failures = append(failures, fmt.Errorf("volume %s (%s) is still %s; detach it or have its state reset, and destroy again", v.ID, v.Name, v.Status))
			case v.Status == cloud.VolumeAvailable || v.Status == cloud.VolumeFailed:
				refusals[v.ID] = r.Cloud.DeleteVolume(ctx, v)
			}
		}
		if len(failures) == len(volumes) {
			return "", errors.Join(failures...)
		}
		return wordsIf(len(volumes), "%s to be deleted", "volume"), nil
	})
}

func describeVolumes(volumes []cloud.Volume) []string {
	lines := make([]string, len(volumes))
	for i, v := range volumes {
		lines[i] = fmt.Sprintf("%s (%s, %d GiB)", v.ID, v.Name, v.SizeGiB)
	}
	return lines
}
