package acceptance

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servergroups"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/subnetpools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
	"github.com/gophercloud/gophercloud/v2/pagination"
)

// footprint is what one cluster adds to a project that others use meanwhile:
// each new object that mentions the cluster's name, or another such object.
// That takes in what has no ownership tag, such as boot volumes and Octavia's ports.
type footprint struct {
	cloud   *project
	before  map[string]object
	clues   []string
	objects map[string]object
}

type object struct{ kind, text string }

func newFootprint(cloud *project, name string) *footprint {
	return &footprint{cloud: cloud, clues: []string{name}, objects: map[string]object{}}
}

func (f *footprint) begin(t *testing.T) {
	t.Helper()
	f.before = f.cloud.inventory(t)
}

// trace takes note of the cluster's objects, and returns those that exist now.
func (f *footprint) trace(t *testing.T) map[string]object {
	t.Helper()
	now, present := f.cloud.inventory(t), map[string]object{}
	for grown := true; grown; {
		grown = false
		for id, o := range now {
			_, old := f.before[id]
			if old || !slices.ContainsFunc(f.clues, func(clue string) bool { return strings.Contains(o.text, clue) }) {
				continue
			}
			present[id] = o
			if _, known := f.objects[id]; !known {
				f.objects[id], f.clues, grown = o, append(f.clues, id), true
			}
		}
	}
	return present
}

// ids lists the objects of a kind that the cluster has ever had.
func (f *footprint) ids(kind string) []string {
	var ids []string
	for id, o := range f.objects {
		if o.kind == kind {
			ids = append(ids, id)
		}
	}
	return ids
}

// anyPresent returns the ID of an object of a kind that mentions the text.
func (f *footprint) anyPresent(t *testing.T, kind, text string) string {
	t.Helper()
	for id, o := range f.trace(t) {
		if o.kind == kind && strings.Contains(o.text, text) {
			return id
		}
	}
	t.Fatalf("the cluster has no %s with %q", kind, text)
	return ""
}

func (f *footprint) checkGone(t *testing.T) {
	t.Helper()
	if len(f.ids("servers"))+len(f.ids("loadbalancers")) == 0 || len(f.ids("ports")) == 0 {
		t.Fatal("the cluster's servers and ports were never seen, so a leak would not be either")
	}
	// Nova deletes a boot volume after the server has gone.
	eventually(t, "the project to be as it was", func() error {
		var left []string
		for id, o := range f.trace(t) {
			left = append(left, o.kind+"/"+id)
		}
		if len(left) > 0 {
			return fmt.Errorf("destroy left %v", left)
		}
		return nil
	})
}

// inventory returns the project's objects by ID.
func (p *project) inventory(t *testing.T) map[string]object {
	t.Helper()
	lists := map[string]pagination.Pager{
		"servers":         servers.List(p.nova, nil),
		"server_groups":   servergroups.List(p.nova, nil),
		"networks":        networks.List(p.neutron, networks.ListOpts{ProjectID: p.id}),
		"subnets":         subnets.List(p.neutron, subnets.ListOpts{ProjectID: p.id}),
		"subnetpools":     subnetpools.List(p.neutron, subnetpools.ListOpts{ProjectID: p.id}),
		"routers":         routers.List(p.neutron, routers.ListOpts{ProjectID: p.id}),
		"ports":           ports.List(p.neutron, ports.ListOpts{ProjectID: p.id}),
		"security_groups": groups.List(p.neutron, groups.ListOpts{ProjectID: p.id}),
		"floatingips":     floatingips.List(p.neutron, floatingips.ListOpts{ProjectID: p.id}),
	}
	if p.octavia != nil {
		lists["loadbalancers"] = loadbalancers.List(p.octavia, nil)
	}
	if p.cinder != nil {
		lists["volumes"] = volumes.List(p.cinder, nil)
	}
	all := map[string]object{}
	for kind, list := range lists {
		var body map[string]json.RawMessage
		page := must(list.AllPages(t.Context()))(t)
		noError(t, json.Unmarshal(must(json.Marshal(page.GetBody()))(t), &body))
		if body[kind] == nil {
			continue
		}
		var items []map[string]any
		noError(t, json.Unmarshal(body[kind], &items))
		for _, item := range items {
			all[fmt.Sprint(item["id"])] = object{kind, fmt.Sprint(item)}
		}
	}
	return all
}
