package simcloud

import "net/http"

type flavor struct {
	resource
	VCPUs, RAM, Disk int
}

func (f *flavor) view() object {
	return object{
		"id": f.ID, "name": f.Name, "vcpus": f.VCPUs, "ram": f.RAM, "disk": f.Disk, "swap": "",
		"OS-FLV-EXT-DATA:ephemeral": 0, "os-flavor-access:is_public": true,
	}
}

func (c *Cloud) serveFlavors(s *service) {
	for name, f := range map[string]*flavor{
		"m1.tiny":   {VCPUs: 1, RAM: 512, Disk: 1},
		"m1.small":  {VCPUs: 1, RAM: 2048, Disk: 20},
		"m1.medium": {VCPUs: 2, RAM: 4096, Disk: 40},
		"m1.large":  {VCPUs: 4, RAM: 8192, Disk: 80},
		"m1.xlarge": {VCPUs: 8, RAM: 16384, Disk: 160},
	} {
		f.resource = newResource(operatorProject, name, "", nil)
		c.flavors.add(f)
	}
	s.handle("GET /v2.1/flavors/detail", http.StatusOK, func(r *request) (any, error) {
		found, next := page(c, r, c.flavors.rows, everything)
		return c.listing(r, "flavors", mapped(found, (*flavor).view), next), nil
	})
	s.handle("GET /v2.1/flavors/{id}", http.StatusOK, func(r *request) (any, error) {
		f, ok := c.flavors.get(r.id())
		if !ok {
			return nil, refuse(http.StatusNotFound, "Flavor %s could not be found.", r.id())
		}
		return object{"flavor": f.view()}, nil
	})
}
