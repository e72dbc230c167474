# shellcheck shell=bash
# The container images of a cluster, and the programs in them.

new_module() { fresh "go/$1" && cd "go/$1" && go mod init lab; }
go_build() { GOWORK=off go build -mod=mod -buildvcs=false -ldflags='-s -w' -o "$NODES/bin/$1" "$2"; }

# Debian's etcd (3.4) and CoreDNS (1.8) are older than kubeadm's manifests allow.
compile_etcd() {
	new_module etcd
	go get "go.etcd.io/etcd/server/v3@v$1" "go.etcd.io/etcd/etcdutl/v3@v$1" "go.etcd.io/etcd/etcdctl/v3@v$1"
	go_build "etcd-$1/etcd" go.etcd.io/etcd/server/v3
	go_build "etcd-$1/etcdutl" go.etcd.io/etcd/etcdutl/v3
	go_build "etcd-$1/etcdctl" go.etcd.io/etcd/etcdctl/v3
}

# One module for both, so that client-go is compiled once.
compile_coredns_and_flanneld() {
	local name
	new_module net
	go mod edit -require="github.com/coredns/coredns@v$1" -require="github.com/flannel-io/flannel@v$2"
	for name in flanneld coredns; do
		mkdir "$name"
		sed 1,2d "$HERE/node/src/$name.go" >"$name/main.go" # without the build constraint
		CGO_ENABLED=1 go_build "$name" "./$name"            # flannel's udp backend is C
	done
}

# Likewise one module.
compile_kube_router_and_metrics_server() {
	local router=github.com/cloudnativelabs/kube-router/v2 metrics=sigs.k8s.io/metrics-server
	new_module addons
	go mod edit -require="$router@v$1" -require="$metrics@v$2"
	go_build metrics-server $metrics/cmd/metrics-server
	CGO_ENABLED=1 go_build kube-router $router/cmd/kube-router
}

# From the last release of the CNI plugins that included flannel's.
compile_flannel_cni() {
	new_module cni
	go get "github.com/containernetworking/plugins@v$1"
	go_build flannel-cni github.com/containernetworking/plugins/plugins/meta/flannel
}

compile_pause() {
	mkdir -p bin
	gcc -Os -static -s -o bin/pause "$HERE/node/src/pause.c"
}

# The base layer of every image but pause.
build_userland() {
	local name
	debian bookworm userland --variant=extract --include=busybox-static,iptables,nftables,ipset,netbase
	for name in $(userland/bin/busybox --list); do
		[[ -e userland/bin/$name ]] || ln -s busybox "userland/bin/$name"
	done
	for name in ip{,6}tables{,-save,-restore}; do ln -sf xtables-nft-multi "userland/usr/sbin/$name"; done
	install -d -m 1777 userland/tmp
	rm -rf userland/{var/{cache,lib}/apt,etc/apt,etc/resolv.conf,etc/hostname,usr/share/{doc,man},dev/*}
}

# kube-router runs these programs. Its rules must share a backend with kube-proxy's.
build_router_userland() {
	local name
	debian bookworm router-userland --variant=extract --include=iptables,ipset,conntrack,iproute2
	for name in ip{,6}tables{,-save,-restore}; do ln -sf xtables-nft-multi "router-userland/usr/sbin/$name"; done
	rm -rf router-userland/{var/{cache,lib}/apt,etc/apt,etc/resolv.conf,etc/hostname,usr/share/{doc,man},dev/*}
}

# build_containers KUBERNETES ETCD ETCD_TAG FLANNEL_TAG FLANNEL_CNI_TAG KUBE_ROUTER_TAG METRICS_SERVER_TAG: the OCI layout oci-KUBERNETES.
build_containers() {
	local oci=oci-$1 kube=tools/k8s-$1/bin refs ref name
	# image NAME:TAG PARENT ENTRYPOINT [SOURCE:DESTINATION...]
	image() {
		local tag=$1 parent=$2 entry=$3 pair
		shift 3
		umoci config --image "$oci:$parent" --tag "$tag" --config.entrypoint "$entry"
		for pair; do install -D "${pair%:*}" "layer${pair##*:}"; done
		[[ ! -d layer ]] || umoci insert --image "$oci:$tag" layer /
		rm -rf layer
	}
	rm -rf "$oci" layer
	umoci init --layout "$oci"
	umoci new --image "$oci:empty"
	umoci config --image "$oci:empty" --config.env PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
	umoci tag --image "$oci:empty" userland
	umoci insert --image "$oci:userland" userland /

	# Names and tags are the ones that this kubeadm asks a mirror for.
	refs=$("$kube/kubeadm" config images list --kubernetes-version "v$1" --image-repository "$PRELOAD_REGISTRY")
	for ref in $refs "/etcd:$3"; do
		ref=${ref#*/}
		name=${ref%:*}
		case $name in
		pause) image "$ref" empty /pause bin/pause:/pause ;;
		coredns) image "$ref" userland /coredns bin/coredns:/coredns ;;
		etcd) image "$ref" userland etcd "bin/etcd-$2/etcd:/usr/local/bin/etcd" "bin/etcd-$2/etcdutl:/usr/local/bin/etcdutl" \
			"bin/etcd-$2/etcdctl:/usr/local/bin/etcdctl" ;;
		kube-proxy) image "$ref" userland kube-proxy "$kube/kube-proxy:/usr/libexec/kube-proxy" \
			"$HERE/node/src/kube-proxy.sh:/usr/local/bin/kube-proxy" ;;
		*) image "$ref" userland "$name" "$kube/$name:/usr/local/bin/$name" ;;
		esac
	done
	image "flannel:$4" userland /opt/bin/flanneld bin/flanneld:/opt/bin/flanneld
	image "flannel-cni-plugin:$5" userland /flannel bin/flannel-cni:/flannel
	cp -a router-userland layer
	image "kube-router:$6" userland /usr/local/bin/kube-router bin/kube-router:/usr/local/bin/kube-router
	image "metrics-server:$7" userland /metrics-server bin/metrics-server:/metrics-server
	image busybox:lab userland sh
	umoci rm --image "$oci:empty"
	umoci rm --image "$oci:userland"
	umoci gc --layout "$oci"
}

# preload OCI_LAYOUT DIR: a ready-made /var/lib/containerd with every image unpacked.
preload() {
	local run
	run=$(mktemp -d)
	fresh "$2"
	printf 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]\n' >"$run/config.toml"
	jq --arg registry "$PRELOAD_REGISTRY" '.manifests[].annotations |=
		{"io.containerd.image.name": "\($registry)/\(.["org.opencontainers.image.ref.name"])"}' \
		"$1/index.json" >"$run/index.json"
	(
		unshare --net --mount base/usr/bin/containerd -l error -c "$run/config.toml" \
			--root "$NODES/$2" --state "$run/state" -a "$run/sock" &
		trap 'kill $! && wait' EXIT
		tar -c -C "$1" oci-layout blobs -C "$run" index.json |
			base/usr/bin/ctr -a "$run/sock" -n k8s.io images import -
	)
	rm -rf "$run"
}
