package kubernetes

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	kubeletDefaultMaxPods = 110
	// A node's pod range loses its first and last address, and one to the bridge.
	podRangeOverhead = 3
)

var (
	//go:embed templates
	templateFiles embed.FS

	// Values enter YAML as JSON, which keeps a user's text as text.
	templates = template.Must(template.New("").Funcs(template.FuncMap{"json": toJSON}).ParseFS(templateFiles, "templates/*"))
)

// configuration is what the templates see.
type configuration struct {
	Cluster
	Node Node

	Version, ImageRepository, EtcdTag, CoreDNSTag string
	Domain, CgroupDriver, CertificateLifetime     string
	Pods, Services                                netip.Prefix
	MaxPods                                       int
	APINames, EtcdNames                           []netip.Addr

	KubeletFlags, APIServerFlags, ControllerFlags, SchedulerFlags []label.Flag
	KubeProxy                                                     map[string]any
}

func (c Cluster) configure(node Node) (configuration, error) {
	labels := c.Settings.Labels
	pods := c.Settings.DriverNeeds().Pods
	admission := label.Split("NodeRestriction," + labels[spec.AdmissionPlugins])
	kubeProxy, err := spec.KubeProxyConfig(labels.Flags(spec.KubeProxyOptions))
	return configuration{
		Cluster:             c,
		Node:                node,
		Version:             labels[spec.KubeTag],
		ImageRepository:     strings.TrimSuffix(labels[spec.ImagePrefix], "/"),
		EtcdTag:             labels[spec.EtcdTag],
		CoreDNSTag:          labels[spec.CoreDNSTag],
		Domain:              labels[spec.ClusterDomain],
		CgroupDriver:        labels[spec.CgroupDriver],
		CertificateLifetime: certificateLifetime.String(),
		Pods:                pods.CIDR,
		Services:            labels.CIDR(spec.ServiceRange),
		MaxPods:             min(kubeletDefaultMaxPods, 1<<(32-pods.NodeBits)-podRangeOverhead),
		APINames:            valid(c.API.Addr(), c.PublicAPI),
		EtcdNames:           valid(c.Etcd),
		KubeletFlags:        append(node.kubeletFlags(), labels.Flags(spec.KubeletOptions)...),
		APIServerFlags: append([]label.Flag{{Name: "enable-admission-plugins", Value: strings.Join(admission, ",")}},
			labels.Flags(spec.APIServerOptions)...),
		ControllerFlags: append([]label.Flag{{Name: "node-cidr-mask-size", Value: strconv.Itoa(pods.NodeBits)}},
			labels.Flags(spec.ControllerOptions)...),
		SchedulerFlags: labels.Flags(spec.SchedulerOptions),
		KubeProxy:      kubeProxy,
	}, err
}

// kubeletFlags labels the node as Magnum does, so that workloads' selectors carry over.
func (n Node) kubeletFlags() []label.Flag {
	role := spec.DefaultGroup
	if n.Master() {
		role = spec.MasterGroup
	}
	group := n.Group
	if group == role {
		group = "default-" + role
	}
	labels := "magnum.openstack.org/role=" + role + ",magnum.openstack.org/nodegroup=" + group
	if nodeLabelValue(n.Zone) == nil {
		labels += ",topology.kubernetes.io/zone=" + n.Zone
	}
	return []label.Flag{{Name: "node-ip", Value: n.Address.String()}, {Name: "node-labels", Value: labels}}
}

// Nova allows zone names that Kubernetes does not, and the kubelet would not start with one.
var nodeLabelValue = label.Matches(`[a-zA-Z0-9]([\w.-]{0,61}[a-zA-Z0-9])?`, "a Kubernetes label value")

func (c configuration) render(name string) ([]byte, error) {
	var out bytes.Buffer
	if err := templates.ExecuteTemplate(&out, name+".tmpl", c); err != nil {
		return nil, fmt.Errorf("rendering %s: %w", name, err)
	}
	return out.Bytes(), nil
}

func toJSON(value any) (string, error) {
	text, err := json.Marshal(value)
	return string(text), err
}

func valid(addresses ...netip.Addr) []netip.Addr {
	return slices.DeleteFunc(addresses, func(a netip.Addr) bool { return !a.IsValid() })
}
