# Each unit keeps its state beside it. The cluster's has its keys: for real use, choose a backend that encrypts.
remote_state {
  backend  = "local"
  config   = { path = "${get_terragrunt_dir()}/terraform.tfstate" }
  generate = { path = "backend.tf", if_exists = "overwrite_terragrunt" }
}

# A unit takes those that its module has a variable for.
inputs = yamldecode(file("${get_parent_terragrunt_dir()}/settings.yaml"))
