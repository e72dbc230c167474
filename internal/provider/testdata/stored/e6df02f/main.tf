# Something of every kind that the provider stores. Certificates live as long as they can, so that none falls due.

variable "proxy" { default = "http://127.0.0.1:1" }

resource "bay_network_driver" "routed" {
  driver = "flannel"
  labels = { flannel_backend = "host-gw" }
}

resource "bay_cluster_template" "k8s" {
  name                = "k8s"
  coe                 = "kubernetes"
  image               = "node"
  master_flavor       = "m1.medium"
  keypair_id          = "ops"
  network_driver_spec = bay_network_driver.routed.spec
  files               = [{ path = "/etc/motd", content = "hello" }]
  labels              = { certificate_lifetime = "87600h", boot_volume_size = 10, etcd_lb_enabled = true }
}

resource "bay_cluster" "prod" {
  name          = "prod"
  template      = bay_cluster_template.k8s.spec
  node_count    = 0
  node_groups   = { big = { flavor = "m1.large", node_taints = ["big:NoSchedule"] } }
  secret_files  = { "/etc/token" = "text" }
  rebuild       = { big = "1" }
  api_proxy_url = var.proxy
}

resource "bay_cluster" "private" {
  name                = "private"
  template            = { coe = "kubernetes", image = "node", master_flavor = "m1.medium" }
  labels              = { certificate_lifetime = "87600h" }
  node_count          = 0
  floating_ip_enabled = false
  master_lb_enabled   = false
  key_storage         = "barbican"
}

resource "bay_cluster_certificate" "alice" {
  authority        = bay_cluster.prod.authority
  cert_request_pem = file("request.pem")
  lifetime         = "87000h"
}

resource "bay_cluster_snapshot" "prod" {
  authority     = bay_cluster.prod.authority
  directory     = "snapshots"
  api_proxy_url = var.proxy
}

resource "bay_service" "web" {
  name                = "web"
  subnet_id           = bay_cluster.prod.subnet_id
  ports               = [{ name = "http", port = 80, target_port = 30080 }]
  endpoints           = bay_cluster.prod.node_private_addresses
  health_check        = { type = "TCP" }
  external_network_id = "public"
}

resource "bay_service" "headless" {
  manifest = "{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {clusterIP: None}}"
}

resource "bay_cluster" "native" {
  name     = "native"
  template = { coe = "kubernetes", image = "node", master_flavor = "m1.medium", network_driver = "neutron", volume_driver = "cinder" }
  labels = {
    certificate_lifetime  = "87600h"
    bay_agent_image       = "registry.example/bay-agent"
    prometheus_monitoring = true
    etcd_volume_size      = 5
  }
  node_count         = 0
  docker_volume_size = 10
  grafana            = { admin_password = "text" }
  api_proxy_url      = var.proxy
}

resource "bay_cluster" "swarm" {
  name          = "swarm"
  template      = { coe = "swarm", image = "node" }
  labels        = { certificate_lifetime = "87600h" }
  node_count    = 0
  api_proxy_url = var.proxy
}

resource "bay_cluster" "ha" {
  name          = "ha"
  template      = { coe = "kubernetes", image = "node", master_flavor = "m1.medium", network_driver = "calico" }
  labels        = { certificate_lifetime = "87600h" }
  master_count  = 3
  node_count    = 3
  api_proxy_url = var.proxy
}

resource "bay_network_driver" "custom" {
  driver = "custom"
  custom = { manifest = "text", ports = ["4240/tcp"] }
}

resource "bay_cluster" "custom" {
  name          = "custom"
  template      = { coe = "kubernetes", image = "node", master_flavor = "m1.medium", network_driver_spec = bay_network_driver.custom.spec }
  labels        = { certificate_lifetime = "87600h" }
  fixed_subnet  = "mine"
  node_count    = 0
  api_proxy_url = var.proxy
}
