# The "authority" attribute of a bay_cluster, here passed in from another state.
variable "authority" {
  type      = string
  sensitive = true
}

# openssl req -new -key alice.key -subj /CN=alice/O=developers
variable "request" {
  type = string
}

resource "bay_cluster_certificate" "alice" {
  authority        = var.authority
  cert_request_pem = var.request
  lifetime         = "2160h"
}
