package addon

import "terraform.local/local/terraform-provider-bay/internal/label"

// MetricsServerLabel can switch metrics-server off.
const MetricsServerLabel = "metrics_server_enabled"

const (
	prometheusMonitoring = "prometheus_monitoring"
	dashboardEnabled     = "kube_dashboard_enabled"

	nodeExporterPort = 9100

	pythonTag = "3.13.7-alpine"
)

var metricsServer = Addon{
	Name:  "metrics-server",
	Title: "metrics-server",
	Labels: label.Table{
		{
			Name: MetricsServerLabel, Type: label.Bool, Default: "true", Effect: label.InPlace,
			Help: "Run metrics-server, for `kubectl top` and HorizontalPodAutoscalers. It verifies kubelets, so it runs only with the `production` profile.",
		},
		tagLabel("metrics_server_tag", "metrics-server", "v0.8.1"),
	},
	AtBoot: true,
	wanted: func(labels label.Values, a Arguments) bool {
		return a.TrustedKubelets && labels.Bool(MetricsServerLabel)
	},
}

var monitoring = Addon{
	Name:  "monitoring",
	Title: "the monitoring",
	Labels: label.Table{
		switchLabel(prometheusMonitoring, "Run Prometheus and a node exporter on each node, and Grafana if it is given a password."),
		tagLabel("prometheus_tag", "prometheus", "v3.14.0"),
		tagLabel("node_exporter_tag", "node-exporter", "v1.12.1"),
		tagLabel("grafana_tag", "grafana", "13.1.3"),
	},
	Password:  true,
	PeerPorts: []int{nodeExporterPort},
	wanted:    whenTrue(prometheusMonitoring),
}

var dashboard = Addon{
	Name:  "dashboard",
	Title: "the dashboard",
	Labels: label.Table{
		switchLabel(dashboardEnabled, "Run Headlamp, the successor of the Kubernetes Dashboard. Users log in with their own tokens."),
		tagLabel("headlamp_tag", "headlamp", "v0.45.0"),
	},
	wanted: whenTrue(dashboardEnabled),
}

var registry = Addon{
	Name:  "registry",
	Title: "the image registry",
	Labels: label.Table{
		{
			Name: "registry_tag", Type: label.String, Default: "2.8.3", Effect: label.InPlace,
			Check: label.Matches(`2([.-][\w.-]{1,126})?`, "a tag of version 2 such as 2.8.3, since version 3 has no Swift driver"),
			Help:  "Tag of the `registry` image, of version 2.",
		},
		sidecarTagLabel("registry_python_tag", "python", pythonTag, "authenticates the registry to Swift"),
		sidecarTagLabel("registry_proxy_tag", "traefik", traefikTag, "leads each worker's `localhost:5000` to the registry"),
	},
	Credential: true, CloudService: "object-store",
	wanted: func(_ label.Values, a Arguments) bool { return a.RegistryEnabled },
}

// RegistryContainer names the Swift container of a cluster's registry, which outlives the cluster.
func RegistryContainer(clusterID string) string { return "bay-registry-" + clusterID }
