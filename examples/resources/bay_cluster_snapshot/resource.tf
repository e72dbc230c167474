# The "authority" attribute of a bay_cluster, here passed in from another state.
variable "authority" {
  type      = string
  sensitive = true
}

resource "bay_cluster_snapshot" "daily" {
  authority = var.authority
  directory = "backups"
  triggers  = { day = formatdate("YYYY-MM-DD", plantimestamp()) }
}
