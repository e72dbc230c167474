output "api_address" {
  value = bay_cluster.this.api_address
}

output "health_status" {
  value = bay_cluster.this.health_status
}

output "nodes" {
  value = bay_cluster.this.nodes
}

output "ingress_address" {
  value = bay_service.ingress.floating_ip
}

output "authority" {
  description = "For the ephemeral bay_cluster_kubeconfig, which works wherever the keys are kept."
  value       = bay_cluster.this.authority
  sensitive   = true
}
