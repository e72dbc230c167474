package infra

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/netdriver"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func exposure(config spec.Cluster) []string {
	config.Name = "prod"
	p := &task.Plan{Cluster: unbuilt(config)}
	PlanFoundation(p)
	return p.Changes().Where(func(c reconcile.Change) bool { return c.Kind == ruleKind }).Lines()
}

func unbuilt(config spec.Cluster) *model.Cluster {
	return model.New(model.State{Applied: model.Spec{Settings: config.Settle(nil)}})
}

func TestDefaultExposure(t *testing.T) {
	want := []string{
		"open icmp on the masters to 10.0.0.0/24",
		"open tcp 10250 on the masters to masters, workers",
		"open tcp 6443 on the masters to 10.0.0.0/24",
		"open tcp 2379-2380 on the masters to masters",
		"open udp 8472 on the masters to masters, workers",
		"open icmp on the workers to 10.0.0.0/24",
		"open tcp 10250 on the workers to masters, workers",
		"open tcp 30000-32767 on the workers to 10.0.0.0/24",
		"open udp 30000-32767 on the workers to 10.0.0.0/24",
		"open udp 8472 on the workers to masters, workers",
	}
	if diff := cmp.Diff(want, exposure(spec.Cluster{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestExposureFollowsTheSettings(t *testing.T) {
	for want, config := range map[string]spec.Cluster{
		"open tcp 8443 on the masters to 10.0.0.0/24, 0.0.0.0/0":        {MasterLBEnabled: new(false), Template: spec.Template{APIServerPort: new(8443)}},
		"open udp 8285 on the workers to masters, workers":              {Labels: map[string]string{"flannel_backend": "udp"}},
		"open tcp on the workers to masters, workers":                   {Labels: map[string]string{spec.HostPorts: "true"}},
		"open icmp on the workers to 192.0.2.0/24, 10.0.0.0/24":         {Labels: map[string]string{spec.ICMPSources: "192.0.2.0/24"}},
		"open tcp 30000-32767 on the workers to 0.0.0.0/0, 10.0.0.0/24": {Labels: map[string]string{spec.OctaviaProvider: "ovn"}},
		"open tcp 30000-32767 on the workers to 10.0.0.0/24":            {FloatingIPEnabled: new(true), Labels: map[string]string{spec.OctaviaProvider: "ovn"}},
		"open tcp 2379 on the masters to 10.0.0.0/24":                   {Labels: map[string]string{spec.EtcdBalancer: "true"}},
		"open tcp 80-32767 on the workers to 10.0.0.0/24":               {Labels: map[string]string{spec.APIServerOptions: "--service-node-port-range=80-32767"}},
		"open udp 4789 on the workers to masters, workers":              {Template: spec.Template{NetworkDriver: "calico"}},
		"open tcp 1-2378 on the masters to 10.7.0.0/16, masters, workers": {
			Template: spec.Template{NetworkDriver: "calico"}, Labels: map[string]string{"calico_ipv4pool_vxlan": "Never", "calico_ipv4pool": "10.7.0.0/16"},
		},
		"open tcp 4240 on the masters to masters, workers": {
			Template: spec.Template{NetworkDriverSpec: &spec.Driver{Driver: "custom", Custom: &netdriver.Declaration{Ports: []string{"4240/tcp"}}}},
		},
		"open tcp 443 on the workers to 192.0.2.0/24, 10.0.0.0/24":          {Labels: map[string]string{"ingress_controller": "traefik", "ingress_allowed_cidrs": "192.0.2.0/24"}},
		"open everything on the workers to 10.100.0.0/16, masters, workers": {Labels: map[string]string{"flannel_backend": "host-gw"}},
	} {
		if got := exposure(config); !slices.Contains(got, want) {
			t.Errorf("%q is not among:\n%s", want, strings.Join(got, "\n"))
		}
	}
}

func TestNoSettingOpensEtcdToWorkers(t *testing.T) {
	for _, labels := range []map[string]string{{"flannel_backend": "host-gw"}, {spec.HostPorts: "true"}} {
		var sources []string
		for _, r := range rulesOf(unbuilt(spec.Cluster{Labels: labels}), model.RoleMasters) {
			if r.protocol == "" || (r.protocol == "tcp" && (r.first == 0 || (r.first <= 2380 && r.last >= 2379))) {
				sources = append(sources, r.from)
			}
		}
		if !slices.Equal(sources, []string{model.RoleMasters}) {
			t.Errorf("with %v etcd is open to %v, want only the masters", labels, sources)
		}
	}
}
