package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// preflight finds out before the first write what would otherwise fail halfway.
func (m Manager) preflight(ctx context.Context, record *Record, request Request) error {
	if request.Headless {
		return nil
	}
	for _, check := range []func(context.Context, *Record, Request) error{m.checkName, m.checkVIP, m.checkRoute} {
		if err := check(ctx, record, request); err != nil {
			return err
		}
	}
	return nil
}

func (m Manager) checkName(ctx context.Context, record *Record, request Request) error {
	if request.Name == record.Applied.Name && !record.Applied.Headless {
		return nil
	}
	namesakes, err := m.namesakes(ctx, record, request.Name)
	if err != nil || len(namesakes) == 0 {
		return err
	}
	return nameTaken(namesakes[0])
}

// namesakes returns the load balancers of other services with that name.
func (m Manager) namesakes(ctx context.Context, record *Record, name string) ([]cloud.LoadBalancer, error) {
	named, err := m.find(ctx, name)
	return slices.DeleteFunc(named, func(lb cloud.LoadBalancer) bool { return lb.Mark.ID == record.Owner.ID }), err
}

func nameTaken(by cloud.LoadBalancer) error {
	return fmt.Errorf("this project already has a service named %q. Choose another name or, if no other state holds it, "+
		"as after a create that was killed, import it by its ID, %s", by.Mark.Name, by.Mark.ID)
}

// yieldToElder settles a race between two creates that both found the name free: the later one is undone.
func (m Manager) yieldToElder(ctx context.Context, record *Record) (*Record, error) {
	if record.Applied.Headless {
		return record, nil
	}
	namesakes, err := m.namesakes(ctx, record, record.Owner.Name)
	own := record.Seen.Balancer()
	i := slices.IndexFunc(namesakes, func(lb cloud.LoadBalancer) bool {
		return cmp.Or(cmp.Compare(lb.Created, own.Created), cmp.Compare(lb.ID, own.ID)) < 0
	})
	if i < 0 {
		return record, err
	}
	if err := m.Delete(ctx, record); err != nil {
		return record, errors.Join(nameTaken(namesakes[i]), err)
	}
	return nil, nameTaken(namesakes[i])
}

// checkVIP matters most to a rebuild, which deletes the old load balancer first.
func (m Manager) checkVIP(ctx context.Context, record *Record, request Request) error {
	vip := cmp.Or(request.Balancer.VIP, record.VIP)
	if !vip.IsValid() || vip == record.Seen.Balancer().VIP {
		return nil
	}
	ports, err := m.Cloud.ListPorts(ctx, request.Site.NetworkID)
	for _, port := range ports {
		if slices.Contains(port.FixedIPs, cloud.FixedIP{SubnetID: request.Site.SubnetID, Address: vip}) {
			return fmt.Errorf("port %s has the address %s, which is to be the VIP; free it, or set vip_address to another", port.ID, vip)
		}
	}
	return err
}

func (m Manager) checkRoute(ctx context.Context, record *Record, request Request) error {
	network := request.ExternalNetworkID
	if network == "" || network == record.Applied.ExternalNetworkID {
		return nil
	}
	routed, err := m.Cloud.MayRoute(ctx, request.Site.NetworkID, request.Site.SubnetID, network)
	if err != nil || routed {
		return err
	}
	return fmt.Errorf("no router joins subnet %s to external network %s, so a floating IP cannot work there; attach the subnet to a router with its gateway on that network",
		request.Site.SubnetID, network)
}
