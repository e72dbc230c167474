package simcloud

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// The microversions at which something that the simulator serves changes.
const (
	novaSoftPolicies  = 15
	novaDescription   = 19
	novaTagFilters    = 26
	novaNeedsNetworks = 37
	novaInlineFlavor  = 47
	novaTagsAtCreate  = 52
	novaSinglePolicy  = 64
	novaVolumeType    = 67
)

var zones = []string{"nova", "zone-b"}

type nova struct {
	flavors      table[*flavor]
	servers      table[*server]
	serverGroups table[*serverGroup]

	failServer  func(name string) bool
	serverFault string
}

// novaError is also Cinder's.
func novaError(e *apiError) any {
	name, ok := map[int]string{
		http.StatusBadRequest:         "badRequest",
		http.StatusForbidden:          "forbidden",
		http.StatusNotFound:           "itemNotFound",
		http.StatusConflict:           "conflictingRequest",
		http.StatusTooManyRequests:    "overLimit",
		http.StatusNotImplemented:     "notImplemented",
		http.StatusServiceUnavailable: "serviceUnavailable",
	}[e.status]
	if !ok {
		name = "computeFault"
	}
	return object{name: object{"code": e.status, "message": e.message}}
}

func unexpectedProperty(field string) error {
	return badRequest("Additional properties are not allowed ('%s' was unexpected)", field)
}

// invalidField repeats the value, however large or secret, as Nova's schema errors do.
func invalidField(field, value, problem string) error {
	return badRequest("Invalid input for field/attribute %s. Value: %[2]s. '%[2]s' %s", field, value, problem)
}

func (c *Cloud) serveNova(mux *http.ServeMux) {
	s := c.newService(mux, "compute", novaError)
	s.prepare = c.negotiateMicroversion

	version := s.version("v2.1", "CURRENT", "/v2.1/")
	version["min_version"], version["version"] = "2.1", fmt.Sprintf("2.%d", c.cfg.NovaMinor)
	s.handleVersions("", http.StatusOK, object{"versions": []object{version}})
	s.handleVersions("/v2.1", http.StatusOK, object{"version": version})

	s.handle("GET /v2.1/limits", http.StatusOK, c.showNovaLimits)
	s.handle("GET /v2.1/os-availability-zone", http.StatusOK, listZones)
	c.serveFlavors(s)
	serveKeypairs(s)
	c.serveServerGroups(s)
	c.serveServers(s)
}

func (c *Cloud) negotiateMicroversion(r *request) error {
	asked, ok := strings.CutPrefix(r.Header.Get("OpenStack-API-Version"), "compute ")
	if !ok {
		asked = r.Header.Get("X-OpenStack-Nova-API-Version")
	}
	switch asked {
	case "":
		r.microversion = 1
	default:
		minor, err := strconv.Atoi(strings.TrimPrefix(asked, "2."))
		if err != nil || minor < 1 || minor > c.cfg.NovaMinor {
			return refuse(http.StatusNotAcceptable, "Version %s is not supported by the API. Minimum is 2.1 and maximum is 2.%d.", asked, c.cfg.NovaMinor)
		}
		r.microversion = minor
	}
	r.reply.Set("OpenStack-API-Version", fmt.Sprintf("compute 2.%d", r.microversion))
	return nil
}

func listZones(*request) (any, error) {
	return object{"availabilityZoneInfo": mapped(zones, func(name string) object {
		return object{"zoneName": name, "zoneState": object{"available": true}, "hosts": nil}
	})}, nil
}
