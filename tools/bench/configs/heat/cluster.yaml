heat_template_version: 2021-04-16
description: >
  Baseline: the infrastructure of ../general-cluster as a Heat stack, with
  nodes in resource groups as Magnum's Heat driver had them. No Kubernetes is installed.
parameters:
  masters: {type: number, default: 3}
  workers: {type: number, default: 8}
  image: {type: string, default: noop}
resources:
  network: {type: OS::Neutron::Net}
  subnet:
    type: OS::Neutron::Subnet
    properties: {network: {get_resource: network}, cidr: 10.0.0.0/22}
  router:
    type: OS::Neutron::Router
    properties: {external_gateway_info: {network: public}}
  uplink:
    type: OS::Neutron::RouterInterface
    properties: {router: {get_resource: router}, subnet: {get_resource: subnet}}
  master_rules:
    type: OS::Neutron::SecurityGroup
    properties:
      rules:
        - {protocol: tcp, port_range_min: 22, port_range_max: 22, remote_ip_prefix: 10.0.0.0/22}
        - {protocol: tcp, port_range_min: 6443, port_range_max: 6443, remote_ip_prefix: 10.0.0.0/22}
        - {protocol: tcp, port_range_min: 2379, port_range_max: 2380, remote_ip_prefix: 10.0.0.0/22}
        - {protocol: tcp, port_range_min: 10250, port_range_max: 10250, remote_ip_prefix: 10.0.0.0/22}
        - {protocol: udp, port_range_min: 8472, port_range_max: 8472, remote_ip_prefix: 10.0.0.0/22}
  worker_rules:
    type: OS::Neutron::SecurityGroup
    properties:
      rules:
        - {protocol: tcp, port_range_min: 22, port_range_max: 22, remote_ip_prefix: 10.0.0.0/22}
        - {protocol: tcp, port_range_min: 10250, port_range_max: 10250, remote_ip_prefix: 10.0.0.0/22}
        - {protocol: udp, port_range_min: 8472, port_range_max: 8472, remote_ip_prefix: 10.0.0.0/22}
        - {protocol: tcp, port_range_min: 30000, port_range_max: 32767, remote_ip_prefix: 10.0.0.0/22}
  balancer:
    type: OS::Octavia::LoadBalancer
    properties: {vip_subnet: {get_resource: subnet}}
  listener:
    type: OS::Octavia::Listener
    properties: {loadbalancer: {get_resource: balancer}, protocol: TCP, protocol_port: 6443}
  pool:
    type: OS::Octavia::Pool
    properties: {listener: {get_resource: listener}, protocol: TCP, lb_algorithm: ROUND_ROBIN}
  monitor:
    type: OS::Octavia::HealthMonitor
    properties: {pool: {get_resource: pool}, type: TCP, delay: 5, timeout: 5, max_retries: 5}
  address:
    type: OS::Neutron::FloatingIP
    depends_on: uplink
    properties: {floating_network: public, port_id: {get_attr: [balancer, vip_port_id]}}
  master_group:
    type: OS::Heat::ResourceGroup
    properties:
      count: {get_param: masters}
      resource_def:
        type: node.yaml
        properties:
          image: {get_param: image}
          network: {get_resource: network}
          subnet: {get_resource: subnet}
          rules: {get_resource: master_rules}
          pool: {get_resource: pool}
          is_master: true
  worker_group:
    type: OS::Heat::ResourceGroup
    properties:
      count: {get_param: workers}
      resource_def:
        type: node.yaml
        properties:
          image: {get_param: image}
          network: {get_resource: network}
          subnet: {get_resource: subnet}
          rules: {get_resource: worker_rules}
