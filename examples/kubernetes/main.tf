# A cluster, a workload in it, and a load balancer in front of that, in one apply.

terraform {
  required_version = ">= 1.11"
  required_providers {
    bay        = { source = "terraform.local/local/bay" }
    kubernetes = { source = "hashicorp/kubernetes", version = ">= 3.0" }
  }
}

variable "name" {
  description = "Name of the cluster, unique in its project."
  type        = string
}

variable "template" {
  description = "The spec of a bay_cluster_template."
  type        = any
}

variable "external_network" {
  description = "Network of the service's address."
  type        = string
}

variable "busybox_image" {
  description = "A container image with busybox's httpd."
  type        = string
  default     = "busybox:1.37"
}

resource "bay_cluster" "this" {
  name     = var.name
  template = var.template
}

# These stay known while the cluster is scaled, repaired or upgraded.
provider "kubernetes" {
  host                   = bay_cluster.this.kubeconfig.host
  cluster_ca_certificate = bay_cluster.this.kubeconfig.cluster_ca_certificate
  client_certificate     = bay_cluster.this.kubeconfig.client_certificate
  client_key             = bay_cluster.this.kubeconfig.client_key
}

resource "kubernetes_deployment_v1" "hello" {
  metadata { name = "hello" }

  spec {
    selector { match_labels = { app = "hello" } }

    template {
      metadata { labels = { app = "hello" } }

      spec {
        container {
          name    = "hello"
          image   = var.busybox_image
          command = ["sh", "-c", "mkdir -p /www && echo hello >/www/index.html && exec httpd -f -p 8080 -h /www"]
        }
      }
    }
  }
}

resource "kubernetes_service_v1" "hello" {
  metadata { name = "hello" }

  spec {
    type     = "NodePort"
    selector = kubernetes_deployment_v1.hello.spec[0].selector[0].match_labels
    port { port = 8080 }
  }
}

resource "bay_service" "hello" {
  name                = "${var.name}-hello"
  subnet_id           = bay_cluster.this.subnet_id
  endpoints           = bay_cluster.this.node_private_addresses
  ports               = [{ port = 80, target_port = kubernetes_service_v1.hello.spec[0].port[0].node_port }]
  health_check        = { type = "TCP" }
  external_network_id = var.external_network
}

output "address" {
  value = bay_service.hello.floating_ip
}
