package spec

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/netdriver"
)

// maxMTUOverhead leaves room, on a network of 1280, for the 576 that IPv4 needs.
const maxMTUOverhead = 700

// Driver is a network driver with its labels.
type Driver struct {
	Version int                    `json:"version"`
	Driver  string                 `json:"driver"`
	Labels  map[string]string      `json:"labels"`
	Custom  *netdriver.Declaration `json:"custom"`
	Private *Private               `json:"private"`
}

// Validate returns the problems of a network driver.
func (d Driver) Validate(unknown Unknowns) Problems {
	v := validator{Unknowns: unknown}
	if v.driverLimits(nil, d); !v.HasError() {
		v.driver(nil, d)
	}
	return v.Problems
}

func (v *validator) driver(at Path, d Driver) {
	v.version(at, d.Version)
	v.required(at.At("driver"), d.Driver)
	v.check(at.At("driver"), d.Driver, checkDriver)
	v.labels(at.At("labels"), d.Labels)
	for _, name := range slices.Sorted(maps.Keys(d.Labels)) {
		if l, ok := Labels.Find(name); ok && d.Driver != "" && l.Driver != d.Driver {
			v.Errorf(at.At("labels", name), "Misplaced label", "%s is not a label of the network driver %s. Move it to the template's or the cluster's labels.", name, d.Driver)
		}
	}
	switch driver, found := netdriver.Find(d.Driver, nil); {
	case !found:
	case d.Custom != nil && !driver.Declared:
		v.Errorf(at.At("custom"), "Misplaced declaration", "The driver %s declares itself. Remove custom, or set driver = \"custom\".", d.Driver)
	case d.Custom != nil:
		v.declaration(at.At("custom"), *d.Custom)
	case driver.Declared && v.Known(at.At("custom")):
		v.Errorf(at.At("custom"), "Missing value", "The driver %s is what the argument custom declares. Give that.", d.Driver)
	}
}

func checkDriver(name string) error {
	return label.OneOf(netdriver.Names("")...)(name)
}

func (v *validator) declaration(at Path, d netdriver.Declaration) {
	for i, port := range d.Ports {
		v.required(at.At("ports", strconv.Itoa(i)), port)
		v.check(at.At("ports"), port, func(text string) error { _, err := netdriver.ParsePort(text); return err })
	}
	for _, image := range d.Images {
		v.check(at.At("images"), image, checkImage)
	}
	v.unfolded(at.At("manifest"), d.Manifest)
	v.number(at.At("mtu_overhead"), &d.MTUOverhead, 0, maxMTUOverhead)
	v.check(at.At("manifest_url"), d.ManifestURL, label.URL)
	v.check(at.At("manifest_sha256"), d.ManifestSHA256, label.SHA256)
	v.check(at.At("ready_file"), d.ReadyFile, checkFilePath)
	v.check(at.At("cni_config"), d.CNIConfig, checkCNIConfig)
	switch {
	case !v.Known(at):
	case d.Manifest+d.ManifestURL+d.CNIConfig == "":
		v.Errorf(at, "Nothing to install", "No node would turn Ready. Give a manifest, a manifest_url or a cni_config.")
	case d.Manifest != "" && d.ManifestURL != "":
		v.Errorf(at, "Two manifests", "Give manifest or manifest_url, and not both.")
	case (d.ManifestURL == "") != (d.ManifestSHA256 == ""):
		v.Errorf(at, "Manifest without a checksum", "manifest_url and manifest_sha256 go together. Give both, or neither.")
	}
}

func checkCNIConfig(text string) error {
	var list struct{ Plugins []json.RawMessage }
	if json.Unmarshal([]byte(strings.ReplaceAll(text, netdriver.MTUPlaceholder, "0")), &list) != nil || len(list.Plugins) == 0 {
		return errors.New(`the value is not a CNI configuration list; write JSON with cniVersion, name and plugins`)
	}
	return nil
}

func (v *validator) templateDriver(at Path, t Template) {
	name, d := t.NetworkDriver, t.NetworkDriverSpec
	v.check(at.At("network_driver"), name, checkDriver)
	if d != nil {
		v.driver(at.At("network_driver_spec"), *d)
		if name != "" && d.Driver != "" && name != d.Driver {
			v.Errorf(at.At("network_driver"), "Two network drivers", "network_driver is %q, but network_driver_spec is for %q. Remove one of the two.", name, d.Driver)
		}
		name = d.Driver
	}
	driver, found := netdriver.Find(name, nil)
	switch supported := netdriver.Names(t.engine()); {
	case !found || t.COE == "" || len(supported) == 0:
	case !slices.Contains(supported, name):
		v.Errorf(at.At("network_driver"), "Unsupported network driver",
			"The network driver %q does not work under %s, only under %s. Choose from: %s.", name, t.COE, strings.Join(driver.Engines, " and "), strings.Join(supported, ", "))
	case driver.Declared && d == nil && v.Known(at.At("network_driver_spec")):
		v.Errorf(at.At("network_driver"), "Undeclared network driver", "The driver %s must be declared in a bay_network_driver. Give its spec in network_driver_spec.", name)
	}
}
