package cluster

import (
	"context"
	"errors"
	"regexp"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// cloud-provider-openstack makes load balancers, floating IPs, security groups and
// volumes, and writes into each the name that it was given for its cluster. The
// cluster's ID is proof enough. Its name may be another's too, so that counts only
// for a load balancer on the cluster's own subnet. The agent's objects have its mark.

const (
	keyLeftovers = "leftovers"
	keyVolumes   = "volumes"

	defaultClusterName = "kubernetes"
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
type cleared struct {
	objects, volumes bool
	// nodeVolumes has the role of each volume that is to go with its server, by ID.
	nodeVolumes map[string]string
}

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
	once(&done.volumes, keyVolumes, []string{keyServers}, func(r *run, ctx context.Context) error {
		r.nameSurvivors(ctx, done.nodeVolumes)
		return r.clearVolumes(ctx)
	})
}

func (r *run) clearLeftovers(ctx context.Context) error {
	balancers, err := r.madeBalancers(ctx)
	if err != nil {
		return err
	}
	ips, err := r.Cloud.DescribedFloatingIPs(ctx)
	if err != nil {
		return err
	}
	var failures []error
	var kept []string
	for _, ip := range ips {
		inFront := func(lb cloud.Described) bool { return lb.VIPPortID == ip.PortID && ip.PortID != "" }
		switch made := clusterOf(ip); {
		case ip.MadeIn(r.record.Owner), slices.ContainsFunc(balancers, inFront) && (made == r.record.Owner.ID || made == r.record.Owner.Name):
			if err := r.Cloud.Delete(ctx, cloud.FloatingIPs, ip.Object()); err != nil {
				// Its load balancer stays, as the next destroy has no other way to it.
				failures, balancers = append(failures, err), slices.DeleteFunc(balancers, inFront)
			}
		case made == r.record.Owner.ID:
			// An address that is handed on to another cluster keeps its description.
			kept = append(kept, ip.ID)
		}
	}
	if len(kept) > 0 {
		r.Warn("Floating IPs that the cluster made are kept", "They are on none of its load balancers, and may have another use by now:"+bullets(kept))
	}
	failures = append(failures, deleteEach(balancers, func(lb cloud.Described) error {
		r.Log(ctx, "delete load balancer "+lb.Name+", which the cluster has made")
		return r.balancers().Delete(ctx, cloud.LoadBalancer{Object: lb.Object()})
	}))
	// Neutron would refuse to delete a group while a port has it.
	if err := r.clearPodNetwork(ctx); err != nil {
		return errors.Join(append(failures, err)...)
	}
	groups, err := r.Cloud.DescribedSecurityGroups(ctx)
	for _, group := range groups {
		if clusterOf(group) == r.record.Owner.ID || group.MadeIn(r.record.Owner) {
			failures = append(failures, r.Cloud.Delete(ctx, cloud.SecurityGroups, group.Object()))
		}
	}
	return errors.Join(append(failures, err)...)
}

func (r *run) madeBalancers(ctx context.Context) (made []cloud.Described, err error) {
	if !r.Cloud.HasLoadBalancers() {
		return nil, nil
	}
	all, err := r.Cloud.DescribedBalancers(ctx)
	if err != nil && ctx.Err() == nil && len(r.want.Settings.Balancers()) == 0 && !r.want.Settings.HasAddon(addon.AgentName) {
		// The cluster has never needed Octavia, and its user may not even have the role.
		r.Warn("The cluster may have left load balancers", "Any that it has made for its Services are kept, after "+err.Error())
		return nil, nil
	}
	var doubtful []string
	owner, own := r.record.Owner, r.seen.Subnets.Get(roleSubnet).ID
	for _, lb := range all {
		switch name := clusterOf(lb); {
		case lb.MadeIn(owner), name == owner.ID, name == owner.Name && own != "" && lb.SubnetID == own:
			made = append(made, lb)
		case (name == owner.Name || name == defaultClusterName) && lb.SubnetID == r.want.Lent.ID:
			doubtful = append(doubtful, lb.ID+" ("+lb.Name+")")
		}
	}
	if len(doubtful) > 0 {
		r.Warn("Load balancers on the lent subnet are kept", "They do not have the cluster's ID, so they may be another cluster's:"+bullets(doubtful))
	}
	return made, err
}
