package infra

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// A node's trunk and its further ports are part of what its server is made from. So they are brought in line just
// before that is, and go with the node's own port. A server that has lost one is replaced, as only a boot sets it up.

// attachmentKind is that of the further ports' owner, which keeps them from passing for nodes. It is a stored format.
const attachmentKind = "attachment"

func attachmentOwner(c *model.Cluster) cloud.Owner {
	return cloud.Owner{Kind: attachmentKind, Name: c.State.Owner.Name, ID: c.State.Owner.ID}
}

func attachmentName(node string) string { return node + "-network" }

func mayHaveAttachments(c *model.Cluster) bool {
	return len(c.Spec.Attachments)+len(c.State.Applied.Attachments)+len(c.State.Baseline().Attachments) > 0
}

// PrepareAttachments returns the IDs of a node's further ports. One that is as it should be stays, with its addresses.
func PrepareAttachments(ctx context.Context, e *task.Env, node spec.Node) (portIDs []string, err error) {
	switch own := e.Port(node); {
	case e.Spec.Settings.HasTrunks() && own.Trunk.ID == "":
		err = e.Observed.Ports.Keep(e.Cloud.CreateTrunk(ctx, own))
	case !e.Spec.Settings.HasTrunks() && own.Trunk.ID != "":
		err = e.Observed.Ports.Keep(e.Cloud.DeleteTrunk(ctx, own))
	}
	if err != nil {
		return nil, err
	}
	left, err := attachmentsOf(ctx, e, node.Name)
	if err != nil {
		return nil, err
	}
	for i, a := range e.Spec.Settings.Group(node.Group).Networks {
		want := wantedAttachment(e.Cluster, node, i, a)
		have, found := lo.Find(left, func(p cloud.Port) bool { return p.OwnerTag == want.OwnerTag })
		if !found {
			if have, err = createAttachment(ctx, e, want, a.VNICType); err != nil {
				return nil, err
			}
		}
		portIDs, left = append(portIDs, have.ID), slices.DeleteFunc(left, func(p cloud.Port) bool { return p.ID == have.ID })
	}
	return portIDs, deletePorts(ctx, e, left)
}

// createAttachment asks for the subnets itself, as the same apply may have made them.
func createAttachment(ctx context.Context, e *task.Env, p cloud.Port, vnicType string) (cloud.Port, error) {
	if p.FixedIPs == nil {
		subnets, err := e.Cloud.AllSubnetsOf(ctx, p.NetworkID)
		if err != nil {
			return p, err
		}
		if len(subnets) == 0 {
			p.FixedIPs = []cloud.FixedIP{} // or Nova would refuse it for having no address
		}
	}
	return e.Cloud.CreateTypedPort(ctx, p, vnicType)
}

// wantedAttachment has a digest of its settings in its role.
func wantedAttachment(c *model.Cluster, node spec.Node, index int, a spec.Attachment) cloud.Port {
	place := c.Spec.Attachments[a.Place()]
	p := cloud.Port{NetworkID: place.NetworkID}
	if place.Overridden(a) {
		p.Security = a.PortSecurity
	}
	if place.SubnetID != "" {
		p.FixedIPs = []cloud.FixedIP{{SubnetID: place.SubnetID}}
	}
	if lo.FromPtrOr(a.PortSecurity, !place.Unfiltered) {
		given := lo.Map(a.SecurityGroups, func(name string, _ int) string { return c.Spec.SecurityGroups[name] })
		p.SecurityGroups = lo.CoalesceSliceOrEmpty(given, []string{c.Observed.SecurityGroups.Get(model.RoleFurther).ID})
	}
	digest := model.Digest(fmt.Append(nil, place.NetworkID, place.SubnetID, a.VNICType, model.SortedSet(p.SecurityGroups)))
	p.Name, p.OwnerTag = attachmentName(node.Name), attachmentOwner(c).TagFor(fmt.Sprintf("%s/%d/%s", node.Name, index, digest))
	return p
}

func attachmentsOf(ctx context.Context, e *task.Env, node string) ([]cloud.Port, error) {
	if !mayHaveAttachments(e.Cluster) {
		return nil, nil
	}
	all, err := e.Cloud.PortsNamed(ctx, attachmentName(node))
	return ownAttachments(e.Cluster, all), err
}

func ownAttachments(c *model.Cluster, all []cloud.Port) []cloud.Port {
	return lo.Filter(all, func(p cloud.Port, _ int) bool { return p.OwnerTag.Owner == attachmentOwner(c) })
}

// observeAttachments asks again about each server that seems to lack one.
func observeAttachments(ctx context.Context, o *observer) error {
	if !mayHaveAttachments(o.Cluster) {
		return nil
	}
	attached := lo.CountValuesBy(ownAttachments(o.Cluster, o.listedPorts), func(p cloud.Port) string { return p.DeviceID })
	for _, server := range o.Observed.Servers.All() {
		node, _ := o.Spec.Settings.NodeNamed(model.NodeName(server))
		// During a rolling update it may be of either kind.
		least := min(len(o.State.Applied.Settings.Group(node.Group).Networks), len(o.State.Baseline().Settings.Group(node.Group).Networks))
		if server.Status != cloud.ServerActive || attached[server.ID] >= least {
			continue
		}
		plugged, err := o.Cloud.PortsOf(cloud.Afresh(ctx), server.ID)
		if err != nil {
			return err
		}
		kinds := lo.CountValuesBy(plugged, func(p cloud.PluggedPort) string { return p.OwnerTag.Kind })
		// Without even its first port, the list says nothing of the others.
		if kinds[model.Kind] == 0 || len(plugged)-kinds[model.Kind]-kinds[cloud.AgentKind] >= least {
			continue
		}
		switch obstacle, err := whyNotAttachable(ctx, o, node, server); {
		case err != nil:
			return err
		case obstacle == "":
			o.Observed.LackFurtherPorts = append(o.Observed.LackFurtherPorts, server.ID)
		default:
			o.Warn("Node "+node.Name+" has lost its port on a further network", "It is not replaced, as "+obstacle+".")
		}
	}
	return nil
}

// whyNotAttachable says why a node's next server could not have its further ports either, or nothing.
func whyNotAttachable(ctx context.Context, o *observer, node spec.Node, server cloud.Server) (string, error) {
	for _, p := range ownAttachments(o.Cluster, o.listedPorts) {
		if p.Name == attachmentName(node.Name) && p.DeviceID != "" && p.DeviceID != server.ID {
			return "port " + p.ID + " is on another server; detach it from that", nil
		}
	}
	for _, a := range o.State.Applied.Settings.Group(node.Group).Networks {
		place := o.State.Applied.Attachments[a.Place()]
		subnets, err := o.Cloud.AllSubnetsOf(ctx, place.NetworkID)
		if err == nil {
			_, err = o.Cloud.FindNetwork(ctx, place.NetworkID)
		}
		_, gone := errors.AsType[*cloud.LookupError](err)
		if gone || (err == nil && place.SubnetID != "" && !slices.ContainsFunc(subnets, func(s cloud.Subnet) bool { return s.ID == place.SubnetID })) {
			return "that network or its subnet is gone; name another by its ID, or remove the network block", nil
		} else if err != nil {
			return "", err
		}
	}
	return "", nil
}

func deletePorts(ctx context.Context, e *task.Env, all []cloud.Port) error {
	return deleteEach(all, func(p cloud.Port) error { return deleted(e, port, p.ID, e.Cloud.Delete(ctx, cloud.Ports, p.Object)) })
}

// deletePort deletes a node's own last, as that is what the rest is found by.
func deletePort(ctx context.Context, e *task.Env, own cloud.Port) error {
	more, err := attachmentsOf(ctx, e, model.NodeName(own))
	if err == nil {
		err = deletePorts(ctx, e, more)
	}
	if err != nil {
		return err
	}
	return e.Cloud.DeletePort(ctx, own)
}
