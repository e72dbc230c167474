variable "name" {
  description = "Name of the cluster, unique in its project."
  type        = string
}

variable "template" {
  description = "The spec of a bay_cluster_template."
  type        = any
}

variable "zones" {
  description = "Availability zones, over which each group's nodes are spread."
  type        = list(string)
}

variable "api_allowed_cidrs" {
  description = "Who may reach the Kubernetes API. Include where Terraform runs."
  type        = list(string)

  validation {
    condition     = length(var.api_allowed_cidrs) > 0
    error_message = "Name at least one range: without any, only the nodes' subnet can reach the API."
  }
}

variable "external_network" {
  description = "Network of the ingress address."
  type        = string
}

variable "node_count" {
  description = "Workers in the default group, which gets the ingress traffic."
  type        = number
  default     = 3
}

variable "node_groups" {
  description = "Further groups of workers, as bay_cluster takes them."
  type        = any
  default     = {}
}

variable "ingress_ports" {
  description = "The NodePort behind each port of the ingress address."
  type        = map(number)
  default     = { 80 = 30080, 443 = 30443 }
}

variable "nodeport_allowed_cidrs" {
  description = "Who may reach NodePorts from outside the subnet, as a comma list. OVN's load balancers keep the client's address, so with those, name the clients."
  type        = string
  default     = "none"
}

variable "key_storage" {
  description = "\"barbican\" keeps the cluster's keys out of the state."
  type        = string
  default     = "state"
}

variable "deletion_protection" {
  description = "Must be applied as false before a destroy."
  type        = bool
  default     = true
}

variable "api_proxy_url" {
  description = "Needed if this machine reaches floating IPs only through a proxy."
  type        = string
  default     = null
  sensitive   = true
}
