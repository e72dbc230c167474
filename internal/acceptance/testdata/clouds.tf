variable "wait_for_ready" { default = true }
variable "fixed_subnet" { default = null }
variable "floating_ip_enabled" { default = null }
variable "dns_nameserver" { default = null }
variable "rebuild" { default = null }

data "bay_cloud" "test" {
  subnet_id = var.fixed_subnet
}

resource "bay_cluster" "test" {
  name = var.name
  template = {
    coe                 = "kubernetes"
    image               = var.image
    flavor              = var.flavor
    master_flavor       = var.master_flavor
    external_network_id = var.external_network
    fixed_subnet        = var.fixed_subnet
    floating_ip_enabled = var.floating_ip_enabled
    dns_nameserver      = var.dns_nameserver
    labels              = var.labels
  }
  rebuild        = var.rebuild
  wait_for_ready = var.wait_for_ready
}

output "lacks" {
  value = join(" ", [for name, feature in data.bay_cloud.test.features : name if !feature.available])
}
