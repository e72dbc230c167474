# The "authority" attribute of a bay_cluster, here passed in from another state.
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
