# shellcheck shell=bash disable=SC2034 # the other files use these
# Places, versions and addresses.

CLOUD=/var/lib/oslab
ROOT=$CLOUD/rootfs
STATE=$CLOUD/state
NODES=/var/lib/nodelab

# Kubernetes, etcd and containerd are those of the provider's table.
VERSIONS=$HERE/../../internal/versions/versions.json
LAST_CONDA_KUBERNETES=1.34.3
COREDNS=1.13.2
FLANNEL=0.28.11
FLANNEL_CNI=0.9.1
FLANNEL_CNI_TAG=v1.10.0-flannel1
KUBERNETES_PROVIDER=3.1.0
AUTOSCALER=1.11.0
KUBE_ROUTER=2.1.0
KUBE_ROUTER_TAG=v2.11.1
METRICS_SERVER=0.8.1
NETWORK_POLICIES=0.8.0
NETWORK_POLICIES_TAG=v1.1.1
CONDA_ADDONS=(traefik=3.7.1 prometheus=2.34.0 rclone=1.73.3)
# The preloaded images' registry. The name resolves nowhere.
PRELOAD_REGISTRY=registry.lab.test

# The APIs and the mirrors listen here; it is also the external network's gateway.
IP=172.24.4.1
REGISTRY_PORT=5001
FILES_PORT=8080
PROXY_PORT=3128
SWIFT_PORT=8081
OIDC_PORT=4593
SECOND_ZONE=zone-b

say() { echo "lab: [${SECONDS}s] $*"; }
die() { echo "lab: $*" >&2 && exit 1; }
