# shellcheck shell=bash
# Optional images: the node image with something changed.

# Without the containerd that hides Debian's.
copy_node_image() {
	fresh "images/$1"
	cp -a images/node/rootfs "images/$1"
	cp -al images/node/preload "images/$1"
	rm "images/$1"/rootfs/usr/local/bin/{containerd*,ctr}
}

# Debian 14's build runs on Debian 12's C library. apt gets state of its own
# here, so the machine never learns of that release.
build_containerd2_image() {
	local work=$NODES/containerd2 root=$NODES/images/node-containerd2/rootfs
	local apt=(apt-get -o Dir::Etc::sourcelist="$work/sources.list" -o Dir::Etc::sourceparts=-
		-o Dir::State::lists="$work/lists" -o Dir::Cache="$work")
	copy_node_image node-containerd2
	fresh "$work" "$work/lists/partial"
	cd "$work" || return
	echo "deb $(debian_archive) forky main" >sources.list
	"${apt[@]}" update
	"${apt[@]}" download containerd
	dpkg -x containerd_*.deb .
	install -t "$root/usr/bin" usr/bin/{containerd,containerd-shim-runc-v2,ctr}
	chroot "$root" containerd --version
	rm -rf "$work"
}

build_docker_image() {
	local root=images/node-docker/rootfs
	copy_node_image node-docker
	apt-get -o DPkg::Lock::Timeout=600 update -qq
	(cd $root/tmp && apt-get download docker.io tini libdevmapper1.02.1 dmsetup)
	install /dev/stdin $root/usr/sbin/policy-rc.d <<<$'#!/bin/sh\nexit 101' # start nothing now
	DEBIAN_FRONTEND=noninteractive chroot $root sh -c 'dpkg -i /tmp/*.deb && rm /tmp/*.deb /usr/sbin/policy-rc.d'
}
