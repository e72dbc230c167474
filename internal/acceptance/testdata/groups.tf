variable "subnet" {}
variable "other_subnet" {}
variable "security_groups" {}
variable "volume_type" {}
variable "groups" { default = ["data"] }
variable "team" { default = "storage" }
variable "rebuild" { default = null }
variable "skip_drain" { default = null }

resource "bay_cluster_template" "test" {
  name                = var.name
  coe                 = "kubernetes"
  image               = var.image
  flavor              = var.flavor
  master_flavor       = var.master_flavor
  external_network_id = var.external_network
  fixed_subnet        = var.subnet
  files               = [{ path = "/etc/role", content = "any" }]
  pre_join_commands   = ["echo first >/etc/order"]
  labels              = var.labels
}

resource "bay_cluster" "test" {
  name            = var.name
  template        = bay_cluster_template.test.spec
  repair          = false
  rebuild         = var.rebuild
  server_metadata = { "cost centre" = "42" }

  dynamic "node_group" {
    for_each = var.groups
    content {
      name               = node_group.value
      node_count         = 2
      subnet             = var.other_subnet
      security_groups    = var.security_groups
      labels             = { kubelet_config = "maxPods: 33" }
      pre_join_commands  = ["echo second >>/etc/order; findmnt -no FSTYPE /srv/data >>/etc/order"]
      post_join_commands = ["systemctl is-active kubelet >>/etc/order"]
      server_metadata    = { (var.team) = "yes" }
      server_tags        = ["team ${var.team}"]

      rollout {
        max_surge     = 0
        drain_timeout = "45s"
        skip_drain    = var.skip_drain
      }
      file {
        path    = "/etc/role"
        content = "it's $HOME"
      }
      volume {
        mount_path = "/srv/data"
        size       = 1
        type       = var.volume_type
      }
    }
  }
}
