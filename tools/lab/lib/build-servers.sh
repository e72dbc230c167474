# shellcheck shell=bash
# The images that servers boot: images/NAME/rootfs, and perhaps images/NAME/preload.

build_node_base() {
	debian bookworm base --variant=minbase --include="$(words node/packages/stock.txt) $(words node/packages/node.txt)"
}

# No release of Debian has one that a supported Kubernetes asks for.
compile_containerd() {
	local name
	new_module containerd
	go mod edit -require="github.com/containerd/containerd/v2@v$1"
	for name in containerd containerd-shim-runc-v2 ctr; do
		CGO_ENABLED=0 go_build "containerd/$name" "github.com/containerd/containerd/v2/cmd/$name"
	done
}

# new_image BASE NAME: a copy of a Debian tree that can boot as a container.
new_image() {
	local root=images/$2/rootfs
	fresh "images/$2"
	cp -a "$1" "$root"
	cp -r "$HERE/node/overlay/." "$root"
	chmod 755 "$root"/usr/local/sbin/lab-* "$root"/etc/systemd/system-generators/*
	mkdir -p "$root/var/lib/cloud/seed/config_drive"
	# Nothing of the machine's identity or resolver, or of the build, stays in the image.
	rm -f "$root"/etc/{hostname,resolv.conf,ssh/ssh_host_*,apt/apt.conf.d/99mmdebstrap} \
		"$root/etc/resolvconf/resolv.conf.d/original" "$root/var/lib/dbus/machine-id"
	ln -s ../run/resolvconf/resolv.conf "$root/etc/resolv.conf"
	: >"$root/etc/machine-id"
	printf '127.0.0.1 localhost\n::1 localhost\n' >"$root/etc/hosts"
	chroot "$root" systemctl -q mask {apt-daily,apt-daily-upgrade,dpkg-db-backup,e2scrub_all,fstrim}.timer \
		{e2scrub_reap,systemd-timesyncd,systemd-pstore,console-getty}.service
}

# build_node_image NAME KUBERNETES: as from an image builder, with kubeadm and the containers in place.
build_node_image() {
	local root=images/$1/rootfs
	new_image base "$1"
	rm -f "$root"/etc/apt/sources.list{,.d/*}
	install -t "$root/usr/bin" "tools/k8s-$2"/bin/{kubeadm,kubelet,kubectl}
	install -t "$root/usr/local/bin" bin/containerd/*
	install -m 644 -t "$root/etc/systemd/system" "$HERE/node/kubelet.service"
	chroot "$root" systemctl -q enable kubelet.service
	mkdir -p "$root"/{opt/cni/bin,etc/kubernetes/manifests}
	cp -l "$root"/usr/lib/cni/* "$root/opt/cni/bin"
	preload "oci-$2" "images/$1/preload"
}

# Also keeps what the mirror is to serve: only now can apt tell what this tree lacks.
build_stock_base() {
	debian bookworm stock-base --variant=minbase --include="$(words node/packages/stock.txt)" \
		--customize-hook="mkdir -p \"\$1/packages/partial\" && chroot \"\$1\" apt-get install -y --download-only \
			--reinstall --no-install-recommends -o Dir::Cache::archives=/packages $(words node/packages/mirror.txt)"
	rm -rf stock-packages
	mv stock-base/packages stock-packages
}

# Debian's sources stay, as on a cloud image; from the lab they lead nowhere.
build_stock_image() {
	local apt=images/stock/rootfs/etc/apt
	new_image stock-base stock
	[[ ! -e $apt/sources.list.d/0000debian.sources ]] || mv $apt/sources.list.d/{0000,}debian.sources
	cp mirrors/files/debian/key.asc $apt/trusted.gpg.d/lab-mirror.asc
}
