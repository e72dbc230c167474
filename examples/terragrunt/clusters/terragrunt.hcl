include "root" {
  path = find_in_parent_folders("root.hcl")
}

terraform {
  source = "../modules/cluster"
}

dependency "templates" {
  config_path = "../templates"

  mock_outputs_allowed_terraform_commands = ["init", "validate", "plan", "destroy"]
  mock_outputs = {
    spec = { name = "mock", coe = "kubernetes", image = "mock", flavor = "mock", master_flavor = "mock", external_network_id = "mock" }
  }
}

inputs = {
  # As text, or Terraform would read a script's "%{" as a template directive.
  template_json = jsonencode(dependency.templates.outputs.spec)
}
