package main

import (
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

// magnumLabels are those of Magnum's Kubernetes drivers that configurations are likely to have.
var magnumLabels = strings.Fields(`
	admission_control_list auto_healing_controller auto_healing_enabled auto_scaling_enabled availability_zone boot_volume_size
	boot_volume_type calico_cni_tag calico_ipv4pool calico_ipv4pool_ipip calico_kube_controllers_tag calico_tag cert_manager_api
	cgroup_driver cinder_csi_enabled cloud_provider_enabled cloud_provider_tag container_infra_prefix coredns_tag dns_cluster_domain
	docker_volume_type etcd_tag etcd_volume_size fixed_subnet_cidr flannel_backend flannel_cni_tag flannel_network_cidr
	flannel_network_subnetlen flannel_tag grafana_admin_passwd heat_container_agent_tag influx_grafana_dashboard_enabled
	ingress_controller ingress_controller_role k8s_keystone_auth_tag keystone_auth_enabled kube_dashboard_enabled kube_tag
	kubeapi_options kubecontroller_options kubelet_options kubeproxy_options kubescheduler_options master_lb_allowed_cidrs
	master_lb_floating_ip_enabled monitoring_enabled octavia_provider prometheus_monitoring service_cluster_ip_range`)

func magnumLabelTable(ours label.Table) string {
	var same, refused, unknown []string
	for _, name := range magnumLabels {
		switch l, found := ours.Find(name); {
		case !found:
			unknown = append(unknown, code(name))
		case l.Refusal != "":
			refused = append(refused, code(name))
		default:
			same = append(same, code(name))
		}
	}
	return header("Here", "Magnum's labels") +
		row("[The same](labels.md#known-labels)", strings.Join(same, ", ")) +
		row("[Refused](labels.md#refused-labels), unless switched off", strings.Join(refused, ", ")) +
		row("Without effect, and warned of, like any other unknown label", strings.Join(unknown, ", "))
}
