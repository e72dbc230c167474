package netdriver

import "terraform.local/local/terraform-provider-bay/internal/label"

const (
	dockerPool = "docker_address_pool"

	dockerVXLANPort = 4789
)

// docker is the overlay network that is a part of Docker, so there is nothing to install.
var docker = Driver{
	Name:    "docker",
	Engines: []string{"swarm"},
	Labels:  label.Table{podRangeLabel(dockerPool, 22, "Range from which each overlay network gets a /24.")},
	Needs: func(labels label.Values) Needs {
		return Needs{
			Pods:   PodRange{CIDR: labels.CIDR(dockerPool), CIDRLabel: dockerPool},
			Tunnel: []Port{{Protocol: "udp", Number: dockerVXLANPort}}, MTUOverhead: vxlanOverhead,
		}
	},
	Install: func(label.Values, Site) (Install, error) { return Install{}, nil },
}
