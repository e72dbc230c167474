package provider_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestServiceFollowsAClustersWorkersWithNoChangeOfItsOwn(t *testing.T) {
	s := newShell(t)
	service := func(arguments string) string {
		return strings.Replace(serviceOnProd, "endpoints = bay_cluster.prod.node_private_addresses", arguments, 1)
	}
	reaches := func(group string) {
		t.Helper()
		behind := slices.DeleteFunc(s.Behind(s.attribute("floating_ip")), func(id string) bool { return strings.HasPrefix(id, "lb-") })
		s.equal("the servers behind the service", slices.Sorted(slices.Values(behind)), slices.Sorted(maps.Values(s.servers(group))))
	}
	s.apply(s.config("", "node_count = 2") + serviceOnProd)
	following := service("cluster_id = bay_cluster.prod.id")
	s.apply(s.config("", "node_count = 2") + following)
	for _, count := range []string{"3", "1"} {
		s.said(s.apply(s.config("", "node_count = "+count)+following), "0 added, 1 changed")
		reaches("worker")
		s.succeeds("plan", "-detailed-exitcode")
	}
	s.apply(s.config("", "node_groups = { edge = {} }") + service("cluster_id = bay_cluster.prod.id\nworker_group = \"edge\""))
	reaches("edge")

	s.write("main.tf", s.config("", "node_groups = { edge = {} }")+service(`cluster_id = "00000000-0000-4000-8000-000000000000"`))
	s.applyFails("no cluster with the ID")
	reaches("edge")
}
