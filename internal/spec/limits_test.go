package spec

import (
	"fmt"
	"strings"
	"testing"
)

func TestLimitsAdmitThemselvesAndRefuseOneMore(t *testing.T) {
	numbered := func(format string, n int) (keys []string, set map[string]string) {
		set = map[string]string{}
		for i := range n {
			keys, set[fmt.Sprintf(format, i)] = append(keys, fmt.Sprintf(format, i)), "a"
		}
		return keys, set
	}
	for _, tt := range []struct {
		at    string
		limit int
		set   func(*Cluster, int)
	}{
		{"node_groups", maxGroups, func(c *Cluster, n int) {
			c.NodeGroups = map[string]NodeGroup{}
			for i := range n {
				c.NodeGroups[fmt.Sprint("g", i)] = NodeGroup{}
			}
		}},
		{"node_labels", maxItems, func(c *Cluster, n int) { _, c.NodeLabels = numbered("l%d", n) }},
		{"node_taints", maxItems, func(c *Cluster, n int) { c.NodeTaints, _ = numbered("t%d:NoSchedule", n) }},
		{"security_groups", maxItems, func(c *Cluster, n int) { c.SecurityGroups, _ = numbered("g%d", n) }},
		{"secret_files", maxItems, func(c *Cluster, n int) { _, c.SecretFiles = numbered("/%d", n) }},
		{"labels", maxLabelBytes, func(c *Cluster, n int) {
			c.Labels = map[string]string{KubeletOptions: "--a=" + strings.Repeat("b", n-len(KubeletOptions+"--a="))}
		}},
		{"template.pre_join_commands", maxTextBytes, func(c *Cluster, n int) { c.Template.PreJoinCommands = []string{strings.Repeat("#", n)} }},
	} {
		c := Cluster{Name: "prod", Template: Template{COE: Kubernetes, Image: "node"}}
		tt.set(&c, tt.limit)
		if p := c.Validate(nil); p.HasError() {
			t.Errorf("%s at its limit: %v", tt.at, p)
		}
		tt.set(&c, tt.limit+1)
		if p := c.Validate(nil); len(p) != 1 || p[0].Path.String() != tt.at || !strings.Contains(p[0].Detail, fmt.Sprint("the limit is ", tt.limit)) {
			t.Errorf("%s past its limit: %v", tt.at, p)
		}
	}
}
