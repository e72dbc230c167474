package spec

import (
	"fmt"
	"strconv"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

// Flags whose values the provider depends on, each with what to use instead. Overriding
// one would leave the cloud's side of the cluster out of step.
var (
	kubeletOwnFlags = map[string]string{
		"cgroup-driver":     "use the label " + CgroupDriver,
		"cluster-domain":    "use the label " + ClusterDomain,
		"hostname-override": "remove it: a node is named after its server",
		"node-ip":           "remove it: a node uses the address of its port",
	}
	apiServerOwnFlags = map[string]string{
		"secure-port":                "use the template's apiserver_port",
		"advertise-address":          "remove it: a master uses the address of its port",
		"anonymous-auth":             "remove it: the kubelet and the load balancer probe /readyz anonymously",
		"service-cluster-ip-range":   "use the label " + ServiceRange,
		"enable-admission-plugins":   "use the label " + AdmissionPlugins,
		"encryption-provider-config": "remove it: Secrets are encrypted already, and with another key they could not be read",
	}
	controllerOwnFlags = map[string]string{
		"allocate-node-cidrs":       "remove it: the network driver depends on it",
		"cluster-signing-cert-file": "remove it: nodes must have their certificates from the cluster's CA",
		"cluster-cidr":              "use the network driver's labels",
		"node-cidr-mask-size":       "use the network driver's labels",
		"service-cluster-ip-range":  "use the label " + ServiceRange,
	}
)

func forbidding(own map[string]string) func(string) error {
	return func(text string) error {
		flags, err := label.ParseFlags(text)
		for _, f := range flags {
			if remedy, ok := own[f.Name]; ok {
				return fmt.Errorf("the provider depends on the value of --%s; %s", f.Name, remedy)
			}
		}
		return err
	}
}

func checkAPIServerFlags(text string) error {
	if err := forbidding(apiServerOwnFlags)(text); err != nil {
		return err
	}
	flags, _ := label.ParseFlags(text)
	_, _, err := nodePorts(flags)
	return err
}

func nodePorts(apiServerFlags []label.Flag) (first, last int, err error) {
	first, last = 30000, 32767
	for _, f := range apiServerFlags {
		if f.Name != "service-node-port-range" {
			continue
		}
		from, to, _ := strings.Cut(f.Value, "-")
		first, _ = strconv.Atoi(from)
		last, _ = strconv.Atoi(to)
		if first < 1 || last < first || last > 65535 {
			return 0, 0, fmt.Errorf("--%s=%s is not a range of ports; write one such as 30000-32767", f.Name, f.Value)
		}
	}
	return first, last, nil
}
