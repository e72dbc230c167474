package spec

import (
	"slices"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/netdriver"
	"terraform.local/local/terraform-provider-bay/internal/versions"
)

// The labels that other packages read.
const (
	KubeTag           = "kube_tag"
	EtcdTag           = "etcd_tag"
	CoreDNSTag        = "coredns_tag"
	ImagePrefix       = "container_infra_prefix"
	KubeBinaryMirror  = "kube_binary_mirror"
	AptMirror         = "apt_mirror"
	CgroupDriver      = "cgroup_driver"
	AdmissionPlugins  = "admission_control_list"
	KubeletOptions    = "kubelet_options"
	APIServerOptions  = "kubeapi_options"
	ControllerOptions = "kubecontroller_options"
	SchedulerOptions  = "kubescheduler_options"
	KubeProxyOptions  = "kubeproxy_options"
	PodMetadata       = "pod_metadata_enabled"
	ServiceRange      = "service_cluster_ip_range"
	ClusterDomain     = "dns_cluster_domain"
	SubnetRange       = "fixed_subnet_cidr"
	PublicAPILabel    = "master_lb_floating_ip_enabled"
	APISources        = "master_lb_allowed_cidrs"
	SSHSources        = "ssh_allowed_cidrs"
	NodePortSources   = "nodeport_allowed_cidrs"
	ICMPSources       = "icmp_allowed_cidrs"
	HostPorts         = "host_ports_enabled"
	APINames          = "api_server_cert_sans"
	EtcdBalancer      = "etcd_lb_enabled"
	OctaviaProvider   = "octavia_provider"
	BalancerFlavor    = "api_server_lb_flavor"
	BalancerZone      = "api_server_lb_availability_zone"
	AvailabilityZone  = "availability_zone"
	ServerGroupPolicy = "master_server_group_policy"
	WorkerGroupPolicy = "worker_server_group_policy"
	AutoHealing       = "auto_healing_enabled"
	HealingDelay      = "auto_healing_delay"
	CertificateLife   = "certificate_lifetime"
	RenewalWindow     = "certificate_renew_before"
)

// Anywhere is the range that admits every source.
const Anywhere = "0.0.0.0/0"

// Labels is the table of all known labels.
var Labels = slices.Concat(
	slices.Concat(kubernetesLabels, profileLabels, oidcLabels, documentLabels, containerdLabels, autoscalingLabels, ipv6Labels).OfEngine(Kubernetes),
	swarmLabels.OfEngine(Swarm), cloudLabels, volumeLabels, upkeepLabels,
	netdriver.Labels(), addon.Labels().OfEngine(Kubernetes), refusedLabels(),
)

var kubernetesLabels = label.Table{
	{
		Name: KubeTag, Type: label.String, Default: versions.Default.Release, Check: checkKubeTag, Effect: label.NewNodes, PerGroup: true,
		Help: "[Kubernetes version](versions.md), v" + versions.Oldest().Name + ".0 or later. In a new cluster, an image that has kubeadm must have this minor version.",
	},
	{
		Name: EtcdTag, Type: label.String, Default: versions.Default.Etcd, Check: label.ImageTag, Effect: label.NewMasters,
		Help: "Tag of the `etcd` image. " + versions.FollowsKubeTag,
	},
	{
		Name: CoreDNSTag, Type: label.String, Check: label.ImageTag, Effect: label.NewMasters,
		Help: "Tag of the `coredns` image; by default the one that kubeadm chooses.",
	},
	{
		Name: ImagePrefix, Type: label.String, Check: checkImagePrefix, Effect: label.NewNodes,
		Help: "Mirror of the container images: each is pulled as `<prefix><last path element>:<tag>`.",
	},
	{
		Name: KubeBinaryMirror, Type: label.String, Default: kubernetesReleases, Check: label.URL, Effect: label.NewNodes,
		Help: "Where an image without kubeadm gets `<kube_tag>/bin/linux/<arch>/{kubeadm,kubelet,kubectl}` and their `.sha256` files.",
	},
	{
		Name: CgroupDriver, Type: label.String, Default: "systemd", Check: label.OneOf("systemd", "cgroupfs"), Effect: label.NewNodes,
		Help: "Control group driver of the kubelet and containerd: `systemd` or `cgroupfs`.",
	},
	{
		Name: AdmissionPlugins, Type: label.List, Guards: true, Check: label.Matches(`[A-Za-z]+(,[A-Za-z]+)*`, "plugin names with commas between them"), Effect: label.NewMasters,
		Help: "Admission plugins to enable in addition to Kubernetes' defaults and `NodeRestriction`.",
	},
	{
		Name: KubeletOptions, Type: label.Flags, Check: forbidding(kubeletOwnFlags), Effect: label.NewNodes, PerGroup: true,
		Help: "Additional flags of the kubelet.",
	},
	{
		Name: APIServerOptions, Type: label.Flags, Check: checkAPIServerFlags, Effect: label.NewMasters,
		Help: "Additional flags of the API server. The security groups follow `--service-node-port-range`.",
	},
	{
		Name: ControllerOptions, Type: label.Flags, Check: forbidding(controllerOwnFlags), Effect: label.NewMasters,
		Help: "Additional flags of the controller manager.",
	},
	{
		Name: SchedulerOptions, Type: label.Flags, Effect: label.NewMasters,
		Help: "Additional flags of the scheduler.",
	},
	{
		Name: KubeProxyOptions, Type: label.Flags, Check: checkKubeProxyFlags, Effect: label.NewNodes,
		Help: "Flags of kube-proxy, which are written to its configuration file; one with no place there is refused.",
	},
	{
		Name: ServiceRange, Type: label.CIDR, Default: "10.254.0.0/16", Check: label.PrefixBetween(12, 28), Effect: label.NewCluster,
		Help: "Range from which Services get their addresses.",
	},
	{
		Name: ClusterDomain, Type: label.String, Default: "cluster.local", Check: label.Matches(dnsLabel+`(\.`+dnsLabel+`)*`, "a lower-case domain such as cluster.local"), Effect: label.NewCluster,
		Help: "DNS domain of Services.",
	},
	{
		Name: EtcdBalancer, Type: label.Bool, Default: "false", Effect: label.NewCluster,
		Help: "Put a second, internal load balancer in front of etcd, and export `etcd_client`.",
	},
	{
		Name: "cert_manager_api", Type: label.Bool, Check: checkSigning, Effect: label.InPlace,
		Help: "Only `true`: the cluster's CA always signs the CertificateSigningRequests that are approved.",
	},
}

var swarmLabels = label.Table{{
	Name: "swarm_strategy", Type: label.String, Check: checkStrategy, Effect: label.InPlace,
	Help: "Only `spread`, which is how swarm mode places tasks.",
}}

var cloudLabels = label.Table{
	{
		Name: AptMirror, Type: label.String, Check: label.URL, Effect: label.NewNodes,
		Help: "Mirror of the distribution's archive, from which an image gets the packages that it lacks; by default the image's own sources.",
	},
	{
		Name: PodMetadata, Type: label.Bool, Default: "false", Effect: label.NewNodes,
		Help: "Let pods or containers reach the cloud's metadata service. Those on the host's network always can.",
	},
	{
		Name: SubnetRange, Type: label.CIDR, Default: "10.0.0.0/24", Check: label.PrefixBetween(8, 29), Effect: label.NewCluster,
		Help: "Range of the subnet that the cluster makes for its nodes.",
	},
	{
		Name: PublicAPILabel, Type: label.Bool, Guards: true, Effect: label.NewCluster,
		Help: "Give the API a floating IP, with or without a load balancer; by default it has one, unless `floating_ip_enabled` is `false`.",
	},
	{
		Name: APISources, Type: label.CIDRs, Default: Anywhere, Effect: label.InPlace,
		Help: "Who may reach the API, with or without a load balancer, or `none`. The nodes' subnet always may.",
	},
	{
		Name: SSHSources, Type: label.CIDRs, Default: label.None, Effect: label.InPlace,
		Help: "Who may reach the nodes' SSH port.",
	},
	{
		Name: NodePortSources, Type: label.CIDRs, Withdrawn: Anywhere, Effect: label.InPlace,
		Help: "Who may reach the workers' ports 30000-32767 (NodePorts, or those that Swarm publishes), in addition to the nodes' subnet. By default only [load balancers](networking.md#what-is-open).",
	},
	{
		Name: ICMPSources, Type: label.CIDRs, Effect: label.InPlace,
		Help: "Who may ping the nodes, in addition to the nodes' subnet.",
	},
	{
		Name: HostPorts, Type: label.Bool, Default: "false", Effect: label.InPlace,
		Help: "Let the cluster's nodes and pods reach every TCP and UDP port of its other nodes, but etcd's.",
	},
	{
		Name: APINames, Type: label.List, Check: checkAPINames, Effect: label.NewMasters,
		Help: "Additional DNS names and addresses for the API's certificate.",
	},
	{
		Name: OctaviaProvider, Type: label.String, Effect: label.NewCluster,
		Help: "Octavia provider of the load balancers, such as `amphora` or `ovn`; by default the cloud's.",
	},
	{
		Name: BalancerFlavor, Type: label.String, Effect: label.InPlace,
		Help: "Octavia flavor of the API's and etcd's load balancers, such as one with two amphorae. A change rebuilds them at their addresses, and the API is down meanwhile. Without the label they stay as they are.",
	},
	{
		Name: BalancerZone, Type: label.String, Effect: label.InPlace,
		Help: "Octavia availability zone of those load balancers. A change rebuilds them likewise.",
	},
	{
		Name: AvailabilityZone, Type: label.List, Effect: label.NewNodes,
		Help: "Zones over which each group's nodes are spread in turn; by default Nova chooses.",
	},
	{
		Name: ServerGroupPolicy, Type: label.String, Default: SoftAntiAffinity, Check: label.OneOf(SoftAntiAffinity, AntiAffinity), Effect: label.NewCluster,
		Help: "`soft-anti-affinity` keeps masters on different hosts where it can; `anti-affinity` fails where it cannot.",
	},
	{
		Name: WorkerGroupPolicy, Type: label.String, Check: label.OneOf(SoftAntiAffinity, AntiAffinity, label.None), Effect: label.NewWorkers, PerGroup: true,
		Help: "The same for [each group of workers](node-groups.md#spread-over-hosts), or `none`. The `production` profile has `soft-anti-affinity`.",
	},
}

// The bounds of a certificate's life. The longest is that of a CA.
const (
	ShortestCertificate = 10 * time.Minute
	LongestCertificate  = 87600 * time.Hour
)

var upkeepLabels = label.Table{
	{
		Name: AutoHealing, Type: label.Bool, Default: "false", Effect: label.InPlace,
		Help: "[Replace nodes](repair.md) that stay NotReady, unless many are unhealthy at once.",
	},
	{
		Name: HealingDelay, Type: label.Duration, Default: "10m", Check: label.Lasting(time.Second, 720*time.Hour), Effect: label.InPlace,
		Help: "How long a node must have been NotReady to be replaced.",
	},
	{
		Name: CertificateLife, Type: label.Duration, Default: "43800h", Check: label.Lasting(ShortestCertificate, LongestCertificate), Effect: label.NewMasters,
		Help: "Lifetime of the control plane's certificates, and of those in `kubeconfig` and `etcd_client` when they are next issued.",
	},
	{
		Name: RenewalWindow, Type: label.Duration, Default: "2160h", Check: label.Lasting(time.Minute, LongestCertificate), Effect: label.InPlace,
		Help: "How long before expiry an apply renews those certificates that have not renewed themselves, though never in the first half of their lifetime.",
	},
}

// refusedLabels are those of Magnum's that cannot be honoured.
func refusedLabels() label.Table {
	var table label.Table
	refuse := func(why string, names ...string) {
		for _, name := range names {
			table = append(table, label.Label{Name: name, Refusal: why})
		}
	}
	refuse("a template holds no secret, and plans show labels; remove it, and set the cluster's grafana.admin_password", "grafana_admin_passwd")
	refuse("Heapster, which fed InfluxDB, was retired in 2018; remove the label, and set prometheus_monitoring", "influx_grafana_dashboard_enabled")
	refuse("the Prometheus operator is not among the add-ons; set prometheus_monitoring, or install the operator with the helm provider and set "+HostPorts+" for its node exporters", "monitoring_enabled")
	refuse("nodes are set up by cloud-init, and have no Heat agent; remove the label, and put your own steps in pre_join_commands or post_join_commands", "heat_container_agent_tag")
	refuse("REX-Ray is no longer maintained; remove the label, and use Cinder CSI under Kubernetes or a volume plugin under Swarm", "rexray_preempt")
	refuse("Mesos is not supported; remove the label, and choose the engine kubernetes or swarm",
		"mesos_slave_isolation", "mesos_slave_image_providers", "mesos_slave_work_dir", "mesos_slave_executor_env_variables")
	return table
}
