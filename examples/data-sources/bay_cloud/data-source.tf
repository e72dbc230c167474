data "bay_cloud" "this" {}

resource "bay_cluster" "prod" {
  name = "prod"
  template = {
    coe           = "kubernetes"
    image         = "ubuntu-24.04"
    master_flavor = "m1.medium"
  }

  # One master where there is no load balancer for three.
  master_lb_enabled = data.bay_cloud.this.features.load_balancers.available
  master_count      = data.bay_cloud.this.features.load_balancers.available ? 3 : 1
}
