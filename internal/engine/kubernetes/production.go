package kubernetes

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/pki"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// What the production profile adds to kubeadm's defaults.

const (
	auditDirectory = "/var/log/kubernetes/audit"
	auditFile      = "audit-policy.yaml"
	admissionFile  = "admission.yaml"
	rateLimiter    = "EventRateLimit"
)

// The files are apart from the others, so that a cluster without the profile keeps the room in its user-data.
//
//go:embed production
var productionFiles embed.FS

// strongCiphers are for TLS 1.2. Those of 1.3 cannot be chosen.
var strongCiphers = []string{
	"TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384", "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256",
	"TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384", "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256",
}

// Ciphers is for the kubelet's template.
func (configuration) Ciphers() []string { return strongCiphers }

func (c configuration) audits() bool {
	return c.Settings.Production() || c.Settings.Labels[spec.AuditPolicy] != ""
}

// LimitsEvents is for the admission's template.
func (c configuration) LimitsEvents() bool { return limitsEvents(c.Settings) }

// limitsEvents is false beside the user's own admission configuration, as the plugin cannot start without its part.
func limitsEvents(s spec.Settings) bool { return s.Production() && s.PodSecurityStandard() != "" }

// harden adds the flags that the user has not set.
func (c *configuration) harden() {
	add := func(to *[]label.Flag, flags ...string) {
		for _, text := range flags {
			name, value, _ := strings.Cut(text, "=")
			if !slices.ContainsFunc(*to, func(f label.Flag) bool { return f.Name == name }) {
				*to = append(*to, label.Flag{Name: name, Value: value})
			}
		}
	}
	if c.audits() {
		add(&c.APIServerFlags, spec.AuditPolicyFlag+"="+pkiDirectory+auditFile, "audit-log-path="+auditDirectory+"/audit.log",
			"audit-log-maxage=30", "audit-log-maxbackup=10", "audit-log-maxsize=100", "audit-log-compress=true")
		if !slices.ContainsFunc(c.Mounts.APIServer, func(m spec.HostMount) bool { return path.Clean(m.MountPath) == auditDirectory }) {
			c.Mounts.APIServer = append(c.Mounts.APIServer, spec.HostMount{Name: "bay-audit", HostPath: auditDirectory, MountPath: auditDirectory, PathType: "DirectoryOrCreate"})
		}
	}
	if c.Settings.PodSecurityStandard() != "" {
		add(&c.APIServerFlags, spec.AdmissionFlag+"="+pkiDirectory+admissionFile)
	}
	if !c.Settings.Production() {
		return
	}
	add(&c.APIServerFlags, "profiling=false", "kubelet-certificate-authority="+pkiDirectory+"ca.crt",
		"service-account-extend-token-expiration=false", "tls-cipher-suites="+strings.Join(strongCiphers, ","),
		// Kubernetes' own values, which the Sovereign Cloud Stack wants to see stated.
		"max-requests-inflight=400", "max-mutating-requests-inflight=200", "min-request-timeout=1800")
	add(&c.ControllerFlags, "profiling=false", "terminated-pod-gc-threshold=1000")
	add(&c.SchedulerFlags, "profiling=false")
	add(&c.EtcdFlags, "auto-compaction-mode=periodic", "auto-compaction-retention=8h")
}

// placement labels a node with where it is, as a cloud controller would. The user's own labels win.
func placement(c engine.Cluster, node engine.Node) map[string]string {
	if !c.Settings.Production() {
		return nil
	}
	labels := map[string]string{"topology.kubernetes.io/region": c.Region, "node.kubernetes.io/instance-type": node.FlavorName}
	if node.Claimed {
		labels[RegisteredLabel] = "true"
	}
	maps.DeleteFunc(labels, func(key, value string) bool {
		_, own := c.Settings.Group(node.Group).NodeLabels[key]
		return own || nodeLabelValue(value) != nil
	})
	return labels
}

// addPolicies gives a master the files that harden names. They are in the one folder that the API server has already.
func (c configuration) addPolicies(doc *boot.Document) (err error) {
	var audit, admission []byte
	if c.audits() && !c.Settings.HasAPIServerFlag(spec.AuditPolicyFlag) {
		audit, err = c.auditPolicy()
		doc.AddSecret("pki/"+auditFile, string(audit))
	}
	if err == nil && c.Settings.PodSecurityStandard() != "" {
		admission, err = c.render(admissionFile)
		doc.AddSecret("pki/"+admissionFile, string(admission))
	}
	return err
}

func (c configuration) auditPolicy() ([]byte, error) {
	given := c.Settings.Labels[spec.AuditPolicy]
	if given == "" {
		return c.render(auditFile)
	}
	policy := object{"apiVersion": "audit.k8s.io/v1", "kind": "Policy"}
	if err := json.Unmarshal([]byte(given), &policy); err != nil {
		return nil, fmt.Errorf("reading %s: %w", spec.AuditPolicy, err)
	}
	return json.Marshal(policy)
}

func (c configuration) addProduction(doc *boot.Document, now time.Time) error {
	if !c.Settings.Production() {
		return nil
	}
	names, err := fs.Glob(productionFiles, "production/*")
	for _, name := range names {
		if c.Node.Master() || path.Ext(name) == ".sh" {
			content, unread := productionFiles.ReadFile(name)
			doc.Files[path.Base(name)], err = content, errors.Join(err, unread)
		}
	}
	return errors.Join(err, c.addServingCertificate(doc, now))
}

// addServingCertificate gives a kubelet its first one. That is what entitles it to the next: see approve_kubelets.py.
func (c configuration) addServingCertificate(doc *boot.Document, now time.Time) error {
	serving, err := c.Issue(pki.Request{
		Name: nodeUser(c.Node.Name), Groups: []string{nodesGroup}, Lifetime: pki.Year,
		Hosts: []string{c.Node.Name}, Addresses: lo.Map(valid(c.Node.Address, c.Node.IPv6.Addr()), func(text string, _ int) net.IP { return net.ParseIP(text) }),
	}, now)
	doc.AddSecret("kubelet-server.pem", serving.Public+serving.Private)
	return err
}
