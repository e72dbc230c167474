//go:build linux

package cni

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/cenkalti/backoff/v5"
	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"terraform.local/local/terraform-provider-bay/internal/agent/binding"
)

var (
	metadataService     = netipx.PrefixIPNet(netip.MustParsePrefix("169.254.169.254/32"))
	ipv6MetadataService = net.ParseIP("fe80::a9fe:a9fe")

	errNoSandbox = errors.New("the pod's network namespace is gone")
)

func everywhere(in netip.Addr) *net.IPNet {
	return netipx.PrefixIPNet(netip.PrefixFrom(in, 0).Masked())
}

// place is a network namespace.
type place struct {
	*netlink.Handle
	ns netns.NsHandle
}

// sandbox is a pod's network namespace beside its node's.
type sandbox struct {
	node, pod place
	ifName    string
}

func openSandbox(node, path, ifName string) (_ *sandbox, err error) {
	// A namespace that has been unmounted leaves an empty file.
	var info unix.Statfs_t
	if err := unix.Statfs(path, &info); errors.Is(err, fs.ErrNotExist) || (err == nil && info.Type != unix.NSFS_MAGIC) {
		return nil, errNoSandbox
	}
	s := &sandbox{ifName: ifName, node: place{ns: netns.None()}, pod: place{ns: netns.None()}}
	for p, file := range map[*place]string{&s.node: node, &s.pod: path} {
		if err == nil {
			p.ns, err = netns.GetFromPath(file)
		}
		if err == nil {
			p.Handle, err = netlink.NewHandleAt(p.ns, unix.NETLINK_ROUTE)
		}
	}
	if err != nil {
		s.close()
		return nil, fmt.Errorf("opening the network namespace %s: %w", path, err)
	}
	return s, nil
}

func (s *sandbox) close() {
	for _, p := range []place{s.node, s.pod} {
		if p.Handle != nil {
			p.Close()
		}
		_ = p.ns.Close() // nothing was written to it
	}
}

// find returns nil if the interface is not here.
func (p place) find(mac string) (netlink.Link, error) {
	links, err := p.LinkList()
	for _, link := range links {
		if link.Attrs().HardwareAddr.String() == mac {
			return link, nil
		}
	}
	return nil, err
}

// handOver names the interface after its MAC address, as any other name may be taken where it is going.
func (p place) handOver(link netlink.Link, to place) error {
	if err := p.LinkSetDown(link); err != nil {
		return err
	}
	if name := "bay" + strings.ReplaceAll(link.Attrs().HardwareAddr.String(), ":", ""); link.Attrs().Name != name {
		if err := p.LinkSetName(link, name); err != nil {
			return err
		}
	}
	return p.LinkSetNsFd(link, int(to.ns))
}

func (p place) addresses(link netlink.Link) (all []netip.Prefix, err error) {
	found, err := p.AddrList(link, netlink.FAMILY_V4)
	for _, address := range found {
		prefix, _ := netipx.FromStdIPNet(address.IPNet)
		all = append(all, prefix)
	}
	return all, err
}

func (s *sandbox) plug(ctx context.Context, port binding.Port, allowMetadata bool) error {
	link, err := await(ctx, func() (netlink.Link, error) { return s.fetch(port) })
	if err == nil && port.Binding == binding.VLAN {
		err = s.joinTrunk(port)
	}
	if err != nil {
		return err
	}
	if link.Attrs().Name != s.ifName {
		err = s.pod.LinkSetName(link, s.ifName)
	}
	steps := []func() error{func() error { return s.pod.LinkSetMTU(link, port.MTU) }, func() error { return s.pod.LinkSetUp(link) }}
	for _, r := range port.Routes() {
		steps = append(steps, func() error {
			// Neutron gives an address to one port only.
			return s.pod.AddrReplace(link, &netlink.Addr{IPNet: netipx.PrefixIPNet(r.Address), Flags: unix.IFA_F_NODAD})
		}, func() error {
			return s.pod.RouteReplace(&netlink.Route{LinkIndex: link.Attrs().Index, Dst: everywhere(r.Gateway), Gw: r.Gateway.AsSlice()})
		})
		if !allowMetadata {
			steps = append(steps, func() error { return s.pod.blockMetadata(link, r.Gateway) })
		}
	}
	for _, step := range steps {
		if err == nil {
			err = step()
		}
	}
	if err != nil {
		return fmt.Errorf("setting up %s with %s: %w", s.ifName, port.Address, err)
	}
	if port.Binding == binding.VLAN {
		s.pod.awaitGateway(ctx, link, port.Gateway)
	}
	return nil
}

func (p place) blockMetadata(link netlink.Link, family netip.Addr) error {
	if family.Is4() {
		return p.RouteReplace(&netlink.Route{Dst: metadataService, Type: unix.RTN_PROHIBIT})
	}
	// No route holds for an address that is link-local. A frame for the port's own MAC address goes nowhere.
	return p.NeighSet(&netlink.Neigh{LinkIndex: link.Attrs().Index, IP: ipv6MetadataService, HardwareAddr: link.Attrs().HardwareAddr, State: netlink.NUD_PERMANENT})
}

// fetch returns the port's interface once it is in the pod. Until then it may be on its way, or in a pod that is ending.
func (s *sandbox) fetch(port binding.Port) (netlink.Link, error) {
	if link, err := s.pod.find(port.MAC); link != nil || err != nil {
		return link, err
	}
	if port.Binding == binding.VLAN {
		if err := s.addPair(port); err != nil {
			return nil, err
		}
		return s.fetch(port)
	}
	link, err := s.node.find(port.MAC)
	if link == nil {
		return nil, errors.Join(fmt.Errorf("the node has no interface %s for port %s; its image must take up interfaces that are plugged in", port.MAC, port.ID), err)
	}
	addresses, err := s.node.addresses(link)
	if err != nil {
		return nil, err
	}
	// Only DHCP on an existing subnet gives it the port's own.
	if i := slices.IndexFunc(addresses, func(a netip.Prefix) bool { return a.Addr() != port.Address.Addr() }); i >= 0 {
		return nil, backoff.Permanent(fmt.Errorf("the node is using interface %s, with the address %s, and keeps it", link.Attrs().Name, addresses[i]))
	}
	if err := s.node.handOver(link, s.pod); err != nil {
		return nil, fmt.Errorf("moving %s into the pod: %w", link.Attrs().Name, err)
	}
	return s.fetch(port)
}

func (s *sandbox) unplug(port binding.Port) error {
	link, err := s.pod.find(port.MAC)
	if link != nil && port.Binding == binding.VLAN {
		err = s.pod.LinkDel(link)
	} else if link != nil {
		err = s.pod.handOver(link, s.node)
	}
	if err != nil {
		return fmt.Errorf("moving %s out of the pod: %w", s.ifName, err)
	}
	return nil
}

func (s *sandbox) check(port binding.Port) error {
	link, err := s.pod.find(port.MAC)
	if link == nil || link.Attrs().Name != s.ifName {
		return errors.Join(fmt.Errorf("the pod has no %s with the MAC address %s", s.ifName, port.MAC), err)
	}
	if addresses, err := s.pod.addresses(link); !slices.Contains(addresses, port.Address) {
		return errors.Join(fmt.Errorf("%s lacks the address %s", s.ifName, port.Address), err)
	}
	routes, err := s.pod.RouteList(link, netlink.FAMILY_V4)
	if !slices.ContainsFunc(routes, func(r netlink.Route) bool { return r.Gw.Equal(port.Gateway.AsSlice()) }) {
		return errors.Join(fmt.Errorf("%s has no route through %s", s.ifName, port.Gateway), err)
	}
	return nil
}
