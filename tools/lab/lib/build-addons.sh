# shellcheck shell=bash
# The variant "addons": container images for a cluster's add-ons, Swift, and an OIDC issuer.

compile_autoscaler() {
	local module=github.com/kubernetes-sigs/cluster-proportional-autoscaler
	new_module autoscaler
	go mod edit -require="$module@v$1"
	go_build cluster-proportional-autoscaler $module/cmd/cluster-proportional-autoscaler
}

# fetch_addon_programs PACKAGE=VERSION...
fetch_addon_programs() {
	rm -rf tools/addons
	micromamba create -y -p "$NODES/tools/addons" --override-channels -c conda-forge --no-deps "$@"
	apt-get -o DPkg::Lock::Timeout=600 update -qq
	cd tools/addons || return
	apt-get download prometheus-node-exporter
	dpkg -x prometheus-node-exporter_*.deb .
}

build_python_userland() {
	debian bookworm python-userland --variant=extract --include=python3
	rm -rf python-userland/{var/{cache,lib}/apt,etc/apt,etc/resolv.conf,etc/hostname,usr/share/{doc,man},dev/*}
}

# The OCI layout oci-addons. The tags are the provider's defaults, not the programs' versions.
build_addon_containers() {
	local from=tools/addons src=$HERE/node/src
	# add SOURCE DESTINATION: a file for the next image.
	add() { install -D "$1" "layer$2"; }
	# image NAME:TAG ENTRYPOINT [UMOCI_OPTION...]
	image() {
		umoci config --image oci-addons:userland --tag "$1" --config.entrypoint "${@:2}"
		umoci insert --image "oci-addons:$1" layer /
		rm -rf layer
	}
	rm -rf oci-addons layer
	umoci init --layout oci-addons
	umoci new --image oci-addons:userland
	umoci config --image oci-addons:userland --config.env PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
	umoci insert --image oci-addons:userland userland /

	add $from/bin/traefik /usr/local/bin/traefik
	add "$src/traefik.sh" /entrypoint.sh
	image traefik:v3.7.1 /entrypoint.sh --config.cmd traefik

	add $from/bin/prometheus /bin/prometheus
	add /dev/null /etc/prometheus/prometheus.yml
	install -d -m 777 layer/prometheus
	image prometheus:v3.14.0 /bin/prometheus --config.user 65534 --config.workingdir /prometheus \
		--config.cmd={--config.file=/etc/prometheus/prometheus.yml,--storage.tsdb.path=/prometheus}

	add $from/usr/bin/prometheus-node-exporter /bin/node_exporter
	image node-exporter:v1.12.1 /bin/node_exporter --config.user 65534

	add bin/cluster-proportional-autoscaler /cluster-proportional-autoscaler
	image cluster-proportional-autoscaler:v1.10.3 /cluster-proportional-autoscaler --config.user 65535:65535

	add mirrors/programs/usr/bin/docker-registry /bin/registry
	add "$src/registry.sh" /entrypoint.sh
	add "$src/registry.yml" /etc/docker/registry/config.yml
	install -d -m 777 layer/var/lib/registry
	image registry:2.8.3 /entrypoint.sh --config.cmd /etc/docker/registry/config.yml

	add $from/bin/rclone /usr/local/bin/rclone
	install -d -m 777 layer/data
	image rclone:1.73.3 rclone --config.workingdir /data --config.env XDG_CONFIG_HOME=/config

	cp -a python-userland layer
	image python:3.13.7-alpine /usr/bin/python3

	umoci rm --image oci-addons:userland
	umoci gc --layout oci-addons
}

# unpack_beside_cloud DIR PACKAGE...: what OpenStack's root filesystem lacks for them, so that it need not change.
unpack_beside_cloud() {
	local dir=$NODES/$1 deb
	fresh "$dir" "$dir"/{packages,lists}/partial
	echo "deb $(debian_archive) trixie main" >"$dir/sources.list"
	local apt=(apt-get -o Dir::Etc::sourcelist="$dir/sources.list" -o Dir::Etc::sourceparts=-
		-o Dir::State::lists="$dir/lists" -o Dir::State::status="$ROOT/var/lib/dpkg/status"
		-o Dir::Cache="$dir" -o Dir::Cache::archives=packages -o Debug::NoLocking=1)
	"${apt[@]}" update
	"${apt[@]}" install -y --download-only --no-install-recommends "${@:2}"
	for deb in "$dir"/packages/*.deb; do dpkg -x "$deb" "$dir"; done
	rm -r "$dir"/{packages,lists}
}
