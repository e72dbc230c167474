include "root" {
  path = find_in_parent_folders("root.hcl")
}

terraform {
  source = "../modules/cluster"
}

dependency "templates" {
  config_path = "../templates"

  mock_outputs_allowed_terraform_commands = ["init", "validate", "plan"]
  mock_outputs = {
    spec = { name = "mock", coe = "kubernetes", image = "mock", flavor = "mock", master_flavor = "mock", external_network_id = "mock" }
  }
}

inputs = {
  template = dependency.templates.outputs.spec
}
