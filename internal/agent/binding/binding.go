// Package binding is the annotation by which the watcher tells the CNI plugin which port a pod has.
package binding

import (
	"encoding/json"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Annotation holds a Port as JSON. It is a stored format.
const Annotation = "terraform-provider-bay/port"

// The ways in which a port reaches its node.
const (
	// Interface is one of the server's own.
	Interface = "interface"
	// VLAN is on the node's trunk.
	VLAN = "vlan"
)

// Port is a pod's port.
type Port struct {
	// Pod is the UID of the pod, which nobody knows before it is made.
	Pod     types.UID    `json:"pod"`
	Binding string       `json:"binding"`
	ID      string       `json:"id"`
	MAC     string       `json:"mac"`
	Address netip.Prefix `json:"address"`
	Gateway netip.Addr   `json:"gateway"`
	MTU     int          `json:"mtu"`
	// These are set in a dual-stack cluster.
	IPv6        netip.Prefix `json:"ipv6,omitzero"`
	IPv6Gateway netip.Addr   `json:"ipv6_gateway,omitzero"`
	// Tag is the VLAN's, and Parent the MAC address of the interface that carries it.
	Tag    int    `json:"tag,omitempty"`
	Parent string `json:"parent,omitempty"`
}

// Route is an address of a pod, with its way out.
type Route struct {
	Address netip.Prefix
	Gateway netip.Addr
}

// Routes has one for each of the port's families.
func (p Port) Routes() []Route {
	if p.IPv6.IsValid() {
		return []Route{{p.Address, p.Gateway}, {p.IPv6, p.IPv6Gateway}}
	}
	return []Route{{p.Address, p.Gateway}}
}

// Of returns a pod's port. An annotation that came with the pod, as from a backup, does not count.
func Of(pod *corev1.Pod) (port Port, bound bool) {
	if json.Unmarshal([]byte(pod.Annotations[Annotation]), &port) != nil || port.Pod != pod.UID || port.ID == "" {
		return Port{}, false
	}
	return port, true
}

func (p Port) String() string {
	text, _ := json.Marshal(p) // plain data cannot fail
	return string(text)
}
