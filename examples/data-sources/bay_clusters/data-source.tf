data "bay_clusters" "all" {}

output "versions" {
  value = { for cluster in data.bay_clusters.all.clusters : cluster.name => cluster.coe_version if cluster.created }
}
