package spec

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/netdriver"
	"terraform.local/local/terraform-provider-bay/internal/versions"
)

// The defaults of arguments. Unlike those of labels, a cluster does not record
// them, so they can never change.
const (
	DefaultCount  = 1
	defaultFlavor = "m1.small"

	virtualMachine = "vm"
	bareMetal      = "bm"
)

// Settle lays the cluster over its template and fills in defaults. A cluster
// that exists passes the label defaults that it was made with, so that a new
// release changes nothing; a new one passes nil.
func (c Cluster) Settle(labelDefaults label.Values) Settings {
	t := c.Template
	if labelDefaults == nil {
		labelDefaults = NewDefaults(c.Release(Labels.Defaults()))
	}
	s := Settings{
		Name:             c.Name,
		Engine:           t.engine(),
		Driver:           cmp.Or(t.NetworkDriver, netdriver.Default(t.engine())),
		Labels:           label.Values{},
		Keypair:          cmp.Or(c.Keypair, t.Keypair),
		BareMetal:        t.ServerType == bareMetal,
		ExternalNetwork:  t.ExternalNetwork,
		FixedNetwork:     t.FixedNetwork,
		FixedSubnet:      t.FixedSubnet,
		DNSServers:       label.Split(t.DNSNameserver),
		SecurityGroups:   nameSet(c.SecurityGroups),
		NodeFloatingIPs:  withDefault(labelDefaults[nodeFloatingIPs] != "false", c.FloatingIPEnabled, t.FloatingIPEnabled),
		LoadBalancer:     withDefault(true, c.MasterLBEnabled, t.MasterLBEnabled),
		APIFloatingIP:    c.APIFloatingIP,
		APIPort:          withDefault(defaultAPIPorts[t.engine()], t.APIServerPort),
		Proxy:            Proxy{HTTP: t.HTTPProxy, HTTPS: t.HTTPSProxy, Bypass: label.Split(t.NoProxy), Credentials: c.ProxyCredentials},
		InsecureRegistry: t.InsecureRegistry,
		VolumeDriver:     t.VolumeDriver,
		Registry:         t.RegistryEnabled,
		CABundle:         plainText(t.ExtraCABundle),
		PreJoinCommands:  plainTexts(t.PreJoinCommands),
		PostJoinCommands: plainTexts(t.PostJoinCommands),
	}
	s.GrafanaPassword, s.CredentialID, s.CredentialRotation = c.Grafana.Password, c.Credential.ID, c.CredentialRotation
	s.AdminRotation, s.S3AccessKey, s.S3SecretVersion = c.AdminRotation, c.S3Credential.AccessKey, c.S3Credential.Version
	if t.NetworkDriverSpec != nil {
		s.Driver, s.Custom = cmp.Or(t.NetworkDriverSpec.Driver, s.Driver), t.NetworkDriverSpec.Custom
	}
	// The two go together: a cluster's network never pairs with its template's subnet.
	if c.FixedNetwork != "" || c.FixedSubnet != "" {
		s.FixedNetwork, s.FixedSubnet = c.FixedNetwork, c.FixedSubnet
	}
	for _, l := range Labels {
		if value := c.labelValue(l, labelDefaults); value != "" {
			s.Labels[l.Name] = value
		}
	}
	for _, name := range steppedTags {
		if _, at := c.lookUp(name); at != nil {
			s.GivenTags = append(s.GivenTags, name)
		}
	}
	s.PublicAPI = withDefault(true, c.FloatingIPEnabled, t.FloatingIPEnabled) || s.APIFloatingIP != ""
	if _, given := s.Labels[PublicAPILabel]; given {
		s.PublicAPI = s.Labels.Bool(PublicAPILabel)
		delete(s.Labels, PublicAPILabel)
	}
	s.Files = settleFiles(t.Files)
	for _, path := range slices.Sorted(maps.Keys(c.SecretFiles)) {
		s.Files = append(s.Files, File{Path: path, Content: c.SecretFiles[path], Permissions: "0600"})
	}
	s.Groups = c.groups(s.Labels.List(AvailabilityZone))
	c.settleAutoscaling(&s)
	s.settleProfile()
	c.settleOperations(&s)
	if s.NoRepair && s.Labels[HealingController] == ownController {
		s.Labels[HealingController] = label.None
	}
	// Removing a label that does nothing must not look like a change.
	for name := range s.idleLabels() {
		delete(s.Labels, name)
	}
	return s
}

func (c Cluster) labelValue(l label.Label, defaults label.Values) string {
	var value string
	if given, at := c.lookUp(l.Name); at != nil {
		value, _ = l.Parse(given)
	}
	// An add-on may be newer than the cluster.
	if l.Addon != "" || l.Withdrawn != "" {
		return cmp.Or(value, l.DefaultOr(defaults[l.Name]))
	}
	return cmp.Or(value, defaults[l.Name])
}

func settleFiles(given []File) (files []File) {
	for _, f := range given {
		f.Permissions = cmp.Or(f.Permissions, "644")
		f.Permissions = "0" + f.Permissions[max(len(f.Permissions)-3, 0):]
		files = append(files, f)
	}
	return files
}

// lookUp returns the value that the user gave a label and where, or a nil path.
// The cluster wins over the template, and the template over its driver.
func (c Cluster) lookUp(name string) (string, Path) {
	// A blank value is none, except in an allow-list.
	given := func(labels map[string]string) bool {
		value, ok := labels[name]
		if blank := strings.TrimSpace(value) == ""; !ok || !blank {
			return ok
		}
		l, _ := Labels.Find(name)
		return l.Type == label.CIDRs
	}
	replaced := len(c.Labels) > 0 && !withDefault(true, c.MergeLabels)
	switch d := c.Template.NetworkDriverSpec; {
	case given(c.Labels):
		return c.Labels[name], Path{"labels", name}
	case given(c.Template.Labels) && !replaced:
		return c.Template.Labels[name], Path{"template", "labels", name}
	case d != nil && given(d.Labels):
		return d.Labels[name], Path{"template", "network_driver_spec", "labels", name}
	}
	return "", nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// plainText undoes what editors and checkouts do to a script or a certificate.
func plainText(text string) string { return lineEnds.Replace(strings.TrimPrefix(text, "\ufeff")) }

func plainTexts(texts []string) []string {
	var plain []string
	for _, text := range texts {
		plain = append(plain, plainText(text))
	}
	return plain
}

// withDefault returns the first value that is set.
func withDefault[T any](fallback T, values ...*T) T {
	if set := cmp.Or(values...); set != nil {
		return *set
	}
	return fallback
}

// nodeFloatingIPs is kept among a cluster's label defaults, as the default of the argument of that name.
// A cluster that has none was made when that was true.
const nodeFloatingIPs = "floating_ip_enabled"

// NewDefaults returns the defaults of a new cluster on a release of Kubernetes.
func NewDefaults(release string) label.Values {
	defaults := DefaultsAt(Labels.Defaults(), release)
	defaults[nodeFloatingIPs] = "false"
	return defaults
}

// DefaultsAt returns the label defaults with those that go with a release of Kubernetes laid over them.
func DefaultsAt(defaults label.Values, release string) label.Values {
	minor := versions.Nearest(release)
	at := label.Values{}
	maps.Copy(at, defaults)
	at[EtcdTag], at[netdriver.CalicoTag] = minor.Etcd, minor.Calico
	for _, name := range addon.OpenStackTags {
		at[name] = minor.OpenStack
	}
	maps.DeleteFunc(at, func(_, value string) bool { return value == "" })
	return at
}

// Release returns the cluster's kube_tag, given its label defaults.
func (c Cluster) Release(defaults label.Values) string {
	l, _ := Labels.Find(KubeTag)
	return c.labelValue(l, defaults)
}
