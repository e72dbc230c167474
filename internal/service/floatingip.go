package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
)

const (
	floatingIPKind reconcile.Kind = "floating IP"
	association    reconcile.Kind = "floating IP association"
)

// floatingIP comes after the load balancer is ACTIVE, since OVN passes over one that comes sooner.
func (c *comparison) floatingIP() {
	seen, ownerTag, network := c.record.Observed, c.owner.TagFor(c.want.addressRole()), c.want.ExternalNetworkID
	own := func(ip cloud.FloatingIP) bool { return ip.OwnerTag.ID != "" && ip.OwnerTag.ID == c.owner.ID }
	wanted := seen.find(func(ip cloud.FloatingIP) bool {
		if c.want.FloatingIP.IsValid() {
			return ip.Address == c.want.FloatingIP
		}
		return own(ip) && ip.NetworkID == network
	})
	// Deleting a load balancer frees whatever is on its VIP.
	current := seen.onVIP()
	inTheWay := current.ID != "" && current.ID != wanted.ID && !own(current) && !c.NewBalancer
	switch {
	case inTheWay && current.Address == c.record.ExistingIP:
		c.add(func(ctx context.Context, r *env) error { return r.Cloud.Disassociate(ctx, current) },
			association.Delete(current.Address.String()).As("give floating IP {name} back"))
	case inTheWay && network != "":
		c.Blocked = append(c.Blocked, fmt.Sprintf("Someone has put floating IP %s on the VIP. Disassociate it, or name it in floating_ip.", current.Address))
		return
	case inTheWay: // someone else's, and none is asked for, so it stays
		wanted = current
	}
	if wanted.PortID != "" && wanted.PortID != seen.Balancer().VIPPortID && !own(wanted) {
		c.Blocked = append(c.Blocked, fmt.Sprintf("Floating IP %s points at port %s, and is left there. Disassociate it first.", wanted.Address, wanted.PortID))
		return
	}
	c.NewFloatingIP = wanted.ID != seen.FloatingIP().ID || (wanted.ID == "" && network != "")

	c.releaseOtherIPs(wanted, current)
	if own(wanted) && (wanted.OwnerTag != ownerTag || wanted.ID == seen.Untagged) {
		c.add(func(ctx context.Context, r *env) error {
			return r.Cloud.RestoreOwnerTag(ctx, cloud.FloatingIPs, cloud.Object{ID: wanted.ID, OwnerTag: ownerTag})
		}, floatingIPKind.Update(wanted.Address.String()).As("set the ownership tag on floating IP {name}"))
	}
	c.attachIP(wanted, current)
}

func (c *comparison) releaseOtherIPs(wanted, current cloud.FloatingIP) {
	seen := c.record.Observed
	for _, ip := range slices.DeleteFunc(slices.Clone(seen.IPs), func(ip cloud.FloatingIP) bool { return ip.ID == wanted.ID }) {
		switch {
		case ip.ID == seen.Untagged && ip.ID != current.ID: // it may have been put to another use
		case c.address == releaseAddress && ip.OwnerTag.Role == cloud.LastingRole:
			c.add(func(ctx context.Context, r *env) error {
				if ip.ID == current.ID {
					if err := r.Cloud.Disassociate(ctx, ip); err != nil {
						return err
					}
				}
				return r.Cloud.Disown(ctx, ip.Object)
			}, floatingIPKind.Delete(ip.Address.String()).As("leave floating IP {name} to the project"))
		case c.address == releaseAddress:
			c.freedAddresses++
			c.add(func(ctx context.Context, r *env) error { return r.Cloud.Delete(ctx, cloud.FloatingIPs, ip.Object) },
				floatingIPKind.Delete(ip.Address.String()).As("release floating IP {name}"))
		case ip.OwnerTag.Role != roleKept:
			c.add(func(ctx context.Context, r *env) error {
				return r.Cloud.RestoreOwnerTag(ctx, cloud.FloatingIPs, cloud.Object{ID: ip.ID, OwnerTag: c.owner.TagFor(roleKept)})
			}, floatingIPKind.Update(ip.Address.String()).To(roleKept).As("keep floating IP {name} for the service's successor"))
		}
	}
}

func (c *comparison) attachIP(wanted, current cloud.FloatingIP) {
	ownerTag, network := c.owner.TagFor(c.want.addressRole()), c.want.ExternalNetworkID
	// A service that was internal is now opened.
	opens := c.record.Applied.ExternalNetworkID == ""
	switch address := cmp.Or(wanted.Address, c.want.FloatingIP); {
	case network == "":
	case !address.IsValid():
		c.Need[cloud.FloatingIPQuota] = 1 - c.freedAddresses
		c.add(func(ctx context.Context, r *env) error {
			_, err := r.Cloud.CreateFloatingIP(ctx, ownerTag, network, r.lb.VIPPortID, c.want.FloatingSubnetIDs...)
			return err
		}, floatingIPKind.Create("").WithIf(opens, reconcile.Access).As("create a floating IP"))
	case c.NewBalancer || wanted.ID == "" || wanted.ID != current.ID:
		c.add(func(ctx context.Context, r *env) error {
			if wanted.ID == "" {
				return fmt.Errorf("the project no longer has floating IP %s; allocate one, and name it in floating_ip", address)
			}
			r.record.ExistingIP = c.want.FloatingIP // first, as the call may take effect and still fail
			_, err := r.Cloud.Associate(ctx, wanted, r.lb.VIPPortID)
			return err
		}, association.Create(address.String()).WithIf(opens, reconcile.Access).As("point floating IP {name} at the VIP"))
	}
}

func (d Spec) addressRole() string {
	if d.KeepsFloatingIP {
		return cloud.LastingRole
	}
	return roleAddress
}
