include "root" {
  path = find_in_parent_folders("root.hcl")
}

terraform {
  source = "../modules/service"
}

dependency "clusters" {
  config_path = "../clusters"

  mock_outputs_allowed_terraform_commands = ["init", "validate", "plan", "destroy"]
  mock_outputs = {
    subnet_id = "mock"
    workers   = ["192.0.2.1"]
  }
}

inputs = {
  subnet_id = dependency.clusters.outputs.subnet_id
  endpoints = dependency.clusters.outputs.workers
}
