variable "network_driver" { default = "flannel" }
variable "insecure_registry" { default = null }
variable "fixed_subnet" { default = null }
variable "storage_network" { default = null }
variable "source_ranges" { default = null }
variable "octavia_provider" { default = null }
variable "worker_image" { default = null }
variable "files" { default = null }
variable "service" { default = true }

resource "bay_cluster_template" "test" {
  name                = var.name
  coe                 = "kubernetes"
  image               = var.image
  flavor              = var.flavor
  master_flavor       = var.master_flavor
  external_network_id = var.external_network
  fixed_subnet        = var.fixed_subnet
  network_driver      = var.network_driver
  insecure_registry   = var.insecure_registry
  files               = var.files
  labels              = merge(var.labels, { ipv6_enabled = true })
}

resource "bay_cluster" "test" {
  name       = var.name
  template   = bay_cluster_template.test.spec
  node_count = 0

  node_group {
    name   = "apps"
    image  = var.worker_image
    flavor = var.worker_image == null ? null : var.master_flavor

    dynamic "network" {
      for_each = compact([var.storage_network])
      content {
        network = network.value
      }
    }
  }
}

resource "bay_service" "test" {
  for_each = toset(var.service ? ["web"] : [])

  name                  = var.name
  cluster_id            = bay_cluster.test.id
  subnet_id             = bay_cluster.test.subnet_id
  ports                 = [{ port = 80, target_port = 30080 }, { protocol = "UDP", port = 53, target_port = 30053 }]
  ip_family_policy      = "RequireDualStack"
  source_ranges         = var.source_ranges
  loadbalancer_provider = var.octavia_provider
  external_network_id   = var.external_network
}
