//go:build linux

package cni

import (
	"context"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"

	"terraform.local/local/terraform-provider-bay/internal/agent/binding"
)

// in runs a function in a network namespace, on a thread that then ends.
func (r *rig) in(p place, do func() error) {
	r.Helper()
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if err := netns.Set(p.ns); err != nil {
			done <- err
			return
		}
		done <- do()
	}()
	r.must(<-done)
}

// Two nodes have the ends of one wire as their trunks.
func TestOnlyPodsOfOneVLANReachEachOther(t *testing.T) {
	r := &rig{T: t}
	nodes := []string{newNamespace(t), newNamespace(t)}
	parents := []net.HardwareAddr{{2, 0, 0, 0, 0, 1}, {2, 0, 0, 0, 0, 2}}
	open := func(node int) *sandbox {
		s, err := openSandbox(nodes[node], newNamespace(t), "eth0")
		r.must(err)
		t.Cleanup(s.close)
		return s
	}
	first, second := open(0), open(1)
	wire := netlink.NewVeth(netlink.NewLinkAttrs())
	wire.Name, wire.HardwareAddr, wire.PeerName, wire.PeerHardwareAddr, wire.PeerNamespace = "ens3", parents[0], "ens3", parents[1], netlink.NsFd(second.node.ns)
	r.must(first.node.LinkAdd(wire))
	portOn := func(node, tag int, last byte) binding.Port {
		return binding.Port{
			Binding: binding.VLAN, Tag: tag, Parent: parents[node].String(), MAC: net.HardwareAddr{0xfa, 0, 0, 0, 0, last}.String(), MTU: 1400,
			Address: netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 0, 0, last}), 24), Gateway: netip.MustParseAddr("10.0.0.5"),
			IPv6: netip.PrefixFrom(netip.AddrFrom16([16]byte{0: 0xfd, 15: last}), 64), IPv6Gateway: netip.MustParseAddr("fd00::1"),
		}
	}
	for node, s := range []*sandbox{first, second} {
		link, err := s.node.find(parents[node].String())
		r.must(err)
		r.must(s.node.LinkSetUp(link))
	}
	stranger := open(1)
	// The first pod stands in for the gateway, which it and the stranger would wait for in vain.
	hurried, stop := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer stop()
	r.must(first.plug(hurried, portOn(0, 7, 5), false))
	r.must(second.plug(t.Context(), portOn(1, 7, 6), false))
	r.must(second.plug(t.Context(), portOn(1, 7, 6), false))
	r.must(stranger.plug(hurried, portOn(1, 8, 7), false))

	neighbours, err := second.pod.NeighList(0, netlink.FAMILY_ALL)
	r.must(err)
	for address, last := range map[string]byte{"10.0.0.5": 5, "fe80::a9fe:a9fe": 6} {
		if !slices.ContainsFunc(neighbours, func(n netlink.Neigh) bool {
			return n.IP.String() == address && n.HardwareAddr.String() == portOn(0, 0, last).MAC
		}) {
			t.Errorf("the neighbours are %v, want %s at the MAC address that ends in %d", neighbours, address, last)
		}
	}

	r.in(first.pod, func() error {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp6", "[fd00::5]:80")
		t.Cleanup(func() { r.must(listener.Close()) })
		return err
	})
	dial := func(patience time.Duration) error {
		connection, err := (&net.Dialer{Timeout: patience}).DialContext(t.Context(), "tcp", "[fd00::5]:80")
		if err != nil {
			return err
		}
		return connection.Close()
	}
	r.in(second.pod, func() error { return dial(time.Minute) })
	r.in(stranger.pod, func() error { r.wantError(dial(300*time.Millisecond), "timeout"); return nil })

	next := open(1)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	r.wantError(next.plug(ctx, portOn(1, 7, 6), false), "another pod may still have")
	r.must(second.unplug(portOn(1, 7, 6)))
	r.must(next.plug(t.Context(), portOn(1, 7, 6), false))
}
