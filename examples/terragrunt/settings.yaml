# What differs from cloud to cloud.
name: stack
image: ubuntu-24.04
flavor: m1.small
master_flavor: m1.medium
external_network: public
labels:
  kube_tag: v1.36.8
node_count: 2
