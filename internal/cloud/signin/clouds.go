package signin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// block is a mapping of settings: a cloud's entry, a profile, or a region's values.
type block map[string]node

// newBlock lifts the keys under auth to the top, where the client also accepts them, and reads - as _.
func newBlock(n node) (block, error) {
	top, err := n.fields()
	if err != nil {
		return nil, err
	}
	auth, err := top["auth"].fields()
	if err != nil {
		return nil, err
	}
	b := block{}
	for key, value := range auth {
		// The client takes these only from the top.
		if !slices.Contains([]string{"verify", "insecure"}, key) {
			b[strings.ReplaceAll(key, "-", "_")] = value
		}
	}
	for key, value := range top {
		b[strings.ReplaceAll(key, "-", "_")] = value
	}
	return b, nil
}

func (b block) settings() (found settings, first error) {
	found = collect(func(name string) setting {
		if name == "region_name" {
			return setting{} // may be a list, so it is left to cloud.region
		}
		s, err := b[name].setting()
		first = cmp.Or(first, err)
		return s
	})
	return found, first
}

// cloud is an entry of clouds.yaml with secure.yaml's laid over it.
type cloud struct {
	name, where    string
	entry, profile block
	missingProfile setting
}

// cloudFiles returns each cloud's entries, the one in secure.yaml last, and a sentence on what was found.
func cloudFiles(h host) (entries map[string][]node, found string, err error) {
	entries = map[string][]node{}
	var paths, skipped []string
	for _, kind := range [][2]string{{"clouds", "OS_CLIENT_CONFIG_FILE"}, {"secure", "OS_CLIENT_SECURE_FILE"}} {
		f, err := h.find(kind[0], "clouds", h.variable(kind[1]))
		if err != nil {
			return nil, "", err
		}
		for name, entry := range f.entries {
			entries[name] = append(entries[name], entry)
		}
		if f.path != "" {
			paths = append(paths, f.path)
		}
		skipped = append(skipped, f.skipped...)
	}

	switch where := strings.Join(paths, " and "); {
	case len(entries) > 0:
		found = fmt.Sprintf("the clouds in %s are %s", where, quoted(slices.Collect(maps.Keys(entries))))
	case where != "":
		found = fmt.Sprintf("there is nothing under a top-level clouds key in %s", where)
	default:
		found = "there is no clouds.yaml in the working directory or in " + strings.Join(h.searchPath()[1:], ", ")
	}
	return entries, strings.Join(append([]string{found}, skipped...), "; "), nil
}

func findCloud(h host, name setting) (cloud, error) {
	entries, found, err := cloudFiles(h)
	if err != nil {
		return cloud{}, err
	}
	if len(entries[name.value]) == 0 {
		return cloud{}, fmt.Errorf("cloud %s was not found: %s. Correct the name, or point OS_CLIENT_CONFIG_FILE at the file that has it", name, found)
	}
	c := cloud{name: name.value, where: entries[name.value][0].path, entry: block{}}
	for _, n := range entries[name.value] {
		b, err := newBlock(n)
		if err != nil {
			return cloud{}, err
		}
		maps.Copy(c.entry, b)
	}
	err = c.loadProfile(h)
	return c, err
}

func (c *cloud) loadProfile(h host) error {
	name, err := cmp.Or(c.entry["profile"], c.entry["cloud"]).setting()
	if err != nil || !name.isSet() {
		return err
	}
	f, err := h.find("clouds-public", "public-clouds", setting{})
	if err != nil {
		return err
	}
	profile, ok := f.entries[name.value]
	if !ok {
		// The entry may be complete without it.
		c.missingProfile = name
	}
	c.profile, err = newBlock(profile)
	return err
}

// settings are the cloud's settings in the wanted region, or in its first.
func (c cloud) settings(wanted setting) (settings, error) {
	r, err := c.region(wanted)
	if err != nil {
		return nil, err
	}
	cfg := settings{}
	for _, b := range []block{c.profile, c.entry, r.values} {
		layer, err := b.settings()
		if err != nil {
			return nil, err
		}
		maps.Copy(cfg, layer)
	}
	if r.name.isSet() {
		cfg["region_name"] = r.name
	}
	return cfg, nil
}

type region struct {
	name   setting
	values block
}

func (c cloud) region(wanted setting) (region, error) {
	var list node
	for _, n := range []node{c.entry["regions"], c.entry["region_name"], c.profile["regions"], c.profile["region_name"]} {
		if len(n.items()) > 0 {
			list = n
			break
		}
	}
	var names []string
	for _, item := range list.items() {
		regions, err := readRegions(item)
		if err != nil {
			return region{}, err
		}
		for _, r := range regions {
			if !wanted.isSet() || r.name.value == wanted.value {
				return r, nil
			}
			names = append(names, r.name.value)
		}
	}
	// region_name is only a default, so that one entry can serve clusters in several regions.
	if list.key != "regions" {
		return region{name: wanted}, nil
	}
	return region{}, fmt.Errorf("region %s is not among the %s, which are %s: choose one of them, or add it there", wanted, list, quoted(names))
}

// readRegions reads a name with values, or names between commas, which older files have.
func readRegions(n node) ([]region, error) {
	if !n.is(yaml.MappingNode) {
		s, err := n.setting()
		var regions []region
		for name := range strings.SplitSeq(s.value, ",") {
			s.value = strings.TrimSpace(name)
			regions = append(regions, region{name: s})
		}
		return regions, err
	}
	fields, err := n.fields()
	if err != nil {
		return nil, err
	}
	name, err := fields["name"].setting()
	if err != nil {
		return nil, err
	}
	values, err := newBlock(fields["values"])
	delete(fields, "values")
	if !name.isSet() || len(fields) > 1 {
		return nil, fmt.Errorf("the entry of %s, must have a name, and its settings under values", n)
	}
	return []region{{name, values}}, err
}

func (c cloud) errNoAuthURL() error {
	if c.missingProfile.isSet() {
		return fmt.Errorf("cloud %q has no auth_url, and profile %s is in no clouds-public.yaml. "+
			"The client's built-in and remote profiles are not available here: add auth_url under the cloud's auth key", c.name, c.missingProfile)
	}
	return fmt.Errorf("cloud %q in %s has no auth_url: add it under the cloud's auth key", c.name, c.where)
}

func errNoCloud(h host) error {
	_, found, err := cloudFiles(h)
	if err != nil {
		found = err.Error()
	}
	return fmt.Errorf("no cloud is chosen: set OS_CLOUD or the provider's cloud argument, source an openrc file, or set auth_url (%s)", found)
}
