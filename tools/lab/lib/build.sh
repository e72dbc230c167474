# shellcheck shell=bash
# Every stage, in order, with what it is made from.

# The names under $NODES/images that Glance is to offer.
SERVER_IMAGES=()

# kubernetes_stages VERSION IMAGE_NAME
kubernetes_stages() {
	local etcd
	etcd=$(etcd_of "$1")
	stage "etcd-$etcd" -- compile_etcd "$etcd"
	stage "kubernetes-$1" ../build-kubernetes -- get_kubernetes "$1"
	stage "containers-$1" "@kubernetes-$1" "@etcd-$etcd" @coredns-flanneld @flannel-cni @pause @{,router-}userland \
		@kube-router-metrics-server node/src/kube-proxy.sh \
		-- build_containers "$1" "$etcd" "$(etcd_tag_of "$1")" "v$FLANNEL" "$FLANNEL_CNI_TAG" "$KUBE_ROUTER_TAG" "v$METRICS_SERVER"
	stage "image-$2" @node-base @containerd "@containers-$1" node/overlay node/kubelet.service new_image preload \
		-- build_node_image "$2" "$1"
	stage "mirror-kubernetes-$1" "@kubernetes-$1" -- mirror_kubernetes "$1"
	stage "mirror-containers-$1" "@containers-$1" -- mirror_containers "oci-$1"
	SERVER_IMAGES+=("$2")
}

addon_stages() {
	stage autoscaler -- compile_autoscaler "$AUTOSCALER"
	stage addon-programs -- fetch_addon_programs "${CONDA_ADDONS[@]}"
	stage python-userland -- build_python_userland
	stage containers-addons @autoscaler @addon-programs @mirror-programs @{,python-}userland \
		node/src/{traefik.sh,registry.sh,registry.yml} -- build_addon_containers
	stage mirror-containers-addons @containers-addons -- mirror_containers oci-addons
	stage swift @cloud -- unpack_beside_cloud swift python3-swift
	stage glewlwyd @cloud -- unpack_beside_cloud glewlwyd glewlwyd dbconfig-no-thanks
}

conformance_stages() {
	stage conformance-programs ../build-kubernetes -- compile_conformance_programs "$KUBERNETES"
	stage conformance-userland node/packages/conformance.txt node/src/nginx.conf -- build_conformance_userland
	stage containers-conformance @conformance-{programs,userland} @coredns-flanneld node/src/conformance-sh \
		-- build_conformance_containers "$KUBERNETES"
	stage mirror-containers-conformance @containers-conformance -- mirror_containers oci-conformance
}

vm_stages() {
	stage vm-base node/packages/{vm,vm-mirror}.txt -- build_vm_base
	stage mirror-apt-vm @vm-base -- build_apt_mirror trixie vm-packages debian-13
	stage image-vm @vm-base @mirror-apt-vm node/vm-overlay -- build_vm_image
	stage network-policies -- build_network_policies "$NETWORK_POLICIES" "$NETWORK_POLICIES_TAG"
	stage mirror-containers-vm @network-policies -- mirror_containers oci-vm
	SERVER_IMAGES+=(vm)
}

optional_stages() {
	local version variant
	for version in ${K8S:-}; do
		version=$(release_of "$version")
		[[ $version == "$KUBERNETES" ]] || kubernetes_stages "$version" "node-$version"
	done
	for variant in ${LAB_VARIANTS:-}; do
		case $variant in
		addons) addon_stages ;;
		conformance) conformance_stages ;;
		vm) vm_stages ;;
		containerd2 | docker)
			stage "image-node-$variant" @image-node copy_node_image -- "build_${variant}_image"
			SERVER_IMAGES+=("node-$variant")
			;;
		*) die "LAB_VARIANTS: no '$variant'; there are addons, conformance, containerd2, docker and vm" ;;
		esac
	done
}

build() {
	KUBERNETES=$(default_kubernetes)
	CONTAINERD=$(of_minor "$KUBERNETES" .containerd_release)
	stage cloud cloud/packages.txt -- build_cloud
	stage mirror-programs -- fetch_mirror_programs
	stage terraform-providers -- fetch_terraform_providers "$KUBERNETES_PROVIDER"

	stage containerd -- compile_containerd "$CONTAINERD"
	stage mirror-containerd @containerd -- mirror_containerd "$CONTAINERD"
	stage coredns-flanneld node/src/{coredns,flanneld}.go -- compile_coredns_and_flanneld "$COREDNS" "$FLANNEL"
	stage flannel-cni -- compile_flannel_cni "$FLANNEL_CNI"
	stage pause node/src/pause.c -- compile_pause
	stage kube-router-metrics-server -- compile_kube_router_and_metrics_server "$KUBE_ROUTER" "$METRICS_SERVER"
	stage userland -- build_userland
	stage router-userland -- build_router_userland
	stage node-base node/packages/{stock,node}.txt -- build_node_base
	kubernetes_stages "$KUBERNETES" node

	stage stock-base node/packages/{stock,mirror}.txt -- build_stock_base
	stage mirror-apt @stock-base -- build_apt_mirror bookworm stock-packages debian
	stage image-stock @stock-base @mirror-apt node/overlay new_image -- build_stock_image
	SERVER_IMAGES+=(stock)

	optional_stages
}
