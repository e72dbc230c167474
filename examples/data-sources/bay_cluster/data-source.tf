data "bay_cluster" "prod" {
  name = "prod"
}

resource "bay_service" "web" {
  name      = "web"
  subnet_id = data.bay_cluster.prod.subnet_id
  endpoints = data.bay_cluster.prod.node_private_addresses
  ports     = [{ port = 80, target_port = 30080 }]
}
