variable "subnet" {}
variable "other_subnet" {}
variable "security_groups" {}
variable "volume_type" {}
variable "team" { default = "storage" }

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
  server_metadata = { "cost centre" = "42" }

  node_group {
    name              = "data"
    node_count        = 2
    subnet            = var.other_subnet
    security_groups   = var.security_groups
    pre_join_commands = ["echo second >>/etc/order; findmnt -no FSTYPE /srv/data >>/etc/order"]
    server_metadata   = { (var.team) = "yes" }
    server_tags       = ["team ${var.team}"]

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
