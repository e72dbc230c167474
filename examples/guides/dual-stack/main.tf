terraform {
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

resource "bay_cluster_template" "k8s" {
  name          = "k8s"
  coe           = "kubernetes"
  image         = "ubuntu-24.04"
  flavor        = "m1.small"
  master_flavor = "m1.medium"

  labels = {
    ipv6_enabled            = true
    master_lb_allowed_cidrs = "192.0.2.0/24,2001:db8:7::/48"
  }
}

resource "bay_cluster" "prod" {
  name       = "prod"
  template   = bay_cluster_template.k8s.spec
  node_count = 2
}

resource "bay_service" "web" {
  name                = "web"
  cluster_id          = bay_cluster.prod.id
  subnet_id           = bay_cluster.prod.subnet_id
  ports               = [{ port = 80, target_port = 30080 }]
  ip_family_policy    = "RequireDualStack"
  external_network_id = "public"
}

output "addresses" {
  value = [bay_service.web.floating_ip, bay_service.web.ipv6_address]
}
