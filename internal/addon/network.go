package addon

import (
	"cmp"
	"errors"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

// NetworkPolicyLabel chooses the program that enforces NetworkPolicy for a network driver that does not.
const NetworkPolicyLabel = "network_policy_controller"

// KubeRouter is the production profile's choice, as it asks the least of a kernel.
const KubeRouter = "kube-router"

const (
	ingressController   = "ingress_controller"
	ingressAllowedCIDRs = "ingress_allowed_cidrs"
	dnsAutoscaling      = "dns_autoscaling_enabled"

	traefikTag = "v3.7.1"
)

// NetworkPolicyName is the add-on's.
const NetworkPolicyName = "network-policy"

// PolicyImage returns the image of the program that enforces NetworkPolicy, if there is one.
func PolicyImage(labels label.Values, prefix string) string {
	switch labels[NetworkPolicyLabel] {
	case "":
		return ""
	case KubeRouter:
		return cmp.Or(prefix, "docker.io/cloudnativelabs/") + "kube-router:" + labels["kube_router_tag"]
	default:
		return cmp.Or(prefix, "registry.k8s.io/networking/") + "kube-network-policies:" + labels["kube_network_policies_tag"]
	}
}

var networkPolicy = Addon{
	Name:  NetworkPolicyName,
	Title: "the network policy controller",
	Labels: label.Table{
		{
			Name: NetworkPolicyLabel, Type: label.String, Check: label.OneOf(KubeRouter, "kube-network-policies", label.None), Effect: label.InPlace,
			Help: "Enforce NetworkPolicy with `kube-router`, `kube-network-policies` or `none`. Under flannel, the `production` profile has `kube-router`. " +
				"The last rules of `kube-router` stay until a node restarts, so delete the policies before leaving it.",
		},
		tagLabel("kube_router_tag", "kube-router", "v2.11.1"),
		{
			// v1.1.0 applies the policies of pods on the host's network to their node.
			Name: "kube_network_policies_tag", Type: label.String, Default: "v1.1.1", Withdrawn: "v1.1.0", Check: label.ImageTag, Effect: label.InPlace,
			Help: "Tag of the `kube-network-policies` image.",
		},
	},
	Dependents: Dependents{Path: "/apis/networking.k8s.io/v1/networkpolicies", Words: "network policies", Has: func(map[string]any) bool { return true }},
	AtBoot:     true,
	wanted:     whenSet(NetworkPolicyLabel),
}

var dnsAutoscaler = Addon{
	Name:  "dns-autoscaler",
	Title: "the DNS autoscaler",
	Labels: label.Table{
		switchLabel(dnsAutoscaling, "Scale CoreDNS with the cluster's nodes and cores."),
		tagLabel("dns_autoscaler_tag", "cluster-proportional-autoscaler", "v1.10.3"),
		{
			// Under one, there would be more replicas than their anti-affinity has room for.
			Name: "dns_nodes_per_replica", Type: label.Number, Default: "16", Check: label.Between(1, 1000), Effect: label.InPlace,
			Help: "Nodes, masters included, for which the autoscaler runs one replica of CoreDNS. Two nodes or more get at least two.",
		},
	},
	wanted: whenTrue(dnsAutoscaling),
}

var ingress = Addon{
	Name:  "ingress",
	Title: "the ingress controller",
	Labels: label.Table{
		{
			Name: ingressController, Type: label.String, Check: checkIngressController, Effect: label.InPlace,
			Help: "`traefik` serves Ingresses on ports 80 and 443 of the workers that `ingress_controller_role` selects.",
		},
		{
			Name: "ingress_controller_role", Type: label.String, Default: "ingress", Effect: label.InPlace,
			Check: label.Matches(`[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?`, "the value of a Kubernetes label, such as ingress"),
			Help:  "The ingress controller runs on the workers whose node label `role` has this value.",
		},
		tagLabel("traefik_ingress_controller_tag", "traefik", traefikTag),
		{
			Name: ingressAllowedCIDRs, Type: label.CIDRs, Default: "0.0.0.0/0", Effect: label.InPlace,
			Help: "Who may reach ports 80 and 443 of the workers while there is an ingress controller.",
		},
	},
	HostPorts:        true,
	PublicPorts:      []int{80, 443},
	PublicCIDRsLabel: ingressAllowedCIDRs,
	wanted:           whenSet(ingressController),
}

func checkIngressController(value string) error {
	switch value {
	case "nginx":
		return errors.New(`"nginx" is not supported, as Kubernetes has retired ingress-nginx and it gets no security fixes; choose traefik, or install a Gateway API controller with the helm provider`)
	case "octavia":
		return errors.New(`"octavia" is not supported, as its controller, which takes a load balancer for every Ingress, is not among the add-ons; choose traefik, and put one bay_service or Service of type LoadBalancer in front of it`)
	}
	return label.OneOf("traefik")(value)
}
