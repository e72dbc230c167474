variable "node_count" { type = number }
variable "lent_name" { type = string }
variable "lent_floating_ip" { type = string }
variable "dns_server" { type = string }
variable "volume_type" { type = string }
variable "ca_bundle" { type = string }
variable "text" { type = string }

resource "bay_cluster_template" "test" {
  name                = var.name
  coe                 = "kubernetes"
  image               = var.image
  flavor              = var.flavor
  master_flavor       = var.master_flavor
  external_network_id = var.external_network
  fixed_network       = var.lent_name
  fixed_subnet        = var.lent_name
  keypair_id          = var.lent_name
  floating_ip_enabled = false
  master_lb_enabled   = false
  apiserver_port      = 8443
  dns_nameserver      = var.dns_server
  extra_ca_bundle     = var.ca_bundle

  files = [
    { path = "/opt/acceptance/it's a file", content = var.text, permissions = "0640" },
  ]

  pre_join_commands = [
    "cat >/opt/acceptance/pre <<'END'\n${var.text}END",
    "test -e /etc/kubernetes/kubelet.conf || echo 'before the join' >>/opt/acceptance/pre",
    # Gives kubeadm's own images the tags below, so that the test needs no others.
    <<-END
      sed /imageTag/d /etc/bay/cluster.yaml >/opt/acceptance/defaults.yaml
      ctr() { command ctr --namespace k8s.io images "$@"; }
      for pair in etcd:3.5.0-acceptance coredns:v1.12.0-acceptance; do
        image=$(kubeadm config images list --config /opt/acceptance/defaults.yaml | grep "/$${pair%:*}:")
        ctr list --quiet | grep -xF "$image" || ctr pull "$image"
        ctr tag "$image" "$${image%/*}/$pair"
      done
    END
  ]

  post_join_commands = [
    "cat >/opt/acceptance/post <<'END'\n${var.text}END",
    "test -e /etc/kubernetes/kubelet.conf && echo \"after the join, $(echo as) $(id -un)\" >>/opt/acceptance/post",
  ]

  labels = merge(var.labels, {
    master_lb_floating_ip_enabled = true
    ssh_allowed_cidrs             = "0.0.0.0/0"
    boot_volume_size              = 20
    boot_volume_type              = var.volume_type
    service_cluster_ip_range      = "10.222.0.0/20"
    cgroup_driver                 = "cgroupfs"
    admission_control_list        = "NamespaceAutoProvision"
    etcd_tag                      = "3.5.0-acceptance"
    coredns_tag                   = "v1.12.0-acceptance"
    kubelet_options               = "--max-pods=77 --eviction-hard='memory.available<123Mi'"
    kubeapi_options               = "--service-node-port-range=31000-31099"
    kubecontroller_options        = "--terminated-pod-gc-threshold=777"
    kubescheduler_options         = "--leader-elect-lease-duration=37s"
    kubeproxy_options             = "--metrics-bind-address=127.0.0.1:10777"
  })
}

resource "bay_cluster" "test" {
  name            = var.name
  template        = bay_cluster_template.test.spec
  node_count      = var.node_count
  api_floating_ip = var.lent_floating_ip
  security_groups = [var.lent_name]
}
