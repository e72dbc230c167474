//go:build linux

package cni

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/rlimit"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"terraform.local/local/terraform-provider-bay/internal/agent/binding"
)

// A pod on a trunk has one end of a veth pair. Two traffic control programs carry frames between the other end and the node's
// interface, and put the tag on or take it off. So the kernel needs no 802.1Q module, and the node's own stack sees none of them.
// The index of the node's end follows from the tag, so the programs keep no state.

const (
	firstIndex = 1 << 24
	tagMask    = 0xfff
	// filterPriority comes before those that tc gives out by itself.
	filterPriority = 100

	wiringTime = 10 * time.Second

	// What the programs know of the kernel: two offsets in struct __sk_buff, 802.1Q's EtherType as a
	// little-endian machine reads it, and the verdict that leaves a frame to the next filter.
	hasTagOffset, tagOffset = 20, 24
	taggedEtherType         = 0x0081
	passOn                  = -1
)

// toPods runs on what comes in at the trunk.
var toPods = asm.Instructions{
	asm.LoadMem(asm.R2, asm.R1, hasTagOffset, asm.Word),
	asm.JEq.Imm(asm.R2, 0, "untagged"),
	asm.LoadMem(asm.R6, asm.R1, tagOffset, asm.Word),
	asm.And.Imm(asm.R6, tagMask),
	asm.JEq.Imm(asm.R6, 0, "untagged"),
	asm.FnSkbVlanPop.Call(),
	asm.Mov.Reg(asm.R1, asm.R6),
	asm.Add.Imm(asm.R1, firstIndex),
	asm.Mov.Imm(asm.R2, 0),
	asm.FnRedirect.Call(),
	asm.Return(),
	asm.Mov.Imm(asm.R0, passOn).WithSymbol("untagged"),
	asm.Return(),
}

// toTrunk runs on what a pod sends. A frame that cannot be tagged is dropped, or it would be taken for the node's.
func toTrunk(parent netlink.Link, tag int) asm.Instructions {
	return asm.Instructions{
		asm.Mov.Imm(asm.R2, taggedEtherType),
		asm.Mov.Imm(asm.R3, int32(tag)),
		asm.FnSkbVlanPush.Call(),
		asm.JNE.Imm(asm.R0, 0, "drop"),
		asm.Mov.Imm(asm.R1, int32(parent.Attrs().Index)),
		asm.Mov.Imm(asm.R2, 0),
		asm.FnRedirect.Call(),
		asm.Return(),
		asm.Mov.Imm(asm.R0, int32(netlink.TC_ACT_SHOT)).WithSymbol("drop"),
		asm.Return(),
	}
}

// addPair fails for as long as a pod that is ending has the tag.
func (s *sandbox) addPair(port binding.Port) error {
	mac, err := net.ParseMAC(port.MAC)
	if err != nil || port.Tag < 1 || port.Tag >= tagMask {
		return backoff.Permanent(fmt.Errorf("port %s has the MAC address %q and the VLAN %d, which cannot be used", port.ID, port.MAC, port.Tag))
	}
	pair := netlink.NewVeth(netlink.NewLinkAttrs())
	pair.Name, pair.Index, pair.MTU = fmt.Sprint("bay", port.Tag), firstIndex+port.Tag, port.MTU
	pair.PeerName, pair.PeerHardwareAddr, pair.PeerNamespace = s.ifName, mac, netlink.NsFd(s.pod.ns)
	if err := s.node.LinkAdd(pair); err != nil {
		return fmt.Errorf("making the interface %s, which another pod may still have: %w", pair.Name, err)
	}
	return nil
}

// joinTrunk switches the node's end on last.
func (s *sandbox) joinTrunk(port binding.Port) error {
	parent, err := s.node.find(port.Parent)
	if parent == nil {
		return errors.Join(fmt.Errorf("the node has no interface %s, which is to be its trunk", port.Parent), err)
	}
	end, err := s.node.LinkByIndex(firstIndex + port.Tag)
	if err != nil {
		return fmt.Errorf("finding the node's end of VLAN %d: %w", port.Tag, err)
	}
	// Otherwise a card would drop frames with the pods' addresses and tags.
	if err := errors.Join(s.node.SetPromiscOn(parent), s.node.filter(parent, toPods), s.node.filter(end, toTrunk(parent, port.Tag))); err != nil {
		return fmt.Errorf("joining VLAN %d to %s, for which the kernel needs sch_ingress and cls_bpf: %w", port.Tag, parent.Attrs().Name, err)
	}
	return s.node.LinkSetUp(end)
}

// awaitGateway gives the VLAN time to carry frames, as OVN calls a sub-port ACTIVE before it does. The pod starts in any case.
func (p place) awaitGateway(ctx context.Context, link netlink.Link, gateway netip.Addr) {
	ctx, cancel := context.WithTimeout(ctx, wiringTime)
	defer cancel()
	entry := &netlink.Neigh{LinkIndex: link.Attrs().Index, IP: gateway.AsSlice(), Flags: netlink.NTF_USE}
	_, _ = await(ctx, func() (struct{}, error) {
		known, err := p.NeighList(entry.LinkIndex, netlink.FAMILY_V4)
		if slices.ContainsFunc(known, func(n netlink.Neigh) bool { return n.IP.Equal(entry.IP) && len(n.HardwareAddr) > 0 }) {
			return struct{}{}, nil
		}
		// Anew, as the kernel would ask again only after a second.
		return struct{}{}, errors.Join(err, p.NeighDel(entry), p.NeighSet(entry), errors.New("the gateway is silent"))
	})
}

// filter runs a program on all that a link receives, in place of the last.
func (p place) filter(link netlink.Link, instructions asm.Instructions) error {
	_ = rlimit.RemoveMemlock() // only kernels before 5.11 need it, and the load then says so
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{Name: "bay_trunk", Type: ebpf.SchedCLS, Instructions: instructions, License: "MPL-2.0"})
	if err != nil {
		return err
	}
	defer program.Close()
	index := link.Attrs().Index
	err = p.QdiscAdd(&netlink.Clsact{QdiscAttrs: netlink.QdiscAttrs{LinkIndex: index, Handle: netlink.MakeHandle(0xffff, 0), Parent: netlink.HANDLE_CLSACT}})
	if err != nil && !errors.Is(err, unix.EEXIST) {
		return err
	}
	return p.FilterReplace(&netlink.BpfFilter{
		FilterAttrs: netlink.FilterAttrs{LinkIndex: index, Parent: netlink.HANDLE_MIN_INGRESS, Handle: 1, Priority: filterPriority, Protocol: unix.ETH_P_ALL},
		Fd:          program.FD(), Name: "bay-trunk", DirectAction: true,
	})
}
