package spec

import (
	"maps"
	"slices"
	"strconv"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

const (
	// MaxNodes is the most nodes that Kubernetes supports.
	MaxNodes = 5000
	// maxNodeName is the length of a DNS label, which a host name must be.
	maxNodeName = 63
)

type validator struct {
	Problems
	Unknowns
}

// Validate returns the problems of a template.
func (t Template) Validate(unknown Unknowns) Problems {
	v := validator{Unknowns: unknown}
	if v.templateLimits(nil, t); v.HasError() {
		return v.Problems
	}
	v.template(nil, t)
	if !v.HasError() && v.Known(Path{"labels"}, Path{"network_driver"}, Path{"network_driver_spec"}) {
		// A cluster can still move a range that the template leaves at its default.
		alone := Cluster{Template: t}
		given := func(name string) bool { _, path := alone.lookUp(name); return path != nil }
		ranges := slices.DeleteFunc(alone.Settle(nil).Ranges(), func(r Range) bool { return !given(r.Label) })
		for _, p := range alone.checkOverlaps(ranges) {
			p.Path = p.Path[1:]
			v.Problems = append(v.Problems, p)
		}
	}
	return v.Problems
}

// Validate returns the problems of a cluster that can be seen without a cloud.
func (c Cluster) Validate(unknown Unknowns) Problems {
	v := validator{Unknowns: unknown}
	if v.clusterLimits(c); v.HasError() {
		return v.Problems
	}
	v.template(Path{"template"}, c.Template)
	v.required(Path{"name"}, c.Name)
	v.check(Path{"name"}, c.Name, checkName)
	v.check(Path{"api_floating_ip"}, c.APIFloatingIP, checkAddress)
	v.check(Path{"proxy_credentials"}, c.ProxyCredentials, checkProxyCredentials)
	v.number(Path{"node_count"}, c.NodeCount, 0, MaxNodes)
	v.labels(Path{"labels"}, c.Labels)
	v.labelsAndTaints(nil, c.NodeLabels, c.NodeTaints)
	v.serverNotes(nil, c.ServerMetadata, c.ServerTags)
	v.operations(c.Operations)
	v.clusterEngine(c)
	v.number(Path{DockerVolumeSize}, c.DockerVolumeSize, 0, maxVolumeGiB)
	v.check(Path{"grafana", "admin_password"}, c.Grafana.Password, checkGrafanaPassword)
	for _, path := range slices.Sorted(maps.Keys(c.SecretFiles)) {
		if err := checkFilePath(path); err != nil {
			v.Errorf(Path{"secret_files"}, "Invalid value", "A key of secret_files: %s.", err)
		} else if hasFile(c.Template.Files, path) {
			v.Errorf(Path{"secret_files"}, "Repeated file", "%s is among the template's files too. Keep one.", path)
		}
	}
	if n := c.MasterCount; n != nil && !slices.Contains([]int{1, 3, 5}, *n) {
		v.Errorf(Path{"master_count"}, "Invalid master count",
			"A cluster cannot have %d masters. They decide by majority, so an even number survives no more failures than one fewer, and beyond five every write slows. Choose 1, 3 or 5.", *n)
	}
	for _, name := range slices.Sorted(maps.Keys(c.NodeGroups)) {
		v.nodeGroup(c, name)
	}
	if !v.HasError() {
		v.combinations(c)
	}
	return v.Problems
}

func (v *validator) template(at Path, t Template) {
	if v.version(at, t.Version); t.Version == Version && t.Private == nil && v.Known(at.At("private")) {
		v.Errorf(at, "Incomplete spec", "This spec has lost its field private, with the template's files and commands. Give the variable that it passes through the type any.")
	}
	v.required(at.At("coe"), t.COE)
	v.required(at.At("image"), t.Image)
	v.check(at.At("coe"), t.COE, checkEngine)
	v.check(at.At("server_type"), t.ServerType, label.OneOf(virtualMachine, bareMetal))
	v.check(at.At("dns_nameserver"), t.DNSNameserver, checkDNSServers)
	v.check(at.At("http_proxy"), t.HTTPProxy, label.URL)
	v.check(at.At("https_proxy"), t.HTTPSProxy, label.URL)
	v.check(at.At("no_proxy"), t.NoProxy, checkNoProxy)
	v.check(at.At("insecure_registry"), t.InsecureRegistry, checkRegistry)
	v.check(at.At("extra_ca_bundle"), plainText(t.ExtraCABundle), checkCABundle)
	v.apiPort(at.At("apiserver_port"), t.APIServerPort, t.engine())
	v.number(at.At(DockerVolumeSize), t.DockerVolumeSize, 0, maxVolumeGiB)
	v.check(at.At("volume_driver"), t.VolumeDriver, checkVolumeDriver)
	v.labels(at.At("labels"), t.Labels)
	v.files(at.At("files"), t.Files)
	v.templateDriver(at, t)
	v.templateEngine(at, t)
}

func (v *validator) apiPort(at Path, port *int, engine string) {
	v.number(at, port, 1024, 65535)
	if port != nil && slices.Contains(takenPorts[engine], *port) {
		v.Errorf(at, "Invalid apiserver_port", "Another program of the control plane listens on port %d. Choose another, such as %d.", *port, defaultAPIPorts[engine])
	}
}

func (v *validator) files(at Path, files []File) {
	for i, f := range files {
		at := at.At(strconv.Itoa(i))
		v.required(at.At("path"), f.Path)
		v.check(at.At("path"), f.Path, checkFilePath)
		v.check(at.At("permissions"), f.Permissions, checkPermissions)
		if f.Path != "" && hasFile(files[:i], f.Path) {
			v.Errorf(at.At("path"), "Repeated file", "%s is listed twice. Keep one.", f.Path)
		}
	}
}

func (v *validator) labels(at Path, labels map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		l, known := Labels.Find(name)
		if !known {
			v.unknownLabel(at.At(name), name)
		} else if _, err := l.Parse(labels[name]); v.unfolded(at.At(name), labels[name]) && err != nil {
			v.Errorf(at.At(name), "Invalid label", "%s: %s.", name, err)
		}
	}
}

func (v *validator) unknownLabel(at Path, name string) {
	nearest, meant := label.Nearest(name, Labels.Names())
	if l, _ := Labels.Find(nearest); meant && l.LimitsAccess() {
		v.Errorf(at, "Misspelt label", "The label %q is not known, and the cluster could be more open than you think. Write %q.", name, nearest)
		return
	}
	// The name is in the summary, as Terraform shows only the first of the warnings that share one.
	v.Warnf(at, "Unknown label "+strconv.Quote(name), "The label %q is not known and is ignored. The nearest known label is %q.", name, nearest)
}

func (v *validator) version(at Path, version int) {
	if version > Version {
		v.Errorf(at.At("version"), "Spec from a newer provider",
			"This spec has format %d, and this release reads formats up to %d. Upgrade the provider here to the release that wrote it.", version, Version)
	}
}

func (v *validator) required(at Path, value string) { v.Require(at, value, v.Unknowns) }

// check vets a value unless it is unset.
func (v *validator) check(at Path, value string, check func(string) error) {
	if value == "" {
		return
	}
	if err := check(value); err != nil {
		v.Errorf(at, "Invalid value", "%s: %s.", at, err)
	}
}

func (v *validator) number(at Path, n *int, low, high int) {
	if n != nil {
		v.check(at, strconv.Itoa(*n), label.Between(low, high))
	}
}
