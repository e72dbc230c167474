package cluster

import (
	"net/netip"
	"strconv"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"

	"terraform.local/local/terraform-provider-bay/internal/netdriver"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// otherCluster is for labels that do nothing on a plain cluster.
type otherCluster struct {
	name  string
	shape func(*spec.Cluster)
	// edits has a new value of each label, with its effect.
	edits map[string][2]string
}

func (o otherCluster) checkEffects(t *testing.T) {
	f := newFixture(t, simcloud.Config{Swift: true})
	f.lendIPv6(f.lend("10.8.0.0/24", true), "a", "b")
	simtest.Must(f.manager.Cloud.CreateSubnetPool(t.Context(), cloud.OwnerTag{}, "ipv6", netip.MustParsePrefix("2001:db8:1::/48"), 64))(t)
	o.shape(&f.config)
	f.check(f.tryApply())
	base := f.config
	for name, edit := range o.edits {
		f.equal(name+" = "+edit[0], f.effectOf(base, "labels."+name, strconv.Quote(edit[0])), edit[1])
	}
}

var otherClusters = []otherCluster{
	{"volumes", func(c *spec.Cluster) { c.DockerVolumeSize, c.Labels[spec.EtcdVolumeSize] = new(10), "10" }, map[string][2]string{
		"docker_volume_type": {"fast", rollsAll}, "etcd_volume_size": {"20", rollsMasters}, "etcd_volume_type": {"fast", rollsMasters},
	}},
	{"calico", func(c *spec.Cluster) { c.Template.NetworkDriver = "calico" }, map[string][2]string{
		"calico_ipv4pool": {"10.101.0.0/16", refusal}, "calico_ipv4pool_vxlan": {"Never", refusal}, "calico_ipv4pool_ipip": {"Off", noOp},
		"calico_tag": {"v3.31.7", rollsAll}, "calico_manifest_mirror": {"http://a.example", rollsMasters}, "calico_manifest_sha256": {strings.Repeat("0", 64), rollsMasters},
	}},
	{"cilium", func(c *spec.Cluster) { c.Template.NetworkDriver = "cilium" }, map[string][2]string{
		"cilium_ipv4pool": {"10.101.0.0/16", refusal}, "cilium_ipv4pool_subnetlen": {"25", refusal},
		"cilium_tag": {"v1.20.5", rollsAll}, "cilium_l7_proxy_enabled": {"true", rollsAll},
	}},
	{"dual stack", func(c *spec.Cluster) { c.Labels["ipv6_enabled"] = "true" }, map[string][2]string{
		"ipv6_enabled": {"false", refusal}, "ipv6_address_mode": {"slaac", refusal}, "fixed_subnet_ipv6_cidr": {"fd00:11::/64", refusal},
		"pod_ipv6_cidr": {"fd00:101::/48", refusal}, "service_cluster_ipv6_range": {"fd00:253::/112", refusal},
		"fixed_subnet_ipv6_pool": {"ipv6", refusal},
	}},
	{"dual stack on an existing network", func(c *spec.Cluster) {
		c.Template.FixedSubnet, c.Labels["ipv6_enabled"], c.Labels["fixed_subnet_ipv6"] = "mine", "true", "a"
	}, map[string][2]string{
		"fixed_subnet_ipv6": {"b", refusal},
	}},
	{"neutron", func(c *spec.Cluster) {
		c.Template.NetworkDriver, c.Labels["bay_agent_image"] = "neutron", "a.example/agent"
	}, map[string][2]string{
		"neutron_network_cidr": {"10.101.0.0/16", refusal}, "neutron_network_subnetlen": {"25", refusal}, "neutron_kube_proxy_enabled": {"false", refusal},
		"neutron_binding": {"interface", rollsAll}, "neutron_ports_per_node": {"24", rollsAll}, "neutron_warm_ports": {"0", inPlace}, "bay_agent_image": {"b.example/agent", inPlace}, "bay_agent_tag": {"v2", inPlace},
	}},
	{"custom", func(c *spec.Cluster) {
		c.Template.NetworkDriverSpec = &spec.Driver{Driver: "custom", Custom: &netdriver.Declaration{Manifest: "a"}}
	}, map[string][2]string{"custom_network_cidr": {"10.101.0.0/16", refusal}, "custom_network_subnetlen": {"25", refusal}}},
	{"swarm", func(c *spec.Cluster) { c.Template.COE = spec.Swarm }, map[string][2]string{
		"swarm_strategy": {"spread", noOp}, "docker_address_pool": {"10.101.0.0/16", refusal},
	}},
	{"autoscaling", func(c *spec.Cluster) {
		c.Labels = map[string]string{spec.AutoScaling: "true", "max_node_count": "3", spec.AutoHealing: "true", "bay_agent_image": "a.example/agent"}
	}, map[string][2]string{
		spec.AutoScaling: {"false", inPlace}, "min_node_count": {"1", inPlace}, "max_node_count": {"4", inPlace}, "alternative_flavors": {"m1.large", inPlace},
		"auto_scaling_down_delay": {"1h", inPlace}, "auto_scaling_resources": {"example.com/dongle=1", inPlace}, spec.HealingController: {"none", inPlace}, "auto_healing_budget": {"9", inPlace},
	}},
	{"oidc", func(c *spec.Cluster) {
		c.Labels["oidc_issuer_url"], c.Labels["oidc_client_id"] = "https://a.example", "a"
	}, map[string][2]string{
		"oidc_issuer_url": {"https://b.example", rollsMasters}, "oidc_client_id": {"b", rollsMasters}, "oidc_extra_scopes": {"email", noOp},
		"oidc_username_claim": {"email", rollsMasters}, "oidc_username_prefix": {"-", rollsMasters},
		"oidc_groups_claim": {"teams", rollsMasters}, "oidc_groups_prefix": {"-", rollsMasters},
	}},
	{"backups", func(c *spec.Cluster) {
		c.Labels["backup_storage"], c.Labels["backup_bucket"], c.Labels["backup_s3_endpoint"] = "s3", "mine", "https://a.example"
		c.S3Credential.AccessKey, c.S3Credential.SecretKey = "a", "b"
	}, tagsAnd("rclone", map[string][2]string{
		"backup_schedule": {"@daily", inPlace}, "backup_keep": {"3", inPlace}, "backup_bucket": {"other", inPlace},
		"backup_s3_endpoint": {"https://b.example", inPlace}, "backup_s3_region": {"eu", inPlace},
	})},
	{"add-ons off", func(c *spec.Cluster) {
		c.Labels["network_policy_controller"], c.Labels[spec.ImagePrefix] = "kube-router", "a.example/"
	}, map[string][2]string{
		"network_policy_controller": {"kube-network-policies", inPlace}, "kube_router_tag": {"1", inPlace}, "cert_manager_api": {"true", noOp},
		"cloud_provider_enabled": {"true", inPlace}, "cinder_csi_enabled": {"true", inPlace}, "keystone_auth_enabled": {"true", rollsMasters},
		"dns_autoscaling_enabled": {"true", inPlace}, "ingress_controller": {"traefik", inPlace}, "prometheus_monitoring": {"true", inPlace},
		"kube_dashboard_enabled": {"true", inPlace}, "bay_agent_enabled": {"true", inPlace},
	}},
	{"add-ons on", func(c *spec.Cluster) {
		c.Template.RegistryEnabled, c.Grafana.Password = true, "secret"
		c.Labels["network_policy_controller"], c.Labels["ingress_controller"] = "kube-network-policies", "traefik"
		for name := range strings.FieldsSeq("cloud_provider_enabled cinder_csi_enabled keystone_auth_enabled dns_autoscaling_enabled prometheus_monitoring kube_dashboard_enabled") {
			c.Labels[name] = "true"
		}
	}, tagsAnd(`kube_network_policies cloud_provider cinder_csi_plugin csi_attacher csi_provisioner csi_resizer csi_node_driver_registrar csi_liveness_probe
		k8s_keystone_auth keystone_auth_python dns_autoscaler traefik_ingress_controller prometheus node_exporter grafana headlamp registry registry_python registry_proxy`, map[string][2]string{
		"cinder_csi_topology_enabled": {"false", inPlace},
		"dns_nodes_per_replica":       {"4", inPlace}, "ingress_controller_role": {"edge", inPlace}, "ingress_allowed_cidrs": {"192.0.2.0/24", inPlace},
	})},
}

func tagsAnd(images string, edits map[string][2]string) map[string][2]string {
	for image := range strings.FieldsSeq(images) {
		edits[image+"_tag"] = [2]string{"2.1", inPlace}
	}
	return edits
}
