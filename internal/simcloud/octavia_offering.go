package simcloud

import (
	"net/http"
	"slices"
)

// The operator offers one flavor and one zone, both with profiles for "amphora", and has disabled another of each.
const (
	balancerFlavorID = "5f1d0c6e-8a43-4b7e-9d21-7c3a9e40b6f2"
	balancerFlavor   = "ha"
	balancerZone     = "lb-zone"
)

func (c *Cloud) hasOfferings() bool { return slices.Contains(c.cfg.OctaviaProviders, providerAmphora) }

func (c *Cloud) serveOfferings(s *service) {
	list := func(key string, items ...object) handler {
		return func(r *request) (any, error) {
			query, found := r.URL.Query(), []object{}
			for _, item := range items {
				if _, ok := unknownFilter(query, item); ok {
					return nil, badRequest("One or more arguments are either duplicate or invalid")
				}
				matches := c.hasOfferings()
				for field, value := range item {
					matches = matches && (!query.Has(field) || matchesValue(value, query.Get(field)))
				}
				if matches {
					found = append(found, item)
				}
			}
			return object{key: found}, nil
		}
	}
	s.handle("GET /v2.0/lbaas/flavors", http.StatusOK, list("flavors",
		object{"id": balancerFlavorID, "name": balancerFlavor, "description": "", "enabled": true},
		object{"id": "0c9b7a52-31de-4f68-b0a4-e25d86c1f973", "name": "retired", "description": "", "enabled": false}))
	s.handle("GET /v2.0/lbaas/availabilityzones", http.StatusOK, list("availability_zones",
		object{"name": balancerZone, "description": "", "enabled": true},
		object{"name": "retired", "description": "", "enabled": false}))
}

// checkOfferings takes a flavor by its ID only, and a zone by its name.
func (c *Cloud) checkOfferings(p provider, flavorID, zone string) error {
	switch {
	case flavorID != "" && (flavorID != balancerFlavorID || !c.hasOfferings()):
		return badRequest("Validation failure: Invalid flavor_id.")
	case flavorID != "" && p != providerAmphora:
		return badRequest("Flavor '%s' is not compatible with provider '%s'", flavorID, p)
	case zone != "" && (zone != balancerZone || !c.hasOfferings()):
		return badRequest("Validation failure: Invalid availability zone.")
	case zone != "" && p != providerAmphora:
		return refuse(http.StatusNotImplemented, "Provider '%s' does not support a requested action: This provider does not support validating availability zones.", p)
	}
	return nil
}
