package netdriver

import (
	"encoding/json"
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// patchCalico returns the settings for IPv6 that the patches give calico-node, and the address families that its plugin hands out.
func patchCalico(t *testing.T, ipv6Pods netip.Prefix) (settings, ipam map[string]string) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	install, err := calico.Install(calico.Labels.Defaults(), Site{IPv6Pods: ipv6Pods})
	check(err)
	var kustomization struct{ Patches []struct{ Patch string } }
	var config corev1.ConfigMap
	var node appsv1.DaemonSet
	check(yaml.Unmarshal([]byte(strings.ReplaceAll(string(install.Kustomization), MTUPlaceholder, "1372")), &kustomization))
	check(yaml.UnmarshalStrict([]byte(kustomization.Patches[0].Patch), &config))
	check(yaml.UnmarshalStrict([]byte(kustomization.Patches[1].Patch), &node))
	if text, patched := config.Data["cni_network_config"]; patched {
		var cni struct {
			Plugins []struct{ IPAM map[string]string }
		}
		check(json.Unmarshal([]byte(strings.ReplaceAll(text, "__CNI_MTU__", "1372")), &cni))
		ipam = cni.Plugins[0].IPAM
	}
	return lo.FilterSliceToMap(node.Spec.Template.Spec.Containers[0].Env, func(e corev1.EnvVar) (string, string, bool) {
		return e.Name, e.Value, strings.Contains(e.Name, "6")
	}), ipam
}

func TestCalicoGivesPodsIPv6OnlyInADualStackCluster(t *testing.T) {
	if settings, ipam := patchCalico(t, netip.Prefix{}); len(settings)+len(ipam) > 0 {
		t.Errorf("with IPv4 alone, it has %v and %v", settings, ipam)
	}
	settings, ipam := patchCalico(t, netip.MustParsePrefix("fd00:100::/56"))
	want := []map[string]string{{
		"IP6": "autodetect", "IP6_AUTODETECTION_METHOD": "kubernetes-internal-ip", "FELIX_IPV6SUPPORT": "true", "FELIX_VXLANMTUV6": "1372",
		"CALICO_IPV6POOL_CIDR": "fd00:100::/56", "CALICO_IPV6POOL_VXLAN": "Always", "CALICO_IPV6POOL_NAT_OUTGOING": "true",
	}, {"type": "calico-ipam", "assign_ipv4": "true", "assign_ipv6": "true"}}
	if diff := cmp.Diff(want, []map[string]string{settings, ipam}); diff != "" {
		t.Errorf("the settings (-want +got):\n%s", diff)
	}
}
