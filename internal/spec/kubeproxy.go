package spec

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

// kube-proxy ignores its flags once it has a configuration file, and kubeadm
// always gives it one. So each flag is moved to its field in that file.
var kubeProxyFields = map[string]struct {
	field string
	parse func(string) (any, error)
}{
	"proxy-mode":                        {"mode", asMode},
	"metrics-bind-address":              {"metricsBindAddress", asText},
	"healthz-bind-address":              {"healthzBindAddress", asText},
	"nodeport-addresses":                {"nodePortAddresses", asList},
	"feature-gates":                     {"featureGates", asGates},
	"masquerade-all":                    {"iptables.masqueradeAll", asBool},
	"iptables-localhost-nodeports":      {"iptables.localhostNodePorts", asBool},
	"iptables-sync-period":              {"iptables.syncPeriod", asDuration},
	"iptables-min-sync-period":          {"iptables.minSyncPeriod", asDuration},
	"ipvs-scheduler":                    {"ipvs.scheduler", asText},
	"ipvs-strict-arp":                   {"ipvs.strictARP", asBool},
	"conntrack-max-per-core":            {"conntrack.maxPerCore", asNumber},
	"conntrack-min":                     {"conntrack.min", asNumber},
	"conntrack-tcp-timeout-established": {"conntrack.tcpEstablishedTimeout", asDuration},
	"conntrack-tcp-timeout-close-wait":  {"conntrack.tcpCloseWaitTimeout", asDuration},
	"v":                                 {"logging.verbosity", asNumber},
}

func asText(s string) (any, error)   { return s, nil }
func asList(s string) (any, error)   { return label.Split(s), nil }
func asBool(s string) (any, error)   { return strconv.ParseBool(s) }
func asNumber(s string) (any, error) { return strconv.Atoi(s) }
func asMode(s string) (any, error)   { return s, label.OneOf("iptables", "ipvs", "nftables")(s) }

func asDuration(s string) (any, error) {
	_, err := time.ParseDuration(s)
	return s, err
}

func asGates(s string) (any, error) {
	gates := map[string]bool{}
	for _, gate := range label.Split(s) {
		name, value, _ := strings.Cut(gate, "=")
		on, err := strconv.ParseBool(value)
		if err != nil {
			return nil, fmt.Errorf("write %q as Name=true or Name=false", gate)
		}
		gates[name] = on
	}
	return gates, nil
}

// KubeProxyConfig returns the fields of a KubeProxyConfiguration that stand for the flags.
func KubeProxyConfig(flags []label.Flag) (map[string]any, error) {
	config := map[string]any{}
	for _, f := range flags {
		target, ok := kubeProxyFields[f.Name]
		if !ok {
			return nil, fmt.Errorf("kube-proxy would ignore --%s, as it reads a configuration file; the flags that can be written there are --%s",
				f.Name, strings.Join(slices.Sorted(maps.Keys(kubeProxyFields)), ", --"))
		}
		value, err := target.parse(f.Value)
		if err != nil {
			return nil, fmt.Errorf("--%s has a value that kube-proxy does not take: %w", f.Name, err)
		}
		section, field, nested := strings.Cut(target.field, ".")
		if !nested {
			config[section] = value
			continue
		}
		if config[section] == nil {
			config[section] = map[string]any{}
		}
		config[section].(map[string]any)[field] = value
	}
	// The one flag covers every mode, but nftables has a field of its own for it.
	if iptables, ok := config["iptables"].(map[string]any); ok && iptables["masqueradeAll"] != nil {
		config["nftables"] = map[string]any{"masqueradeAll": iptables["masqueradeAll"]}
	}
	return config, nil
}

func checkKubeProxyFlags(text string) error {
	flags, _ := label.ParseFlags(text)
	_, err := KubeProxyConfig(flags)
	return err
}
