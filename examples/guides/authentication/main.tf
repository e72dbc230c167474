terraform {
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

provider "bay" {
  cloud = "mycloud"
}

data "bay_clusters" "all" {}

output "clusters" {
  value = data.bay_clusters.all.clusters[*].name
}
