package spec

import "terraform.local/local/terraform-provider-bay/internal/label"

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
	refuse("the counts are Terraform's, and an autoscaler would fight it; remove the label, and set node_count", "auto_scaling_enabled")
	refuse("no controller heals nodes; remove the label, and with auto_healing_enabled an apply does", "auto_healing_controller")
	refuse("nodes are set up by cloud-init, and have no Heat agent; remove the label, and put your own steps in pre_join_commands or post_join_commands", "heat_container_agent_tag")
	refuse("REX-Ray is no longer maintained; remove the label, and use Cinder CSI under Kubernetes or a volume plugin under Swarm", "rexray_preempt")
	refuse("Mesos is not supported; remove the label, and choose the engine kubernetes or swarm",
		"mesos_slave_isolation", "mesos_slave_image_providers", "mesos_slave_work_dir", "mesos_slave_executor_env_variables")
	return table
}
