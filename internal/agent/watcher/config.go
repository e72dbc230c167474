package watcher

import (
	"errors"
	"flag"
	"net/netip"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// Config is what the provider tells the watcher. Its credential is in the OS_ variables.
type Config struct {
	Cluster cloud.Owner
	// VIPSubnet is where load balancers go.
	VIPSubnet string
	// ExternalNetwork, if empty, makes every load balancer internal.
	ExternalNetwork string
	OctaviaProvider string
	HealthAddress   string

	// The rest is set where pods are ports. Without it, only Services of type LoadBalancer are provisioned.

	SubnetPool, Router                string
	PodRange, NodeRange, ServiceRange netip.Prefix
	PortsPerNode, WarmPorts           int
}

// ParseFlags reads the arguments of "bay-agent watch".
func ParseFlags(args []string) (Config, error) {
	c := Config{Cluster: cloud.Owner{Kind: "cluster"}}
	flags := flag.NewFlagSet("watch", flag.ContinueOnError)
	flags.StringVar(&c.Cluster.ID, "cluster-id", "", "ID of the bay_cluster")
	flags.StringVar(&c.Cluster.Name, "cluster-name", "", "name of the bay_cluster")
	flags.StringVar(&c.VIPSubnet, "vip-subnet", "", "ID of the subnet for load balancers")
	flags.StringVar(&c.ExternalNetwork, "external-network", "", "ID of the network of floating IPs")
	flags.StringVar(&c.OctaviaProvider, "octavia-provider", "", "Octavia provider, if not the cloud's default")
	flags.StringVar(&c.HealthAddress, "health-address", "", "where to serve /healthz and /readyz")
	flags.StringVar(&c.SubnetPool, "subnet-pool", "", "ID of the pool for namespaces' subnets; makes ports of pods")
	flags.StringVar(&c.Router, "router", "", "ID of the router for those subnets")
	flags.TextVar(&c.PodRange, "pod-range", c.PodRange, "range of that pool")
	flags.TextVar(&c.NodeRange, "node-range", c.NodeRange, "range of the nodes' subnet")
	flags.TextVar(&c.ServiceRange, "service-range", c.ServiceRange, "range of the subnet for load balancers")
	flags.IntVar(&c.PortsPerNode, "ports-per-node", 0, "the most ports to attach to a server")
	flags.IntVar(&c.WarmPorts, "warm-ports", 0, "idle ports on a node for each namespace with pods on it")
	switch err := flags.Parse(args); {
	case err != nil:
		return c, err
	case flags.NArg() > 0 || c.Cluster.ID == "" || c.Cluster.Name == "" || c.VIPSubnet == "":
		return c, errors.New("watch takes only flags, and needs -cluster-id, -cluster-name and -vip-subnet")
	case c.nativePods() && (c.Router == "" || !c.PodRange.IsValid() || !c.NodeRange.IsValid() || !c.ServiceRange.IsValid() || c.PortsPerNode < 1 || c.WarmPorts < 0):
		return c, errors.New("-subnet-pool needs -router, the three ranges and -ports-per-node")
	}
	return c, nil
}

func (c Config) nativePods() bool { return c.SubnetPool != "" }
