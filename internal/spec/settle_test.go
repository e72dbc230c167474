package spec

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestLabelPrecedence(t *testing.T) {
	config := valid()
	config.Template.NetworkDriverSpec = &Driver{Driver: "flannel", Labels: map[string]string{"flannel_backend": "udp", "flannel_tag": "driver", "flannel_cni_tag": "driver"}}
	config.Template.Labels = map[string]string{"flannel_tag": "template", "flannel_cni_tag": "template"}
	config.Labels = map[string]string{"flannel_cni_tag": "cluster"}

	for merge, want := range map[bool][]string{true: {"udp", "template", "cluster"}, false: {"udp", "driver", "cluster"}} {
		config.MergeLabels = &merge
		labels := config.Settle(nil).Labels
		if diff := cmp.Diff(want, []string{labels["flannel_backend"], labels["flannel_tag"], labels["flannel_cni_tag"]}); diff != "" {
			t.Errorf("merge_labels = %t (-want +got):\n%s", merge, diff)
		}
	}
}

func TestNodesOfEveryGroup(t *testing.T) {
	config := valid()
	config.Name, config.Flavor, config.Template.Flavor, config.NodeCount = "My_k8s.eu", "own", "shared", new(3)
	config.Labels = map[string]string{AvailabilityZone: "a,b"}
	config.NodeGroups = map[string]NodeGroup{"gpu": {Flavor: "g", Image: "cuda", AvailabilityZones: []string{"c"}}, "idle": {NodeCount: new(0)}}
	want := []Node{
		{Name: "my-k8s-eu-master-0", Group: "master", Image: "node", Flavor: "m1.small", Zone: "a"},
		{Name: "my-k8s-eu-worker-0", Group: "worker", Image: "node", Flavor: "own", Zone: "a"},
		{Name: "my-k8s-eu-worker-1", Group: "worker", Index: 1, Image: "node", Flavor: "own", Zone: "b"},
		{Name: "my-k8s-eu-worker-2", Group: "worker", Index: 2, Image: "node", Flavor: "own", Zone: "a"},
		{Name: "my-k8s-eu-gpu-0", Group: "gpu", Image: "cuda", Flavor: "g", Zone: "c"},
	}
	if diff := cmp.Diff(want, config.Settle(nil).Nodes()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestClustersNetworkNeverPairsWithTemplatesSubnet(t *testing.T) {
	config := valid()
	config.Template.FixedNetwork, config.Template.FixedSubnet, config.FixedNetwork = "shared", "shared-v4", "own"
	if s := config.Settle(nil); s.FixedNetwork != "own" || s.FixedSubnet != "" {
		t.Errorf("got %q and %q, want the cluster's network alone", s.FixedNetwork, s.FixedSubnet)
	}
}
