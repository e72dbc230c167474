resource "bay_cluster" "test" {
  for_each = toset(["a", "b", "c"])

  name           = "${var.name}-${each.key}"
  node_count     = 1
  wait_for_ready = false
  template = {
    coe                 = "kubernetes"
    image               = var.image
    flavor              = var.flavor
    master_flavor       = var.master_flavor
    external_network_id = var.external_network
    labels              = var.labels
  }
}

resource "bay_service" "test" {
  for_each = bay_cluster.test

  name         = each.value.name
  subnet_id    = each.value.subnet_id
  endpoints    = ["10.0.0.250"]
  ports        = [{ port = 80 }]
  health_check = { type = "TCP" }
}
