package provider

import (
	"context"
	"net/netip"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/service"
	"terraform.local/local/terraform-provider-bay/internal/service/manifest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func (r *serviceResource) Schema(ctx context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		Version:             strictSchemaVersion,
		MarkdownDescription: "A Kubernetes Service as an Octavia load balancer, written in HCL or given as a manifest.",
		Attributes:          published(lo.Assign(serviceInputs, serviceOutputs)),
		Blocks:              timeoutsBlock(ctx),
	}
}

var serviceInputs = attributes{
	"manifest": optionalString("A Service with its Endpoints or EndpointSlices, as YAML or JSON, in place of `ports`. Other arguments override it. " +
		"See [Services from manifests](../guides/manifests.md)."),
	"manifest_service": optionalString("Which of the manifest's Services to take, as `name` or `namespace/name`. Default: the only one, or the only one of type `LoadBalancer`."),
	"node_ports": schema.MapAttribute{
		Optional: true, ElementType: types.Int64Type,
		MarkdownDescription: "With `manifest`, and `endpoints` or `cluster_id`, the node port for each of the Service's ports, by that port's name or number.",
	},
	"name":      optionalString("Name of the service, unique in its project. Default: the manifest's."),
	"region":    optionalString("Region of the service. Default: the provider's."),
	"subnet_id": optionalString("Name or ID of the VIP's subnet, IPv4 or IPv6. Required unless the service is headless or its manifest names one. A change replaces the service, which keeps its floating IP."),
	"ports": schema.SetNestedAttribute{
		Optional: true, MarkdownDescription: "The ports, each of which gets a listener and a pool. Required without `manifest`.",
		NestedObject: schema.NestedAttributeObject{Attributes: attributes{
			"port":        schema.Int64Attribute{Required: true, MarkdownDescription: "Port on the VIP."},
			"target_port": optionalNumber("Port on the endpoints. Default: `port`."),
			"protocol":    optionalString("`TCP` (the default), `UDP`, `SCTP`, `HTTP` or `TERMINATED_HTTPS`. The last two [read the requests](../guides/https.md), and speak plain HTTP to the endpoints."),
			"name":        optionalString("Name of the port, which becomes the listener's description."),
		}},
	},
	"endpoints":           stringSet("IP addresses to send the traffic to. With `manifest`, they replace its endpoints, and get the traffic on each port's `nodePort` if it has one."),
	"cluster_id":          optionalString("The `id` of a `bay_cluster`, in place of `endpoints`. The service then [follows its workers](../guides/services.md#follow-a-cluster), also between applies."),
	"worker_group":        optionalString("With `cluster_id`, the one group of workers to send to. Default: all."),
	"headless":            optionalBool("Make no load balancer, and only export `endpoint_addresses`, as `clusterIP: None` does."),
	"external_network_id": optionalString("Name or ID of an external network, from which the service gets a floating IP."),
	"health_check": schema.SingleNestedAttribute{
		Optional: true, MarkdownDescription: "Takes endpoints out while they fail a check. Without `port`, UDP and SCTP ports are checked in their own protocol.",
		Attributes: attributes{
			"type":                requiredString("`TCP`, `HTTP` or `HTTPS`."),
			"path":                optionalString("Path to ask for. Default: `/`."),
			"expected_codes":      optionalString("Statuses that pass, as `200,204` or `200-399`. Default: `200`."),
			"port":                optionalNumber("Port to check. Default: each port's `target_port`."),
			"interval":            optionalNumber("Seconds between checks. Default: `5`."),
			"timeout":             optionalNumber("Seconds to wait for an answer. Default: `3`."),
			"healthy_threshold":   optionalNumber("Checks in a row that put an endpoint back. Default: `1`."),
			"unhealthy_threshold": optionalNumber("Checks in a row that take an endpoint out. Default: `3`."),
		},
	},
	"certificates": schema.ListNestedAttribute{
		Optional: true, MarkdownDescription: "For the `TERMINATED_HTTPS` ports, kept in Barbican. A client gets the one for the name that it asks for, or else the first.",
		NestedObject: schema.NestedAttributeObject{Attributes: attributes{
			"certificate":    requiredString("The certificate in PEM, followed by those of its issuers."),
			"private_key_wo": schema.StringAttribute{Required: true, Sensitive: true, WriteOnly: true, MarkdownDescription: "Its RSA or ECDSA key in PEM. It is in no state or plan."},
		}},
	},
	"certificate_refs": optionalStrings("Further certificates, as references to PKCS #12 secrets or to containers that are in Barbican already. They are never deleted."),
	"routes": schema.SetNestedAttribute{
		Optional: true, MarkdownDescription: "Sends HTTP requests elsewhere by their host and path. The most specific route counts, as in an Ingress, and the rest go to their port's `target_port`.",
		NestedObject: schema.NestedAttributeObject{Attributes: attributes{
			"host":        optionalString("A name, or `*.example.com` for those one label longer. Default: any."),
			"path":        optionalString("Default: `/`."),
			"path_type":   optionalString("`Prefix` (the default), which matches whole path elements, or `Exact`."),
			"target_port": schema.Int64Attribute{Required: true, MarkdownDescription: "Port on the endpoints."},
			"endpoints":   stringSet("IP addresses. Default: the service's."),
		}},
	},
	"http_redirect":          optionalBool("Makes the `HTTP` ports, or else port 80, redirect to HTTPS."),
	"x_forwarded_for":        optionalBool("Adds `X-Forwarded-For`, `X-Forwarded-Proto` and `X-Forwarded-Port` to HTTP requests. Default: `true`."),
	"ip_families":            optionalStrings("`IPv4`, `IPv6` or both. Default: the family of `subnet_id`. See [Dual stack](../guides/services.md#dual-stack)."),
	"ip_family_policy":       optionalString("`SingleStack`, `PreferDualStack` or `RequireDualStack`, as in Kubernetes. A change of the families rebuilds the load balancer."),
	"session_affinity":       optionalString("`ClientIP` keeps each client on one endpoint. Default: `None`."),
	"source_ranges":          stringSet("Who may connect. Default: anyone."),
	"algorithm":              optionalString("`ROUND_ROBIN` (the default), `LEAST_CONNECTIONS`, `SOURCE_IP` or `SOURCE_IP_PORT` (the default with OVN)."),
	"proxy_protocol":         optionalString("`v1` or `v2` tells the endpoints of TCP ports each client's address with the PROXY protocol."),
	"connection_limit":       optionalNumber("Most connections to each port at a time. Default: no limit."),
	"client_idle_timeout":    optionalString("How long a TCP client may be silent. Default: `50s`."),
	"member_idle_timeout":    optionalString("How long a TCP endpoint may be silent. Default: `50s`."),
	"member_connect_timeout": optionalString("How long a TCP endpoint may take to accept. Default: `5s`."),
	"loadbalancer_provider":  optionalString("Octavia provider, such as `amphora` or `ovn`. Default: the cloud's. A change rebuilds the load balancer."),
	"flavor":                 optionalString("Name or ID of an Octavia flavor. A change rebuilds the load balancer."),
	"availability_zone":      optionalString("Octavia availability zone. A change rebuilds the load balancer."),
}

var serviceOutputs = attributes{
	"id":              computedString("ID of the service, which appears in the ownership tag of its objects. It stays the same when the load balancer is rebuilt."),
	"loadbalancer_id": computedString("ID of the load balancer."),
	"vip_address": schema.StringAttribute{
		Optional: true, Computed: true,
		MarkdownDescription: "Address of the load balancer. Default: the manifest's `clusterIP` if that is in the subnet, or else a free one. A change rebuilds the load balancer.",
	},
	"ipv6_address": computedString("The IPv6 address of the load balancer, if it has one."),
	"floating_ip": schema.StringAttribute{
		Optional: true, Computed: true,
		MarkdownDescription: "The floating IP, if any. Set it to use an existing, unassociated one, which is kept when the service is destroyed.",
	},
	"endpoint_addresses": computedStrings("The addresses of the ready endpoints, sorted."),
	"changes":            changesSchema,
	disruptionsAttribute: disruptionsSchema,
	"operating_status":   computedString("Octavia's operating status, such as `ONLINE`, `DEGRADED` or `ERROR`, at the last refresh."),
	"status_tree": schema.MapNestedAttribute{
		Computed: true, MarkdownDescription: "Each listener, under a key such as `80/TCP`.",
		NestedObject: schema.NestedAttributeObject{Attributes: attributes{
			"name":             computedString("Name of the listener."),
			"operating_status": computedString("Operating status of its pool."),
			"members": schema.MapAttribute{
				Computed: true, ElementType: types.StringType,
				MarkdownDescription: "Status of each member, under a key such as `10.0.0.5:8080`: `ONLINE`, `ERROR`, or `NO_MONITOR` without a health check.",
			},
		}},
	},
	recordAttribute: recordSchema("service"),
}

// serviceArguments adds, to the service itself, how the provider is to treat it.
type serviceArguments struct {
	service.Arguments
	Manifest  *string          `json:"manifest"`
	Service   string           `json:"manifest_service"`
	NodePorts map[string]int32 `json:"node_ports"`
	Region    string           `json:"region"`
	Timeouts  timeoutArguments `json:"timeouts"`
}

func (a serviceArguments) Validate(unknown spec.Unknowns) spec.Problems {
	_, problems := a.settle(unknown)
	return append(problems, a.MissingKeys(unknown)...)
}

// settle returns the service that the arguments describe, as far as they are known.
func (a serviceArguments) settle(unknown spec.Unknowns) (service.Service, spec.Problems) {
	known := func(name string) bool { return unknown.Known(spec.Path{name}) }
	addresses, problems := a.Addresses()
	problems = append(problems, a.Blanks(unknown)...)
	var s service.Service
	var more spec.Problems
	if a.Endpoints != nil && len(a.Endpoints) == 0 && !a.Headless {
		problems.Warnf(spec.Path{"endpoints"}, "Service "+a.Name+" has no endpoints", "endpoints is empty, so nothing will answer. If that is not meant, see where the list comes from.")
	}
	follows := a.ClusterID != "" || (!known("cluster_id") && a.Endpoints == nil)
	switch {
	case follows && a.Endpoints != nil:
		problems.Errorf(spec.Path{"cluster_id"}, "Two kinds of endpoints", "A service sends either to endpoints or to the workers of cluster_id. Remove one of the two.")
	case follows:
		a.Endpoints, addresses = []string{service.AnyWorker.String()}, []netip.Addr{service.AnyWorker}
	case a.Group != "" && known("cluster_id"):
		problems.Errorf(spec.Path{"worker_group"}, "Missing value", "worker_group is one of a cluster's. Set cluster_id, or remove it.")
	}
	if a.Manifest == nil && known("manifest") && (a.Service != "" || a.NodePorts != nil) {
		problems.Errorf(spec.Path{"manifest"}, "Missing manifest", "manifest_service and node_ports are about a manifest. Set that, or remove them.")
	}
	if a.Manifest != nil && known("manifest_service") && !problems.HasError() {
		beside := manifest.Beside{Service: a.Service, Endpoints: addresses, Override: a.Endpoints != nil || !known("endpoints"), NodePortsPending: !known("node_ports")}
		if known("node_ports") {
			beside.NodePorts = a.NodePorts
		}
		s, more = manifest.Parse(*a.Manifest, beside)
		problems = append(problems, more...)
	}
	// What a later value may overrule must not fail a check now.
	if !known("health_check") {
		s.Probe = nil
	}
	if !known("source_ranges") {
		s.SourceRanges = nil
	}
	if !known("certificates") || !known("certificate_refs") || !known("routes") {
		s.HTTP, s.Ports = service.HTTP{}, lo.Map(s.Ports, func(p service.Port, _ int) service.Port { p.Reads = ""; return p })
	}
	if s, more = a.Over(s, addresses); follows {
		s = s.Follow(a.Workers)
	}
	if s.NodeSelector != "" && known("cluster_id") && known("worker_group") {
		more = append(more, s.SelectGroup()...)
	}
	if problems = append(problems, more...); problems.HasError() || !known("manifest") || !known("manifest_service") || !known("headless") {
		return s, problems
	}

	need := func(name string, missing bool) {
		if missing && known(name) {
			problems.Errorf(spec.Path{name}, "Missing value", "The service has no %s. Set that argument.", name)
		}
	}
	need("name", s.Name == "")
	need("subnet_id", s.Subnet+s.Network+s.VIPPort == "" && !s.Headless)
	need("ports", len(s.Ports) == 0 && !s.Headless)
	need("endpoints", a.Manifest == nil && a.Endpoints == nil)
	if a.Manifest != nil && a.Ports != nil {
		problems.Errorf(spec.Path{"ports"}, "Two lists of ports", "The manifest has the ports already. Remove ports, or manifest.")
	}
	if idle := a.BalancerSettings(); s.Headless && len(idle) > 0 {
		problems.Errorf(spec.Path{idle[0]}, "Setting without a load balancer", "A headless service has no load balancer. Remove %s.", strings.Join(idle, ", "))
	}
	return s, problems
}
