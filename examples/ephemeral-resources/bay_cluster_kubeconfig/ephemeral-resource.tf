# The authority of a bay_cluster, here from another stack.
variable "authority" {
  type      = string
  sensitive = true
}

# Give its host, cluster_ca_certificate, client_certificate and client_key to the kubernetes or helm provider.
ephemeral "bay_cluster_kubeconfig" "deploy" {
  authority = var.authority
  user      = "pipeline"
  groups    = ["kubeadm:cluster-admins"]
  lifetime  = "1h"
}
