package infra

import (
	"context"
	"errors"
	"regexp"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/balancer"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
)

// cloud-provider-openstack makes load balancers, floating IPs, security groups and
// volumes, and writes into each the name that it was given for its cluster. The
// cluster's ID is proof enough. Its name may be another's too, so that counts only
// for a load balancer on the cluster's own subnet. The agent's objects have its ownership tag.

const (
	leftoverObjects reconcile.Kind = "leftover objects"
	leftoverVolumes reconcile.Kind = "leftover volumes"
	volume          reconcile.Kind = "volume"
	certificate     reconcile.Kind = "certificate"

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

// planLeftovers looks only once the servers are gone, as until then the programs make anew what is deleted.
func planLeftovers(p *task.Plan) {
	once := func(done *bool, k reconcile.Kind, after task.After, run task.Run) {
		if !*done {
			p.Add(k.Delete("").Hidden(), after, func(ctx context.Context, e *task.Env) error {
				err := run(ctx, e)
				*done = err == nil
				return err
			})
		}
	}
	once(&p.InFlight.ClearedObjects, leftoverObjects, append(task.After{port.Any()}, AfterServers...), clearLeftovers)
	once(&p.InFlight.ClearedVolumes, leftoverVolumes, AfterServers, func(ctx context.Context, e *task.Env) error {
		if _, err := PurgeServers(ctx, e, every); err != nil {
			return err
		}
		return clearVolumes(ctx, e)
	})
}

func clearLeftovers(ctx context.Context, e *task.Env) error {
	balancers, err := madeBalancers(ctx, e)
	if err != nil {
		return err
	}
	ips, err := cloud.List[cloud.Described](ctx, e.Cloud, cloud.FloatingIPs)
	if err != nil {
		return err
	}
	var failures []error
	var kept []string
	for _, ip := range ips {
		inFront := func(lb cloud.Described) bool { return lb.VIPPortID == ip.PortID && ip.PortID != "" }
		switch made := clusterOf(ip); {
		case ip.MadeIn(e.State.Owner) && ip.Owned().OwnerTag.Role == cloud.LastingRole:
			failures = append(failures, e.Cloud.Disown(ctx, ip.Owned()))
		case ip.MadeIn(e.State.Owner), slices.ContainsFunc(balancers, inFront) && (made == e.State.Owner.ID || made == e.State.Owner.Name):
			if err := deleted(e, floatingIP, ip.ID, e.Cloud.Delete(ctx, cloud.FloatingIPs, ip.Object())); err != nil {
				// Its load balancer stays, as the next destroy has no other way to it.
				failures, balancers = append(failures, err), slices.DeleteFunc(balancers, inFront)
			}
		case made == e.State.Owner.ID:
			// An address that is handed on to another cluster keeps its description.
			kept = append(kept, ip.ID)
		}
	}
	if len(kept) > 0 {
		e.Warn("Floating IPs that the cluster made are kept", "They are on none of its load balancers, and may have another use by now:"+phrase.Bullets(kept))
	}
	failures = append(failures, deleteEach(balancers, func(lb cloud.Described) error {
		e.Log(ctx, "delete load balancer "+lb.Name+", which the cluster has made")
		return deleted(e, balancer.LoadBalancer, lb.ID, e.Octavia().Delete(ctx, cloud.LoadBalancer{Object: lb.Object()}))
	}))
	if errors.Join(failures...) == nil {
		failures = append(failures, clearCertificates(ctx, e))
	}
	// Neutron would refuse to delete a group while a port has it.
	if err := clearPorts(ctx, e); err != nil {
		return errors.Join(append(failures, err)...)
	}
	groups, err := cloud.List[cloud.Described](ctx, e.Cloud, cloud.SecurityGroups)
	for _, group := range groups {
		if clusterOf(group) == e.State.Owner.ID || group.MadeIn(e.State.Owner) {
			failures = append(failures, deleted(e, securityGroup, group.ID, e.Cloud.Delete(ctx, cloud.SecurityGroups, group.Object())))
		}
	}
	return errors.Join(append(failures, err)...)
}

func madeBalancers(ctx context.Context, e *task.Env) (made []cloud.Described, err error) {
	if !e.Cloud.HasLoadBalancers() {
		return nil, nil
	}
	all, err := cloud.List[cloud.Described](ctx, e.Cloud, cloud.LoadBalancers)
	if err != nil && ctx.Err() == nil && len(e.Spec.Settings.Balancers()) == 0 && !e.Spec.Settings.HasAddon(addon.AgentName) {
		// The cluster has never needed Octavia, and its user may not even have the role.
		e.Warn("The cluster may have left load balancers", "Any that it has made for its Services are kept, after "+err.Error())
		return nil, nil
	}
	var doubtful []string
	owner, own := e.State.Owner, e.Observed.Subnets.Get(model.RoleSubnet).ID
	for _, lb := range all {
		switch name := clusterOf(lb); {
		case lb.MadeIn(owner), name == owner.ID, name == owner.Name && own != "" && lb.SubnetID == own:
			made = append(made, lb)
		case (name == owner.Name || name == defaultClusterName) && lb.SubnetID == e.Spec.ExistingSubnet.ID:
			doubtful = append(doubtful, lb.ID+" ("+lb.Name+")")
		}
	}
	if len(doubtful) > 0 {
		e.Warn("Load balancers on the existing subnet are kept", "They do not have the cluster's ID, so they may be another cluster's:"+phrase.Bullets(doubtful))
	}
	return made, err
}

// clearCertificates deletes the agent's copies of TLS Secrets. Whoever may not list secrets has given it no right to make any.
func clearCertificates(ctx context.Context, e *task.Env) error {
	if !e.Cloud.HasSecrets() || !e.Spec.Settings.HasAddon(addon.AgentName) {
		return nil
	}
	secrets, err := e.Cloud.ListCertificates(ctx, e.State.Owner.ID+".")
	if cloud.Refused(err) {
		return nil
	}
	return errors.Join(err, deleteEach(secrets, func(s cloud.Secret) error { return deleted(e, certificate, s.ID, e.Cloud.DeleteSecret(ctx, s)) }))
}

// clearPorts also finds the further ports of an apply that was killed, which no state knows of.
func clearPorts(ctx context.Context, e *task.Env) error {
	all, err := e.Cloud.ListPorts(ctx, "")
	if err != nil {
		return err
	}
	return errors.Join(deletePorts(ctx, e, ownAttachments(e.Cluster, all)), clearPodNetwork(ctx, e, all))
}

// clearPodNetwork deletes the networks that the agent has made, and those of the ports.
func clearPodNetwork(ctx context.Context, e *task.Env, ports []cloud.Port) error {
	if !hasPodNetwork(e.Cluster) {
		return nil
	}
	networks, err := cloud.List[cloud.Network](ctx, e.Cloud, cloud.Networks)
	if err != nil {
		return err
	}
	if ports = madeByAgent(e.State.Owner, ports); len(ports) > 0 {
		e.Log(ctx, "delete "+phrase.Count(len(ports), "port")+" of pods")
	}
	return errors.Join(deletePorts(ctx, e, ports), deleteEach(madeByAgent(e.State.Owner, networks), func(n cloud.Network) error {
		if err := awaitVacancy(ctx, e, n); err != nil {
			return err
		}
		return deleted(e, network, n.ID, e.Cloud.DeleteRoutedNetwork(ctx, n))
	}))
}

// deleted reports the deletion of a leftover, which no plan could name.
func deleted(e *task.Env, k reconcile.Kind, id string, err error) error {
	return e.Did(reconcile.Changes{k.Delete(id).For(reconcile.Cleanup)}, err)
}

func madeByAgent[T cloud.Owned](cluster cloud.Owner, objects []T) []T {
	return slices.DeleteFunc(objects, func(o T) bool {
		_, made := o.Ownership().MadeIn(cluster)
		return !made
	})
}
