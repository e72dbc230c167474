output "api_address" {
  value = bay_cluster.this.api_address
}

output "health_status" {
  value = bay_cluster.this.health_status
}

output "nodes" {
  value = bay_cluster.this.nodes
}

output "kubeconfig" {
  value     = bay_cluster.this.kubeconfig.raw_config
  sensitive = true
}
