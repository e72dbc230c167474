package signin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
)

// rank orders the sources: a higher one wins.
type rank int

const (
	fromFile rank = iota + 1
	fromEnv
	fromArgument
)

// setting is a value and where it was written, so that an error can say what to edit.
type setting struct {
	value  string
	origin string
	rank   rank
}

// String is for messages, and so not for secrets.
func (s setting) String() string {
	return fmt.Sprintf("%q (%s)", s.value, s.origin)
}

func (s setting) isSet() bool { return s.value != "" }

// settings go by their usual name in clouds.yaml. None is empty.
type settings map[string]setting

// spellings holds every setting that is read, with its other names in falling order of precedence.
var spellings = func() map[string][]string {
	all := map[string][]string{
		"auth_url": nil, "auth_type": {"auth_plugin"},
		"username": {"user_name"}, "user_id": nil, "user_domain_name": nil, "user_domain_id": nil,
		"password": nil, "token": {"auth_token"},
		"application_credential_id": nil, "application_credential_name": nil, "application_credential_secret": nil,
		"identity_provider": nil, "protocol": nil, "access_token": nil, "client_id": nil, "client_secret": nil,
		"discovery_endpoint": nil, "access_token_endpoint": nil, "access_token_type": nil, "openid_scope": nil,
		"project_name": {"tenant_name"}, "project_id": {"tenant_id"},
		"project_domain_name": nil, "project_domain_id": nil,
		"domain_name": nil, "domain_id": nil,
		"default_domain_name": nil, "default_domain_id": nil, "default_domain": nil,
		"trust_id": nil, "system_scope": nil,
		"region_name": nil, "interface": {"endpoint_type"},
		"cacert": nil, "cert": nil, "key": nil, "insecure": nil, "verify": nil,
	}
	for service, api := range apis {
		var overrides, interfaces []string
		for _, t := range api.types {
			prefix := strings.ReplaceAll(t, "-", "_")
			overrides = append(overrides, prefix+"_endpoint_override", prefix+"_endpoint")
			interfaces = append(interfaces, prefix+"_interface", prefix+"_endpoint_type")
		}
		all[service.key("endpoint_override")] = overrides[1:]
		all[service.key("interface")] = interfaces[1:]
	}
	return all
}()

// collect reads one source, asking it for each setting under each of its names.
func collect(lookup func(name string) setting) settings {
	found := settings{}
	for _, key := range slices.Sorted(maps.Keys(spellings)) {
		for _, name := range append([]string{key}, spellings[key]...) {
			if s := lookup(name); s.isSet() {
				found[key] = s
				break
			}
		}
	}
	return found
}

func argument(name, value string) setting {
	return setting{value, "the provider's " + name + " argument", fromArgument}
}

// argumentNames has the arguments whose name is no spelling of their setting.
var argumentNames = map[string]string{"region_name": "region", "cacert": "cacert_file"}

func (o Options) settings() settings {
	var values map[string]any
	data, _ := json.Marshal(o) // strings and booleans cannot fail
	_ = json.Unmarshal(data, &values)
	return collect(func(name string) setting {
		name = cmp.Or(argumentNames[name], name)
		return argument(name, fmt.Sprint(cmp.Or(values[name], "")))
	})
}

// overriddenBy names the settings that would defeat an argument if they stayed, as an ID defeats a name.
func overriddenBy(key string) []string {
	switch key {
	case "username":
		return []string{"user_id"}
	case "project_name":
		return []string{"project_id", "trust_id"}
	case "project_id":
		return []string{"trust_id"}
	case "user_domain_name", "project_domain_name", "application_credential_name":
		return []string{strings.TrimSuffix(key, "name") + "id"}
	case "domain_name", "domain_id":
		return []string{"domain_id", "user_domain_name", "user_domain_id", "project_domain_name", "project_domain_id"}
	case "discovery_endpoint":
		return []string{"access_token_endpoint"}
	case "interface":
		return lo.MapToSlice(apis, func(service Service, _ api) string { return service.key("interface") })
	}
	return nil
}

// load merges the named cloud, the environment and the arguments, each over the one before.
// A cloud that the configuration names outranks the environment.
func load(opts Options, h host) (settings, error) {
	env := collect(func(name string) setting { return h.variable("OS_" + strings.ToUpper(name)) })
	args := opts.settings()

	name := h.variable("OS_CLOUD")
	if opts.Cloud != "" {
		name = argument("cloud", opts.Cloud)
	}
	// openstacksdk presents the variables as a cloud of this name.
	named := name.isSet() && name.value != cmp.Or(h.getenv("OS_CLOUD_NAME"), "envvars")

	cfg := settings{}
	var entry cloud
	if named {
		var err error
		if entry, err = findCloud(h, name); err != nil {
			return nil, err
		}
		region := args["region_name"]
		if name.rank != fromArgument {
			region = cmp.Or(region, env["region_name"])
		}
		if cfg, err = entry.settings(region); err != nil {
			return nil, err
		}
		if name.rank == fromArgument {
			env = env.completing(cfg)
		}
	}
	maps.Copy(cfg, env)
	for key := range args {
		for _, other := range overriddenBy(key) {
			delete(cfg, other)
		}
	}
	maps.Copy(cfg, args)

	switch {
	case cfg["auth_url"].isSet():
		return cfg, nil
	case named:
		return nil, entry.errNoAuthURL()
	}
	return nil, errNoCloud(h)
}

// url reads an address, filling in {region_name} and the like, which vendors' profiles rely on.
func (cfg settings) url(key string) (string, error) {
	s := cfg[key]
	address := strings.TrimSpace(s.value)
	for _, name := range []string{"region_name", "project_id", "project_name"} {
		field := "{" + name + "}"
		if strings.Contains(address, field) && !cfg[name].isSet() {
			return "", fmt.Errorf("the address in %s uses %s, which is not set: set it, or write the address in full", s.origin, field)
		}
		address = strings.ReplaceAll(address, field, cfg[name].value)
	}
	// The value is not shown, since what is wrong with it may be a password before the host.
	u, err := url.Parse(withProject(address, "project"))
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil || strings.ContainsAny(address, "?#{") {
		return "", fmt.Errorf("the address in %s is not usable: write it as https://host:port/path, without a user or a query", s.origin)
	}
	return strings.TrimRight(address, "/"), nil
}

// keyword prepares a value that is one of a few fixed words. Names and secrets are never normalized like this.
func keyword(text string) string {
	return strings.ToLower(strings.TrimSpace(text))
}

// parseBool takes the spellings of YAML 1.1, which the client's parser follows, and of shell scripts.
func parseBool(text string) (value, ok bool) {
	switch keyword(text) {
	case "true", "yes", "on", "1":
		return true, true
	case "false", "no", "off", "0":
		return false, true
	}
	return false, false
}

// quoted lists names for a message, sorted and without repeats.
func quoted(names []string) string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	for i, name := range names {
		names[i] = strconv.Quote(name)
	}
	return strings.Join(names, ", ")
}
