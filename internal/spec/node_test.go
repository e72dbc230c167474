package spec

import "testing"

func TestNamesLeadBackToTheirNodes(t *testing.T) {
	s := Cluster{Name: "My_Prod", NodeGroups: map[string]NodeGroup{"a-1": {}, "t1": {}}, Labels: map[string]string{AvailabilityZone: "x,y,z"}}.Settle(nil)
	for name, want := range map[string]Node{
		"my-prod-master-11": s.Replacement(s.Node(MasterGroup, 1)),
		"my-prod-master-1":  s.Replacement(s.Node(MasterGroup, 11)),
		"my-prod-a-1-20":    s.Node("a-1", 20),
		"my-prod-t1-t0":     s.SurgeNode("t1", 0),
		"my-prod-gone-0":    {Name: "my-prod-gone-0", Group: "gone"},
		"my-prod-worker-01": {},
		"my-prod-3":         {},
		"other-worker-0":    {},
	} {
		if got, ok := s.NodeNamed(name); got != want || ok != (want.Name == name) {
			t.Errorf("%s is %+v, %t; want %+v", name, got, ok, want)
		}
	}
	if zone := s.Node(MasterGroup, 11).Zone; zone != "y" {
		t.Errorf("the replacement of the master in y is in %s", zone)
	}
}

func TestVersionRules(t *testing.T) {
	for _, test := range []struct {
		from, to         string
		upgrade, kubelet bool
	}{
		{"v1.33.9", "v1.33.10", true, true},
		{"v1.33.4", "v1.34.0", true, true},
		{"v1.33.4", "v1.36.0", false, true},
		{"v1.33.4", "v1.37.0", false, false},
		{"v1.34.3", "v1.34.2", false, false},
	} {
		if upgrade, kubelet := CheckUpgrade(test.from, test.to), CheckKubelet(test.from, test.to); (upgrade == nil) != test.upgrade || (kubelet == nil) != test.kubelet {
			t.Errorf("%+v gives %v and %v", test, upgrade, kubelet)
		}
	}
}

func TestOnlyDefaultTagsStepBackOnTheWayToARelease(t *testing.T) {
	defaults := DefaultsAt(nil, "v1.36.8")
	c := Cluster{Name: "prod", Template: Template{COE: Kubernetes, Image: "node"}, Labels: map[string]string{KubeTag: "v1.36.8"}}
	for _, want := range []string{"", "3.6.16-0"} {
		if got := c.Settle(defaults).At("v1.35.12").Labels[EtcdTag]; got != want {
			t.Errorf("with the labels %v, etcd_tag is %q at 1.35, want %q", c.Labels, got, want)
		}
		c.Labels[EtcdTag] = "3.6.16-0"
	}
}
