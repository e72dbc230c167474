package netdriver

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/versions"
)

// CalicoTag is the label for Calico's release.
const CalicoTag = "calico_tag"

const (
	calicoPool     = "calico_ipv4pool"
	calicoVXLAN    = "calico_ipv4pool_vxlan"
	calicoMirror   = "calico_manifest_mirror"
	calicoChecksum = "calico_manifest_sha256"

	calicoVXLANPort = 4789
)

// calicoChecksums pins upstream's manifests, by their paths below its repository.
var calicoChecksums = map[string]string{
	"v3.31.7/manifests/calico.yaml":       "d6d8a489a4ed8e5b8efd8b339047b496ca657b55ee2e3618e791507b0a853e8d",
	"v3.31.7/manifests/calico-vxlan.yaml": "324475bc90d0fc6b432092b91a011190fdaed47823fcc936762ea58507c6a5a3",
	"v3.32.1/manifests/calico.yaml":       "a1df919d9721cf667accdc3e72848911b0cb25cfab7d2478ad0c996302c95744",
	"v3.32.1/manifests/calico-vxlan.yaml": "c2ab4f9a4ecde01d66e6f040d6745cd7f174d5ded573164c809ffb9f40a9d566",
}

const whyOneCalicoTag = "Calico's images are released together; remove the label, and set " + CalicoTag

var calico = Driver{
	Name:    "calico",
	Engines: []string{"kubernetes"},
	Labels: label.Table{
		podRangeLabel(calicoPool, 24, "Range from which pods get their addresses."),
		{
			Name: calicoVXLAN, Type: label.String, Default: "Always", Check: label.OneOf("Always", "Never"), Effect: label.NewCluster,
			Help: "`Always` tunnels with VXLAN. `Never` routes without a tunnel, by BGP between the nodes.",
		},
		{
			Name: "calico_ipv4pool_ipip", Type: label.String, Check: checkNoIPIP, Effect: label.InPlace,
			Help: "Only `Off` or `Never`: the tunnel is VXLAN.",
		},
		{
			Name: CalicoTag, Type: label.String, Default: versions.Default.Calico, Check: label.ImageTag, Effect: label.NewNodes,
			Help: "Release of Calico: of its manifest, and of the images `node`, `cni` and `kube-controllers`. " + versions.FollowsKubeTag,
		},
		{
			Name: calicoMirror, Type: label.String, Default: "https://raw.githubusercontent.com/projectcalico/calico", Check: label.URL, Effect: label.NewMasters,
			Help: "Where masters get `<calico_tag>/manifests/calico-vxlan.yaml`, or without a tunnel `calico.yaml`.",
		},
		{
			Name: calicoChecksum, Type: label.String, Check: label.SHA256, Effect: label.NewMasters,
			Help: "Checksum of that file. The provider knows those of v3.31.7 and v3.32.1.",
		},
		{Name: "calico_cni_tag", Refusal: whyOneCalicoTag},
		{Name: "calico_kube_controllers_tag", Refusal: whyOneCalicoTag},
	},
	Check:   checkCalico,
	Needs:   calicoNeeds,
	Install: calicoInstall,
}

func checkNoIPIP(mode string) error {
	if strings.EqualFold(mode, "Off") || strings.EqualFold(mode, "Never") {
		return nil
	}
	return errors.New("IP-in-IP is not offered, as VXLAN does the same over UDP, which every cloud carries; remove the label, and leave " + calicoVXLAN + " at Always")
}

func calicoTunnels(labels label.Values) bool { return labels[calicoVXLAN] != "Never" }

func calicoManifest(labels label.Values) Download {
	file := labels[CalicoTag] + "/manifests/calico.yaml"
	if calicoTunnels(labels) {
		file = labels[CalicoTag] + "/manifests/calico-vxlan.yaml"
	}
	return Download{URL: strings.TrimSuffix(labels[calicoMirror], "/") + "/" + file, SHA256: cmp.Or(labels[calicoChecksum], calicoChecksums[file])}
}

func checkCalico(labels label.Values) (blamed string, err error) {
	if manifest := calicoManifest(labels); manifest.SHA256 == "" {
		return CalicoTag, fmt.Errorf("the provider knows no checksum for %s; give it in the label %s, or remove %s", manifest.URL, calicoChecksum, CalicoTag)
	}
	return "", nil
}

func calicoNeeds(labels label.Values) Needs {
	// Calico hands out blocks of the pool itself, as nodes need them.
	needs := Needs{Pods: PodRange{CIDR: labels.CIDR(calicoPool), CIDRLabel: calicoPool}, EnforcesPolicies: true, Routed: true, CarriesIPv6: true}
	if calicoTunnels(labels) {
		needs.Routed, needs.Tunnel, needs.MTUOverhead = false, []Port{{Protocol: "udp", Number: calicoVXLANPort}}, vxlanOverhead
	}
	return needs
}

func calicoInstall(labels label.Values, site Site) (Install, error) {
	install := Install{Download: calicoManifest(labels), ReadyFile: "/var/lib/calico/nodename"}
	names := map[string]string{}
	for _, name := range []string{"node", "cni", "kube-controllers"} {
		image := site.Image("quay.io/calico/"+name, labels[CalicoTag])
		install.Images, names[name] = append(install.Images, image), strings.TrimSuffix(image, ":"+labels[CalicoTag])
	}
	patch, err := render("kustomization.yaml.tmpl", map[string]any{"Images": names, "Tag": labels[CalicoTag], "VXLAN": labels[calicoVXLAN], "IPv6Pods": site.IPv6Pods})
	install.Kustomization = patch
	return install, err
}
