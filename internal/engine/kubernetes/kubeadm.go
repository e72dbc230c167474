package kubernetes

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/netdriver"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	kubeletDefaultMaxPods = 110
	// A node's pod range loses its first and last address, and one to the bridge.
	podRangeOverhead = 3

	versionLabel   = engine.Prefix + "version"
	encryptionFile = "encryption.yaml"
	signerFile     = "signer.crt"
	pkiDirectory   = "/etc/kubernetes/pki/"
)

var (
	//go:embed templates
	templateFiles embed.FS

	// Values enter YAML as JSON, which keeps a user's text as text.
	templates = template.Must(template.New("").Funcs(template.FuncMap{"json": toJSON}).ParseFS(templateFiles, "templates/*"))
)

// configuration is what the templates see.
type configuration struct {
	engine.Cluster
	Node engine.Node
	// SelfApplied has the labels and taints that the node can give itself.
	SelfApplied spec.LabelsAndTaints
	// Init selects kubeadm's InitConfiguration, which a joining master needs too.
	Init bool
	// DataKeys are set only for the one file that is sealed.
	DataKeys []engine.DataKey

	Version, ImageRepository, EtcdTag, CoreDNSTag string
	Domain, CgroupDriver, CertificateLifetime     string
	VersionLabel                                  string
	Pods, Services                                netip.Prefix
	MaxPods, WebhookPort                          int
	APINames, EtcdNames                           []string

	KubeletFlags, APIServerFlags, ControllerFlags, SchedulerFlags, EtcdFlags []label.Flag

	Mounts      spec.HostMounts
	KubeProxy   map[string]any
	NoKubeProxy bool
}

func configure(c engine.Cluster, node engine.Node) (configuration, error) {
	labels, own := c.Settings.LabelsOf(node.Group), selfApplied(c.Settings.Group(node.Group).LabelsAndTaints)
	needs := c.Settings.DriverNeeds()
	admission := label.Split("NodeRestriction," + labels[spec.AdmissionPlugins] + lo.Ternary(limitsEvents(c.Settings), ","+rateLimiter, ""))
	kubeProxy, err := spec.KubeProxyConfig(labels.Flags(spec.KubeProxyOptions))
	config := configuration{
		Cluster:             c,
		Node:                node,
		SelfApplied:         own,
		Version:             c.Settings.Labels[spec.KubeTag],
		VersionLabel:        versionLabel,
		ImageRepository:     strings.TrimSuffix(labels[spec.ImagePrefix], "/"),
		EtcdTag:             labels[spec.EtcdTag],
		CoreDNSTag:          labels[spec.CoreDNSTag],
		Domain:              labels[spec.ClusterDomain],
		CgroupDriver:        labels[spec.CgroupDriver],
		CertificateLifetime: labels.Duration(spec.CertificateLife).String(),
		Pods:                needs.Pods.CIDR,
		Services:            c.Settings.ClusterIPs(),
		MaxPods:             maxPods(needs),
		NoKubeProxy:         needs.NoKubeProxy,
		APINames:            append(valid(c.API.Addr(), c.PublicAPI, c.IPv6API), labels.List(spec.APINames)...),
		EtcdNames:           valid(c.Etcd),
		KubeletFlags:        append(kubeletFlags(node, labels[spec.KubeTag], lo.Assign(placement(c, node), own.NodeLabels)), labels.Flags(spec.KubeletOptions)...),
		APIServerFlags: append([]label.Flag{
			{Name: "enable-admission-plugins", Value: strings.Join(admission, ",")},
			// A master that shuts down sends its clients on at once, and not after a minute.
			{Name: "shutdown-send-retry-after", Value: "true"},
			{Name: "shutdown-watch-termination-grace-period", Value: "2s"},
			{Name: "encryption-provider-config", Value: pkiDirectory + encryptionFile},
		}, slices.Concat(webhookFlags(labels), authenticationFlags(c.Settings), labels.Flags(spec.APIServerOptions))...),
		ControllerFlags: slices.Concat(nodeRangeFlags(needs.Pods.NodeBits, c.Settings.DualStack()), []label.Flag{
			// It takes one certificate only, and in a rotation ca.crt has two.
			{Name: "cluster-signing-cert-file", Value: pkiDirectory + signerFile},
		}, labels.Flags(spec.ControllerOptions)),
		SchedulerFlags: labels.Flags(spec.SchedulerOptions),
		KubeProxy:      kubeProxy,
		Mounts:         c.Settings.HostMounts(),
	}
	config.harden()
	return config, err
}

func maxPods(needs netdriver.Needs) int {
	if needs.Native != nil {
		return needs.Native.PortsPerNode
	}
	return int(min(kubeletDefaultMaxPods, int64(1)<<(32-needs.Pods.NodeBits)-podRangeOverhead))
}

func nodeRangeFlags(bits int, dualStack bool) []label.Flag {
	switch {
	case bits == 0:
		return []label.Flag{{Name: "allocate-node-cidrs", Value: "false"}}
	case dualStack:
		return []label.Flag{{Name: "node-cidr-mask-size-ipv4", Value: strconv.Itoa(bits)}, {Name: "node-cidr-mask-size-ipv6", Value: strconv.Itoa(spec.IPv6NodeBits)}}
	default:
		return []label.Flag{{Name: "node-cidr-mask-size", Value: strconv.Itoa(bits)}}
	}
}

// PodSubnet and ServiceSubnet are kubeadm's.
func (c configuration) PodSubnet() string { return spec.BothFamilies(c.Pods, c.Settings.IPv6Pods()) }

func (c configuration) ServiceSubnet() string {
	return spec.BothFamilies(c.Services, c.Settings.IPv6ClusterIPs())
}

const roleLabel, groupLabel = "magnum.openstack.org/role", spec.GroupLabel

// GroupLabels are those that Magnum gives a group's nodes, so that workloads' selectors carry over.
func GroupLabels(group string) map[string]string {
	role := spec.Node{Group: group}.Kind()
	return map[string]string{roleLabel: role, groupLabel: lo.Ternary(group == role, "default-"+role, group)}
}

// MaxPods is how many pods a node has room for, unless its kubelet is told otherwise.
func MaxPods(s spec.Settings) int { return maxPods(s.DriverNeeds()) }

func kubeletFlags(n engine.Node, version string, more map[string]string) []label.Flag {
	own := GroupLabels(n.Group)
	labels := roleLabel + "=" + own[roleLabel] + "," + groupLabel + "=" + own[groupLabel] + "," + versionLabel + "=" + version
	for _, key := range slices.Sorted(maps.Keys(more)) {
		labels += "," + key + "=" + more[key]
	}
	if nodeLabelValue(n.Zone) == nil {
		labels += ",topology.kubernetes.io/zone=" + n.Zone
	}
	return []label.Flag{{Name: "node-ip", Value: spec.BothFamilies(n.Address, n.IPv6.Addr())}, {Name: "node-labels", Value: labels}}
}

// selfApplied leaves out labels in Kubernetes' own domains, most of which a kubelet
// may not give itself. The provider adds those through the API.
func selfApplied(own spec.LabelsAndTaints) spec.LabelsAndTaints {
	own.NodeLabels = maps.Clone(own.NodeLabels)
	maps.DeleteFunc(own.NodeLabels, func(key, _ string) bool {
		domain, _, prefixed := strings.Cut("."+key, "/")
		return prefixed && (strings.HasSuffix(domain, ".kubernetes.io") || strings.HasSuffix(domain, ".k8s.io"))
	})
	return own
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

func valid(addresses ...netip.Addr) []string {
	return lo.FilterMap(addresses, func(address netip.Addr, _ int) (string, bool) { return address.String(), address.IsValid() })
}
