package simcloud

import (
	"net/http"
	"slices"

	"github.com/samber/lo"
)

const ownerSubPort = "trunk:subport"

type trunk struct {
	standardAttrs
	PortID   string    `json:"port_id"`
	SubPorts []subPort `json:"sub_ports"`
}

type subPort struct {
	PortID string `json:"port_id"`
	Type   string `json:"segmentation_type"`
	ID     int    `json:"segmentation_id"`
}

type trunkDetails struct {
	ID string `json:"trunk_id"`
}

type trunkCreate struct {
	creation
	PortID   string    `json:"port_id"`
	SubPorts []subPort `json:"sub_ports"`
}

// serveTrunks is as strict as Open vSwitch's agent, which takes no parent that a server has.
func (c *Cloud) serveTrunks(s *service) {
	c.trunks = collection[*trunk]{
		kind: "trunk", sample: &trunk{}, notFoundKind: "TrunkNotFound", notFound: "Trunk %s could not be found.",
		inUse: func(t *trunk) error {
			if parent, found := c.ports.get(t.PortID); found && parent.DeviceID != "" {
				return conflict("TrunkInUse", "Trunk %s is currently in use.", t.ID)
			}
			return nil
		},
		release: func(t *trunk) {
			if parent, found := c.ports.get(t.PortID); found {
				parent.Trunk = nil
			}
			c.bindSubPorts(t.SubPorts, false)
		},
	}
	c.trunks.serve(s)
	serveCreate(s, &c.trunks, func(r *request, in trunkCreate) (*trunk, error) {
		parent, err := c.freePort(r, in.PortID)
		if err != nil {
			return nil, err
		}
		t := &trunk{standardAttrs: in.attrs(r), PortID: parent.ID, SubPorts: []subPort{}}
		parent.Trunk = &trunkDetails{t.ID}
		return t, c.addSubPorts(r, t, in.SubPorts)
	}, nil)
	s.handle("PUT /v2.0/trunks/{id}/add_subports", http.StatusOK, c.changeSubPorts(c.addSubPorts))
	s.handle("PUT /v2.0/trunks/{id}/remove_subports", http.StatusOK, c.changeSubPorts(c.removeSubPorts))
}

func (c *Cloud) freePort(r *request, id string) (*port, error) {
	p, err := c.ports.find(r, id)
	if err == nil && (p.DeviceID != "" || p.carried || p.Trunk != nil) {
		err = conflict("TrunkPortInUse", "Port %s is currently in use and is not eligible for use in a trunk.", id)
	}
	return p, err
}

func (c *Cloud) changeSubPorts(change func(*request, *trunk, []subPort) error) handler {
	return func(r *request) (any, error) {
		var in []subPort
		t, err := c.trunks.target(r, "update")
		if err == nil {
			err = unwrap(r.body, "sub_ports", &in, unrecognizedAttribute)
		}
		if err == nil {
			err = change(r, t, in)
		}
		return t, err
	}
}

func (c *Cloud) addSubPorts(r *request, t *trunk, added []subPort) error {
	all := append([]subPort{}, t.SubPorts...)
	for _, s := range added {
		if _, err := c.freePort(r, s.PortID); err != nil {
			return err
		}
		if s.Type != "vlan" || s.ID < 1 || s.ID > 4094 {
			return invalidInput("segmentation_id %d is not in range for segmentation_type %s", s.ID, s.Type)
		}
		if slices.ContainsFunc(all, func(other subPort) bool { return other.ID == s.ID }) {
			return conflict("DuplicateSubPort", "segmentation_type %s and segmentation_id %d already in use on trunk %s.", s.Type, s.ID, t.ID)
		}
		all = append(all, s)
	}
	t.SubPorts = all
	c.bindSubPorts(added, true)
	return nil
}

func (c *Cloud) removeSubPorts(_ *request, t *trunk, removed []subPort) error {
	left := slices.DeleteFunc(slices.Clone(t.SubPorts), func(s subPort) bool {
		return slices.ContainsFunc(removed, func(gone subPort) bool { return gone.PortID == s.PortID })
	})
	if len(left)+len(removed) != len(t.SubPorts) {
		return refuseAs(http.StatusNotFound, "SubPortNotFound", "SubPort on trunk %s could not be found.", t.ID)
	}
	t.SubPorts = left
	c.bindSubPorts(removed, false)
	return nil
}

// bindSubPorts leaves the device owner on those that go, as that agent does.
func (c *Cloud) bindSubPorts(all []subPort, carried bool) {
	for _, s := range all {
		if p, found := c.ports.get(s.PortID); found {
			p.carried = carried
			p.bind("", ownerSubPort, lo.Ternary(carried, statusActive, statusDown))
		}
	}
}
