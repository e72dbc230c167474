package spec

import (
	"cmp"
	"strconv"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

// maxAttachments leaves a server slots for its disks.
const maxAttachments = 8

// Attachment is a further port that each node of a group has.
type Attachment struct {
	// Either may be empty. Without a Subnet, Neutron chooses.
	Network        string   `json:"network,omitempty"`
	Subnet         string   `json:"subnet,omitempty"`
	VNICType       string   `json:"vnic_type,omitempty"`
	SecurityGroups []string `json:"security_groups,omitempty"`
	PortSecurity   *bool    `json:"port_security_enabled,omitempty"`
}

// Place names where the port is.
func (a Attachment) Place() string { return a.Network + "/" + a.Subnet }

var checkVNICType = label.OneOf("normal", "direct", "direct-physical", "macvtap", "baremetal", "virtio-forwarder", "vdpa", "remote-managed")

func settleAttachments(given []Attachment) (all []Attachment) {
	for _, a := range given {
		a.VNICType, a.SecurityGroups = cmp.Or(a.VNICType, "normal"), nameSet(a.SecurityGroups)
		all = append(all, a)
	}
	return all
}

func (v *validator) attachments(at Path, given []Attachment) {
	if len(given) > maxAttachments {
		v.Errorf(at, "Too many networks", "A group can have %d further networks, and this one has %d. Remove some.", maxAttachments, len(given))
	}
	for i, a := range given {
		at := at.At(strconv.Itoa(i))
		if a.Network+a.Subnet == "" && v.Known(at.At("network"), at.At("subnet")) {
			v.Errorf(at, "Missing value", "%s has neither a network nor a subnet. Give it one.", at)
		}
		if v.check(at.At("vnic_type"), a.VNICType, checkVNICType); a.PortSecurity != nil && !*a.PortSecurity && len(a.SecurityGroups) > 0 {
			v.Errorf(at, "Security groups without port security", "%s has security groups, which work only with port security. Remove them, or port_security_enabled.", at)
		}
	}
}
