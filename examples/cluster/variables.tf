variable "name" {
  description = "Name of the cluster, unique in its project."
  type        = string
  default     = "example"
}

variable "image" {
  description = "An image that has kubeadm, or a stock Debian or Ubuntu cloud image."
  type        = string
}

variable "flavor" {
  description = "Flavor of the workers."
  type        = string
  default     = "m1.small"
}

variable "master_flavor" {
  description = "Flavor of the master, for which kubeadm wants two cores."
  type        = string
  default     = "m1.medium"
}

variable "external_network" {
  description = "Needed if the cloud has more than one."
  type        = string
  default     = null
}

variable "labels" {
  description = "Labels of the template, such as kube_tag."
  type        = map(string)
  default     = {}
}

variable "api_proxy_url" {
  description = "Needed if this machine reaches floating IPs only through a proxy."
  type        = string
  default     = null
  sensitive   = true
}
