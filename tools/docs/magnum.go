package main

import (
	"cmp"
	"fmt"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

// How far something has been tested. The first two take the name of an acceptance test.
const (
	ran      = "Ran on the lab (%s)"
	accepted = "Only accepted by a real API server (%s)"

	calicoAccepted = "Only accepted by a real API server (once, outside the tests)"
	ciliumCompared = "Never run; only compared with Cilium's chart and source"
	simulated      = "Only on the simulated cloud"
	refusedByPlan  = "" // there is nothing to run
)

// items are names of Magnum's that stand the same here.
type items struct {
	names string
	// tested is one of the constants above, and test the acceptance test that it names.
	tested, test string
	// here says what they are here, if that is not the same. For a refused label, the table of labels does.
	here string
}

var templateArguments = []items{
	{"name image flavor master_flavor external_network_id labels floating_ip_enabled master_lb_enabled", ran, "OneMaster", ""},
	{"keypair_id fixed_network fixed_subnet dns_nameserver apiserver_port", ran, "Options", ""},
	{"http_proxy https_proxy", ran, "StockImage", "Works. A password goes in the cluster's `proxy_credentials`."},
	{"insecure_registry", ran, "StockImage", ""},
	{"no_proxy", ran, "SwarmManagers", ""},
	{"coe", ran, "Swarm", "`kubernetes`, and `swarm` or `swarm-mode`. Refused: `mesos` and `dcos`, which Magnum has dropped and which have no build to test."},
	{"network_driver", ran, "HostGW", "`flannel`, and `docker` under Swarm. Refused: `flannel` under Swarm, which has its own overlay."},
	{"network_driver", ran, "Neutron", "[`neutron`](neutron.md), in place of Kuryr"},
	{"network_driver", calicoAccepted, "", "`calico`"},
	{"network_driver", ciliumCompared, "", "[`cilium`](drivers.md#cilium)"},
	{"server_type", ran, "MagnumConfiguration", "Works. `bm` has run only on the simulated cloud."},
	{"docker_volume_size", ran, "Volumes", ""},
	{"docker_storage_driver", ran, "MagnumConfiguration", "`overlay2` and `overlay`. Refused: any other, as containerd and Docker have dropped devicemapper."},
	{"volume_driver", accepted, "CloudAddons", "`cinder`. Refused: `rexray`, which is no longer maintained; install a volume plugin in `post_join_commands`."},
	{"registry_enabled", ran, "CloudAddons", "Works under Kubernetes."},
	{"tls_disabled", refusedByPlan, "", "Refused: Kubernetes serves TLS only, and Docker's API without it gives root to anyone. Use the exported credentials."},
	{"public hidden", refusedByPlan, "", "Refused: no service lists templates. Share `spec` through a module or an output."},
	{"region", refusedByPlan, "", "Refused: a template is in no region. Set the cluster's."},
	{"cluster_distro", refusedByPlan, "", "Refused: nodes find out their distribution themselves."},
	{"tags driver timeouts", refusedByPlan, "", "No such argument, so Terraform refuses it. A template exists only in Terraform's state."},
}

var clusterArguments = []items{
	{"name node_count master_count labels", ran, "DayTwo", ""},
	{"merge_labels create_timeout", ran, "MagnumConfiguration", ""},
	{"region flavor master_flavor keypair fixed_network fixed_subnet floating_ip_enabled master_lb_enabled docker_volume_size timeouts", simulated, "", "Works. The template's arguments of these names have run on the lab."},
	{"cluster_template_id", refusedByPlan, "", "Refused: a cluster cannot look a template up. Write `template = ....spec`."},
	{"discovery_url", refusedByPlan, "", "Refused: no discovery service is needed."},
}

var groupArguments = []items{
	{"name", ran, "OneMaster", "The entry's key in `node_groups`"},
	{"node_count labels node_labels node_taints", ran, "DayTwo", "Works. [Few labels can differ by group](labels.md#precedence)."},
	{"flavor_id image_id", ran, "DayTwo", "`flavor`, `image`"},
	{"docker_volume_size", simulated, "", ""},
	{"cluster_id region timeouts", refusedByPlan, "", "Refused: a group belongs to its cluster and shares its region and timeouts."},
	{"role", refusedByPlan, "", "Refused, like any unknown key. Write a label in `node_labels`."},
	{"merge_labels", refusedByPlan, "", "Refused: a group's labels are always merged."},
	{"min_node_count max_node_count", ran, "Autoscaling", "Works. The nodes up to `min_node_count` always stay."},
}

var magnumLabels = []items{
	{"kube_tag container_infra_prefix flannel_tag flannel_cni_tag fixed_subnet_cidr master_lb_floating_ip_enabled", ran, "OneMaster", ""},
	{"flannel_backend", ran, "HostGW", ""},
	{"flannel_network_cidr flannel_network_subnetlen dns_cluster_domain", ran, "CloudAddons", ""},
	{"admission_control_list cgroup_driver service_cluster_ip_range etcd_tag coredns_tag boot_volume_size boot_volume_type", ran, "Options", ""},
	{"kubelet_options kubeapi_options kubecontroller_options kubescheduler_options kubeproxy_options", ran, "Options", ""},
	{"availability_zone", ran, "ThreeMasters", ""},
	{"auto_healing_enabled", ran, "DayTwo", ""},
	{"auto_scaling_enabled", ran, "Autoscaling", ""},
	{"min_node_count max_node_count", simulated, "", ""},
	{"auto_healing_controller", ran, "Autoscaling", "`bay`, the provider's own, or `none`. Refused: `draino` and `magnum-auto-healer`."},
	{"master_lb_allowed_cidrs octavia_provider", simulated, "", ""},
	{"docker_volume_type etcd_volume_size etcd_volume_type", ran, "Volumes", ""},
	{"calico_ipv4pool calico_tag", calicoAccepted, "", ""},
	{"calico_ipv4pool_ipip", calicoAccepted, "", "`Off`. Refused: a tunnel by IP-in-IP; `calico_ipv4pool_vxlan` gives one by VXLAN."},
	{"cilium_ipv4pool", ciliumCompared, "", ""},
	{"cilium_tag", ciliumCompared, "", "A v1.20 release. Refused: any other, as the provider's manifest is for that version."},
	{"ingress_controller", ran, "Addons", "`traefik`. Refused: `nginx`, which is retired, and `octavia`; put a `bay_service` in front of Traefik."},
	{"ingress_controller_role", ran, "Addons", ""},
	{"prometheus_monitoring", ran, "Addons", "Works. Grafana needs `grafana.admin_password`, and has only been accepted by a real API server."},
	{"cert_manager_api", ran, "Addons", "Always on. Refused: `false`, as kubelets get their certificates by it."},
	{"kube_dashboard_enabled", accepted, "CloudAddons", "Installs Headlamp, the archived Dashboard's successor."},
	{"cloud_provider_enabled cloud_provider_tag cinder_csi_enabled keystone_auth_enabled k8s_keystone_auth_tag", accepted, "CloudAddons", ""},
	{"swarm_strategy", ran, "SwarmManagers", "`spread`, which is all that swarm mode does. Refused: any other; use placement constraints."},
	{"calico_cni_tag calico_kube_controllers_tag", refusedByPlan, "", ""},
	{"cilium_hubble_ui_enabled", refusedByPlan, "", ""},
	{"grafana_admin_passwd", refusedByPlan, "", ""},
	{"influx_grafana_dashboard_enabled", refusedByPlan, "", ""},
	{"monitoring_enabled", refusedByPlan, "", ""},
	{"heat_container_agent_tag", refusedByPlan, "", ""},
	{"rexray_preempt", refusedByPlan, "", ""},
	{"mesos_slave_isolation mesos_slave_image_providers mesos_slave_work_dir mesos_slave_executor_env_variables", refusedByPlan, "", ""},
}

// supportTable takes the reasons for refusals from the labels, if it is given those.
func supportTable(rows []items, ours label.Table) string {
	table := header("Magnum's", "Here", "Tested")
	for _, r := range rows {
		names, here, tested := strings.Fields(r.names), cmp.Or(r.here, "Works."), r.tested
		if l, _ := ours.Find(names[0]); l.Refusal != "" {
			here = "Refused: " + l.Refusal + "."
		}
		if r.test != "" {
			tested = fmt.Sprintf(tested, code(r.test))
		}
		table += row(code(strings.Join(names, "`, `")), here, tested)
	}
	return table
}
