package watcher

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"terraform.local/local/terraform-provider-bay/internal/agent/policy"
	"terraform.local/local/terraform-provider-bay/internal/agent/startup"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

const programName = "bay-agent"

// essentialServices are those without which a new cluster is of no use.
var essentialServices = []types.NamespacedName{{Namespace: metav1.NamespaceDefault, Name: "kubernetes"}, {Namespace: metav1.NamespaceSystem, Name: "kube-dns"}}

// Run watches the cluster that it runs in, once it is the leader, until ctx ends.
func Run(ctx context.Context, config Config) error {
	api, connection, err := startup.Connect(ctx)
	if err != nil {
		return err
	}
	m, err := manager.New(api, manager.Options{
		LeaderElection: true, LeaderElectionID: programName, LeaderElectionReleaseOnCancel: true,
		HealthProbeBindAddress: config.HealthAddress,
		Metrics:                metrics.Options{BindAddress: "0"},
		Cache:                  cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
	})
	if err != nil {
		return err
	}
	w := &watcher{
		Config: config, Pace: startup.Pace(), now: time.Now,
		cloud: connection, cache: m.GetClient(), live: m.GetAPIReader(), events: m.GetEventRecorder(programName),
	}
	if err := errors.Join(w.addControllers(ctx, m), m.AddHealthzCheck("ping", healthz.Ping), m.AddReadyzCheck("services", w.readiness())); err != nil {
		return err
	}
	return m.Start(ctx)
}

// readiness is what an apply waits for. Once it has passed, it stays so.
func (w *watcher) readiness() healthz.Checker {
	var passed atomic.Bool
	return func(request *http.Request) error {
		if passed.Load() || !w.nativePods() {
			return nil
		}
		for _, name := range essentialServices {
			var s corev1.Service
			err := w.live.Get(request.Context(), name, &s)
			if client.IgnoreNotFound(err) != nil {
				return err
			}
			if condition := meta.FindStatusCondition(s.Status.Conditions, balanced); err == nil && (condition == nil || condition.Reason != serving) {
				return fmt.Errorf("the Service %s is not provisioned yet", name)
			}
		}
		passed.Store(true)
		return nil
	}
}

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
	PortsPerNode, WarmPorts, MTU      int
	// IPv6 is set in a dual-stack cluster.
	IPv6 struct {
		SubnetPool string
		policy.Ranges
	}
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
	flags.IntVar(&c.MTU, "mtu", 0, "the largest MTU for a namespace's network, if not the cloud's")
	flags.StringVar(&c.IPv6.SubnetPool, "ipv6-subnet-pool", "", "ID of the pool for namespaces' IPv6 subnets")
	flags.TextVar(&c.IPv6.Pods, "ipv6-pod-range", c.IPv6.Pods, "range of that pool")
	flags.TextVar(&c.IPv6.Nodes, "ipv6-node-range", c.IPv6.Nodes, "range of the nodes' IPv6 subnet")
	flags.TextVar(&c.IPv6.Services, "ipv6-service-range", c.IPv6.Services, "range of the IPv6 subnet for load balancers")
	switch err := flags.Parse(args); {
	case err != nil:
		return c, err
	case flags.NArg() > 0 || c.Cluster.ID == "" || c.Cluster.Name == "" || c.VIPSubnet == "":
		return c, errors.New("watch takes only flags, and needs -cluster-id, -cluster-name and -vip-subnet")
	case c.nativePods() && (c.Router == "" || !c.PodRange.IsValid() || !c.NodeRange.IsValid() || !c.ServiceRange.IsValid() || c.PortsPerNode < 1 || c.WarmPorts < 0):
		return c, errors.New("-subnet-pool needs -router, the three ranges and -ports-per-node")
	case c.IPv6.SubnetPool != "" && len(c.IPv6.All()) < 3:
		return c, errors.New("-ipv6-subnet-pool needs its three ranges")
	}
	return c, nil
}

func (c Config) nativePods() bool { return c.SubnetPool != "" }
