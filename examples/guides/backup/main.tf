terraform {
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

variable "restore" {
  description = "Set this only to restore a snapshot."
  type        = object({ snapshot_url = string, sha256 = string })
  default     = null
}

resource "bay_cluster_template" "k8s" {
  name          = "k8s"
  coe           = "kubernetes"
  image         = "ubuntu-24.04"
  flavor        = "m1.small"
  master_flavor = "m1.medium"
}

resource "bay_cluster" "prod" {
  name         = "prod"
  template     = bay_cluster_template.k8s.spec
  master_count = 3
  node_count   = 3
  restore      = var.restore
}

# The first apply of each day takes a new snapshot.
resource "bay_cluster_snapshot" "daily" {
  authority = bay_cluster.prod.authority
  directory = "backups"
  triggers  = { day = formatdate("YYYY-MM-DD", plantimestamp()) }
}

output "snapshot" {
  value = { path = bay_cluster_snapshot.daily.path, sha256 = bay_cluster_snapshot.daily.sha256 }
}
