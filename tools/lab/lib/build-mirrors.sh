# shellcheck shell=bash
# What stands in for the internet: an apt archive, Kubernetes' downloads and a registry.

# Unpacked and not installed, so that the machine gains no running service.
fetch_mirror_programs() {
	local deb
	fresh mirrors/programs
	cd mirrors/programs || return
	apt-get -o DPkg::Lock::Timeout=600 update -qq
	apt-get download docker-registry tinyproxy-bin
	for deb in *.deb; do dpkg -x "$deb" . && rm "$deb"; done
}

# build_apt_mirror SUITE PACKAGES FOLDER: signed with a key that is thrown away; a stock image trusts its public half.
build_apt_mirror() {
	local dist=dists/$1
	fresh "mirrors/files/$3"
	cd "mirrors/files/$3" || return
	mkdir -p pool "$dist/main/binary-amd64"
	cp -l "$NODES/$2"/*.deb pool
	apt-ftparchive packages pool >"$dist/main/binary-amd64/Packages"
	gzip -k "$dist/main/binary-amd64/Packages"
	apt-ftparchive --option=APT::FTPArchive::Release::{Codename="$1",Components=main,Architectures=amd64} \
		release "$dist" >Release
	mv Release "$dist"

	GNUPGHOME=$(mktemp -d)
	export GNUPGHOME
	trap 'gpgconf --kill gpg-agent && rm -rf "$GNUPGHOME"' EXIT
	gpg --batch --passphrase '' --quick-generate-key 'Lab mirror' ed25519 sign never
	gpg --batch --clearsign --output "$dist/InRelease" "$dist/Release"
	gpg --armor --export >key.asc
}

# mirror_kubernetes VERSION: laid out as Kubernetes' own release downloads are.
mirror_kubernetes() {
	local name dir=mirrors/files/kubernetes/v$1/bin/linux/amd64
	fresh "$dir"
	for name in kubeadm kubelet kubectl; do
		cp "tools/k8s-$1/bin/$name" "$dir"
		sha256sum "$dir/$name" | head -c 64 >"$dir/$name.sha256"
	done
}

# mirror_containerd VERSION: likewise.
mirror_containerd() {
	local dir=mirrors/files/containerd/v$1 archive=containerd-static-$1-linux-amd64.tar.gz
	fresh "$dir"
	tar -czf "$dir/$archive" --transform 's|^bin/containerd|bin|' bin/containerd
	(cd "$dir" && sha256sum "$archive" >"$archive.sha256sum")
}

# mirror_containers OCI_LAYOUT: fills the registry's storage, through a registry
# that lives for this long in namespaces of its own. An image that is published in a folder is there too.
mirror_containers() {
	# shellcheck disable=SC2016 # expanded by the inner shell
	unshare --net --pid --fork bash -euc '
		ip link set lo up
		mirrors/programs/usr/bin/docker-registry serve <(
			echo "{version: 0.1, http: {addr: \"127.0.0.1:5000\"},
				storage: {filesystem: {rootdirectory: $PWD/mirrors/registry}}}") &
		curl -fsS --retry 20 --retry-delay 1 --retry-connrefused http://127.0.0.1:5000/v2/
		for ref in $(umoci ls --layout "$1"); do
			for name in $ref $(sed -n "s|^coredns:|coredns/&|p; s|^flannel|flannel-io/&|p; s|^kube-router|cloudnativelabs/&|p; s|^metrics-server|&/&|p; s|^rclone|&/&|p" <<<"$ref"); do
				skopeo copy --dest-no-creds --dest-tls-verify=false "oci:$1:$ref" "docker://127.0.0.1:5000/$name"
			done
		done' bash "$1"
}

# Terraform cannot reach its registry from the lab's network.
fetch_terraform_providers() {
	rm -rf tools/terraform-providers
	micromamba create -y -p "$NODES/tools/terraform-providers" --override-channels -c conda-forge --no-deps "terraform-provider-kubernetes=$1"
}
