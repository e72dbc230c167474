package addon

import (
	"bytes"
	"cmp"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"text/template"
	"unicode/utf8"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

var (
	//go:embed manifests/*
	manifestFiles embed.FS
	manifests     = template.Must(template.New("").Funcs(template.FuncMap{
		"json":                toJSON,
		"bytes":               func(text string) []byte { return []byte(text) },
		"list":                func(items ...string) []string { return items },
		"keystoneAuthPort":    func() int { return KeystoneAuthPort },
		"keystoneWebhookPort": func() int { return KeystoneWebhookPort },
		"keystoneAuthDir":     func() string { return KeystoneAuthDir },
		"nodeExporterPort":    func() int { return nodeExporterPort },
		"nodesPort":           func() int { return NodesPort },
		"registryContainer":   RegistryContainer,
	}).ParseFS(manifestFiles, "manifests/*"))

	// notYAML is what JSON may hold unescaped, and YAML refuses or takes for a line break.
	notYAML   = regexp.MustCompile(`[\x{7f}-\x{9f}\x{feff}\x{fffe}\x{ffff}]`)
	iniEscape = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\t", `\t`)
)

// Manifest returns the add-on's objects as YAML documents, in the order in which
// to apply them. A label that is left out has its default.
func (a Addon) Manifest(labels label.Values, site Site) ([]byte, error) {
	manifest, _, err := a.render(labels, site)
	if err != nil {
		return nil, fmt.Errorf("rendering %s: %w", a.Title, err)
	}
	return manifest, nil
}

// Inputs returns what Manifest reads: labels by their names, and the site's values
// as "site.ClusterID" and so on. It leaves out secrets and whatever is unset, and
// answers even for a site that Manifest refuses.
func (a Addon) Inputs(labels label.Values, site Site) map[string]string {
	_, inputs, _ := a.render(labels, site)
	return inputs
}

func (a Addon) render(labels label.Values, site Site) ([]byte, map[string]string, error) {
	manifest, inputs, err := a.untuned(labels, site)
	manifest, unfit := tune(manifest, tuningsOf(labels), inputs)
	return manifest, inputs, cmp.Or(err, unfit)
}

func (a Addon) view(labels label.Values, site Site) *view {
	return &view{table: a.Labels, labels: labels, site: site, inputs: map[string]string{}}
}

func (a Addon) untuned(labels label.Values, site Site) ([]byte, map[string]string, error) {
	v := a.view(labels, site)
	var manifest bytes.Buffer
	err := manifests.ExecuteTemplate(&manifest, a.Name+".yaml.tmpl", v)
	return manifest.Bytes(), v.inputs, errors.Join(append(v.problems, err)...)
}

// view is a template's only way to its inputs. It records each as it is read, so that
// Inputs cannot fall behind a template, and records a bad one without stopping.
type view struct {
	table    label.Table
	labels   label.Values
	site     Site
	inputs   map[string]string
	problems []error
}

func (v *view) read(name, value string) string {
	if value != "" {
		v.inputs[name] = value
	}
	return value
}

func (v *view) require(what, value string) string {
	if value == "" {
		v.problems = append(v.problems, fmt.Errorf("%s is missing", what))
	}
	return value
}

func (v *view) Label(name string) (string, error) {
	l, known := v.table.Find(name)
	if !known {
		return "", fmt.Errorf("the add-on has no label %s", name)
	}
	return v.require("the label "+name, cmp.Or(v.read(name, v.labels[name]), l.Default)), nil
}

// Image follows the rule of netdriver.Site.Image.
func (v *view) Image(published, tagLabel string) (string, error) {
	tag, err := v.Label(tagLabel)
	return v.repository(published) + ":" + tag, err
}

func (v *view) repository(published string) string {
	if prefix := v.read("site.ImagePrefix", v.site.ImagePrefix); prefix != "" {
		return prefix + path.Base(published)
	}
	return published
}

func (v *view) AdminGroup() string {
	return v.require("the administrators' group", v.read("site.AdminGroup", v.site.AdminGroup))
}

// Host is the DNS name of an add-on's Service.
func (v *view) Host(service string) string {
	return strings.TrimSuffix(service+".kube-system.svc."+v.read("site.Domain", v.site.Domain), ".")
}

func (v *view) ClusterID() string {
	return v.require("the cluster's ID", v.read("site.ClusterID", v.site.ClusterID))
}

func (v *view) ClusterName() string {
	return v.require("the cluster's name", v.read("site.ClusterName", v.site.ClusterName))
}

func (v *view) APIPort() string { return v.read("site.APIPort", strconv.Itoa(v.site.APIPort)) }

func (v *view) AgentImage() string {
	if v.read(agentTag, v.labels[agentTag]); v.read(AgentImageLabel, v.labels[AgentImageLabel]) == "" {
		v.read("site.ImagePrefix", v.site.ImagePrefix)
	}
	return v.require("the label "+AgentImageLabel, AgentImage(v.labels, v.site.ImagePrefix))
}

func (v *view) Pods() *PodNetwork {
	pods := v.site.Pods
	if pods != nil {
		for name, value := range map[string]any{
			"RouterID": pods.RouterID, "SubnetPoolID": pods.SubnetPoolID, "ServiceSubnetID": pods.ServiceSubnetID,
			"Range": pods.Range, "Nodes": pods.Nodes, "Services": pods.Services, "PortsPerNode": pods.PortsPerNode, "WarmPorts": pods.WarmPorts,
		} {
			v.require("the pod network's "+name, v.read("site.Pods."+name, fmt.Sprint(value)))
		}
		if pods.MTU != 0 {
			v.read("site.Pods.MTU", fmt.Sprint(pods.MTU))
		}
		if pods.IPv6 != nil {
			v.read("site.Pods.IPv6", fmt.Sprint(*pods.IPv6))
		}
	}
	return pods
}

func (v *view) Services() string {
	var services string
	if v.site.Services.IsValid() {
		services = v.site.Services.String()
	}
	return v.require("the range of the cluster IPs", v.read("site.Services", services))
}

func (v *view) IPv6Services() string {
	if !v.site.IPv6Services.IsValid() {
		return ""
	}
	return v.read("site.IPv6Services", v.site.IPv6Services.String())
}

// AuthURL always ends in /v3, as the registry's sidecar does not look for the version.
func (v *view) AuthURL() string {
	url := v.require("Keystone's address", v.read("site.AuthURL", v.site.Cloud.AuthURL))
	return strings.TrimSuffix(strings.TrimRight(url, "/"), "/v3") + "/v3"
}

func (v *view) Region() string   { return v.read("site.Region", v.site.Cloud.Region) }
func (v *view) CABundle() string { return v.read("site.CABundle", v.site.Cloud.CABundle) }

func (v *view) SubnetID() string {
	return v.require("the subnet's ID", v.read("site.SubnetID", v.site.Cloud.SubnetID))
}

func (v *view) ExternalNetworkID() string {
	return v.read("site.ExternalNetworkID", v.site.Cloud.ExternalNetworkID)
}

func (v *view) OctaviaProvider() string {
	return v.read("site.OctaviaProvider", v.site.Cloud.OctaviaProvider)
}

// VolumesAnywhere reports whether the Cinder driver is to disregard zones.
func (v *view) VolumesAnywhere() bool {
	if given := v.read(CinderTopologyLabel, v.labels[CinderTopologyLabel]); given != "" {
		return !v.labels.Bool(CinderTopologyLabel)
	}
	if v.site.Cloud.CinderLacksZones {
		v.read("site.CinderLacksZones", "true")
	}
	return v.site.Cloud.CinderLacksZones
}

func (v *view) TrustedKubelets() bool {
	return v.site.TrustedKubelets && v.read("site.TrustedKubelets", "true") != ""
}

func (v *view) CredentialID() string {
	return v.require("the application credential's ID", v.read("site.CredentialID", v.site.Cloud.CredentialID))
}

func (v *view) CredentialSecret() string {
	secret := v.require("the application credential's secret", v.site.Cloud.CredentialSecret)
	// Neither cloud.conf nor a variable of the environment has a way to write these.
	if strings.ContainsAny(secret, "\x00\r") || !utf8.ValidString(secret) {
		v.problems = append(v.problems, errors.New("the application credential's secret has a carriage return, a NUL or bytes that are not UTF-8; use one without"))
	}
	return secret
}

// GrafanaPassword counts as an input only by being there.
func (v *view) GrafanaPassword() string {
	password := v.site.GrafanaPassword
	if password != "" {
		v.read("site.Grafana", "true")
	}
	if password != strings.TrimSpace(password) {
		v.problems = append(v.problems, errors.New("the password for Grafana begins or ends with white space, which Grafana would drop; remove it"))
	}
	return password
}

// Render returns the text of another template, for a file that goes into an object whole.
func (v *view) Render(name string) (string, error) {
	var text strings.Builder
	err := manifests.ExecuteTemplate(&text, name, v)
	return text.String(), err
}

// INI quotes a value for gcfg, which reads cloud.conf and knows four escapes only.
func (*view) INI(value string) string { return `"` + iniEscape.Replace(value) + `"` }

// toJSON writes a string as a YAML scalar, and bytes in the base64 of a Secret.
func toJSON(value any) (string, error) {
	text, err := json.Marshal(value)
	return notYAML.ReplaceAllStringFunc(string(text), func(character string) string {
		r, _ := utf8.DecodeRuneInString(character)
		return fmt.Sprintf(`\u%04x`, r)
	}), err
}
