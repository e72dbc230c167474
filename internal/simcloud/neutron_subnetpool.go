package simcloud

import (
	"net/http"
	"net/netip"
)

type subnetPool struct {
	standardAttrs
	Prefixes    []netip.Prefix `json:"prefixes"`
	DefaultBits int            `json:"default_prefixlen,string"`
	MinBits     int            `json:"min_prefixlen,string"`
	MaxBits     int            `json:"max_prefixlen,string"`
	IPVersion   int            `json:"ip_version"`
}

type subnetPoolCreate struct {
	creation
	Prefixes    []netip.Prefix `json:"prefixes"`
	DefaultBits int            `json:"default_prefixlen"`
	MinBits     int            `json:"min_prefixlen"`
}

func (c *Cloud) serveSubnetPools(s *service) {
	c.subnetPools = collection[*subnetPool]{
		kind: "subnetpool", sample: &subnetPool{},
		notFoundKind: "SubnetPoolNotFound", notFound: "Subnet pool %s could not be found.",
		inUse: func(p *subnetPool) error {
			if c.subnets.has(func(s *subnet) bool { return s.PoolID == p.ID }) {
				return refuseAs(http.StatusBadRequest, "SubnetPoolDeleteError", "Unable to delete subnet pool: Subnet pool has existing allocations.")
			}
			return nil
		},
	}
	c.subnetPools.serve(s)
	serveCreate(s, &c.subnetPools, func(r *request, in subnetPoolCreate) (*subnetPool, error) {
		if len(in.Prefixes) != 1 || in.DefaultBits < in.MinBits {
			return nil, refuse(http.StatusNotImplemented, "The simulated cloud takes a subnet pool only with one prefix and a default length.")
		}
		bits := in.Prefixes[0].Addr().BitLen()
		return &subnetPool{
			standardAttrs: in.attrs(r), Prefixes: in.Prefixes, DefaultBits: in.DefaultBits, MinBits: in.MinBits, MaxBits: bits, IPVersion: map[int]int{32: 4, 128: 6}[bits],
		}, nil
	}, nil)
	serveUpdate(s, &c.subnetPools, func(*request, *subnetPool, texts) error { return nil })
}

func (c *Cloud) nextRange(r *request, poolID string) (netip.Prefix, error) {
	pool, err := c.subnetPools.find(r, poolID)
	if err != nil {
		return netip.Prefix{}, err
	}
	whole := pool.Prefixes[0]
	for next := netip.PrefixFrom(whole.Addr(), pool.DefaultBits); whole.Contains(next.Addr()); next = netip.PrefixFrom(lastAddress(next).Next(), pool.DefaultBits) {
		if !c.subnets.has(func(s *subnet) bool { return s.PoolID == poolID && s.CIDR == next }) {
			return next, nil
		}
	}
	return netip.Prefix{}, refuseAs(http.StatusInternalServerError, "SubnetAllocationError", "Failed to allocate subnet: Insufficient prefix space to allocate subnet size /%d.", pool.DefaultBits)
}
