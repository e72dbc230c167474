resource "bay_service" "web" {
  name                = "web"
  subnet_id           = "private"
  endpoints           = ["10.0.0.11", "10.0.0.12"]
  health_check        = { type = "HTTP", path = "/healthz" }
  external_network_id = "public"

  ports = [
    { name = "http", port = 80, target_port = 8080 },
    { name = "dns", port = 53, protocol = "UDP" },
  ]
}

resource "bay_service" "from_yaml" {
  subnet_id = "private"

  # Or file("api.yaml"), from: kubectl get service,endpoints api -o yaml
  manifest = <<-YAML
    apiVersion: v1
    kind: Service
    metadata: {name: api}
    spec:
      ports: [{port: 443, targetPort: 8443}]
    ---
    apiVersion: v1
    kind: Endpoints
    metadata: {name: api}
    subsets:
      - addresses: [{ip: 10.0.0.21}, {ip: 10.0.0.22}]
        ports: [{port: 8443}]
  YAML
}

output "url" {
  value = "http://${bay_service.web.floating_ip}/"
}
