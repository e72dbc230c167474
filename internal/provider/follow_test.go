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
		s.equal("the servers behind the service", slices.Sorted(slices.Values(s.Behind(s.attribute("floating_ip")))), slices.Sorted(maps.Values(s.servers(group))))
	}
	s.apply(s.config("", "node_count = 2") + serviceOnProd)
	following := service("cluster_id = bay_cluster.prod.id")
	s.apply(s.config("", "node_count = 2") + following)
	for _, count := range []string{"3", "1"} {
		s.said(s.apply(s.config("", "node_count = "+count)+following), "0 added, 1 changed")
		reaches("worker")
	}
	s.apply(s.config("", "node_groups = { edge = {} }") + service("cluster_id = bay_cluster.prod.id\nnode_group = \"edge\""))
	reaches("edge")

	s.write("main.tf", s.config("", "node_groups = { edge = {} }")+service("cluster_id = \"none\""))
	s.applyFails("no cluster with the ID none")
	reaches("edge")
}
