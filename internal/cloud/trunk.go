package cloud

import (
	"context"
	"fmt"
	"net/http"
	"slices"
)

// SubPortOwner is the device owner of a port that a trunk carries.
const SubPortOwner = "trunk:subport"

// Trunk lets a server's port carry other ports, each on a VLAN.
type Trunk struct {
	Object
	SubPorts []SubPort `json:"sub_ports"`
}

// SubPort is one of those.
type SubPort struct {
	PortID string `json:"port_id"`
	VLAN   int    `json:"segmentation_id"`
}

// Carries reports whether the port is one of the trunk's.
func (t Trunk) Carries(portID string) bool {
	return slices.ContainsFunc(t.SubPorts, func(s SubPort) bool { return s.PortID == portID })
}

// CreateTrunk returns the port as the parent of a trunk with its ownership tag. Open vSwitch's agent takes only one that no server has.
func (c *Client) CreateTrunk(ctx context.Context, parent Port) (Port, error) {
	made, err := createIn[Trunk](ctx, c, Trunks, "trunk "+parent.Name, object{"name": parent.Name, "description": parent.OwnerTag, "port_id": parent.ID})
	parent.Trunk.ID = made.ID
	return parent, err
}

// GetTrunk returns a port's, or the zero one.
func (c *Client) GetTrunk(ctx context.Context, parent Port) (Trunk, error) {
	if parent.Trunk.ID == "" {
		return Trunk{}, nil
	}
	trunk, err := getIn[Trunk](ctx, c, Trunks, parent.Trunk.ID)
	return trunk, ignoreNotFound(err)
}

// DeleteTrunk returns the port without the one that CreateTrunk has given it. The sub-ports stay.
func (c *Client) DeleteTrunk(ctx context.Context, parent Port) (Port, error) {
	trunk, err := c.GetTrunk(ctx, parent)
	if err != nil || trunk.ID == "" || trunk.OwnerTag.Owner != parent.OwnerTag.Owner {
		return parent, err
	}
	parent.Trunk.ID = ""
	return parent, c.Delete(ctx, Trunks, trunk.Object)
}

// DeletePort deletes its trunk first, as Neutron demands.
func (c *Client) DeletePort(ctx context.Context, p Port) error {
	if _, err := c.DeleteTrunk(ctx, p); err != nil {
		return err
	}
	return c.Delete(ctx, Ports, p.Object)
}

// AddSubPorts adds all or none.
func (c *Client) AddSubPorts(ctx context.Context, t Trunk, added []SubPort) error {
	fields := make([]object, len(added))
	for i, s := range added {
		fields[i] = object{"port_id": s.PortID, "segmentation_type": "vlan", "segmentation_id": s.VLAN}
	}
	return c.changeSubPorts(ctx, t, "add", fields)
}

// RemoveSubPorts passes over those that the trunk does not carry.
func (c *Client) RemoveSubPorts(ctx context.Context, t Trunk, portIDs ...string) error {
	var fields []object
	for _, id := range portIDs {
		if t.Carries(id) {
			fields = append(fields, object{"port_id": id})
		}
	}
	return c.changeSubPorts(ctx, t, "remove", fields)
}

func (c *Client) changeSubPorts(ctx context.Context, t Trunk, verb string, subPorts []object) error {
	if len(subPorts) == 0 {
		return nil
	}
	return c.neutron.send(ctx, request{
		doing: fmt.Sprintf("changing %d sub-ports of trunk %s", len(subPorts), t.Name), method: http.MethodPut,
		path: "trunks/" + t.ID + "/" + verb + "_subports", body: object{"sub_ports": subPorts},
	}, nil)
}
