# Put before each of the other files.

terraform {
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

variable "name" { type = string }
variable "image" { type = string }
variable "flavor" { type = string }
variable "master_flavor" { type = string }
variable "external_network" { type = string }
variable "labels" { type = map(string) }

