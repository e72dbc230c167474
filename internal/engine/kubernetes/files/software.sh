# shellcheck shell=bash
# Gets containerd, kubeadm and the container images onto the node.

install_software() {
	local packages=() pair
	if ! have containerd; then
		packages+=(runc ca-certificates)
		[[ $CONTAINERD_URL ]] || packages+=(containerd)
	fi
	[[ -x /opt/cni/bin/bridge || -x /usr/lib/cni/bridge ]] || packages+=(containernetworking-plugins)
	for pair in iptables:iptables ip:iproute2 modprobe:kmod curl:curl; do
		have "${pair%:*}" || packages+=("${pair#*:}")
	done
	[[ $PROFILE != production || $ACTION == join-worker ]] || python3 -c 'import cryptography' || packages+=(python3-cryptography)
	((${#packages[@]} == 0)) || install_packages "${packages[@]}"
	if [[ ! -x /opt/cni/bin/bridge ]]; then
		mkdir -p /opt/cni/bin
		cp /usr/lib/cni/* /opt/cni/bin
	fi

	have containerd || download_containerd
	if have kubeadm; then check_kubeadm; else download_kubernetes; fi
}

# outgrown VERSION: a cluster's version can move on without its image. Where it does so in place, the patch counts too.
outgrown() { [[ $CREATED == true && ${1%.*} != "${KUBE_TAG%.*}" ]] || [[ $IN_PLACE == true && $1 != "$KUBE_TAG" ]]; }

check_kubeadm() {
	local found
	found=$(kubeadm version -o short)
	if outgrown "$found" && have kubelet; then
		side_by_side download kubeadm kubelet kubectl
		hash -r
		return
	fi
	[[ ${found%.*} == "${KUBE_TAG%.*}" ]] ||
		fail "the image has kubeadm $found, but the label kube_tag is $KUBE_TAG; set kube_tag to $found, or use an image with ${KUBE_TAG%.*} or without kubeadm"
	have kubelet || fail "the image has kubeadm but no kubelet; use one with both or neither"
	have kubectl || download kubectl
}

download_kubernetes() {
	side_by_side download kubeadm kubelet kubectl
	place "$BAY/kubelet.service" /etc/systemd/system/kubelet.service
}

# path_of PROGRAM: an image's kubelet must stay where its unit expects it.
path_of() { [[ $1 == kubelet ]] && command -v kubelet || echo "/usr/local/bin/$1"; }

# download PROGRAM [FILE]
download() {
	local file=${2:-$(path_of "$1")}
	fetch_checked "${KUBE_BINARY_MIRROR%/}/$KUBE_TAG/bin/linux/$(architecture)/$1" sha256 "$file.part" "kube_tag and kube_binary_mirror"
	chmod 755 "$file.part"
	mv "$file.part" "$file"
}

# Distributions' own is older than a supported Kubernetes wants.
download_containerd() {
	local archive=/var/tmp/containerd.tar.gz
	fetch_checked "$CONTAINERD_URL$(architecture).tar.gz" sha256sum $archive "containerd_version, which can be apt, and containerd_binary_mirror"
	tar --extract --no-same-owner --file $archive --directory /usr/local/bin --strip-components 1
	rm $archive
	place "$BAY/containerd.service" /etc/systemd/system/containerd.service
}

architecture() { uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/'; }

# fetch_checked URL CHECKSUM_EXTENSION FILE LABELS
fetch_checked() {
	local sum
	{ sum=$(fetch "$1.$2") && fetch --output "$3" "$1"; } || fail_to_reach "cannot download $1; check the labels $4, the proxy and the nodes' way out"
	sha256sum --check --quiet <<<"${sum:0:64}  $3" || fail "$1 does not match its checksum; mend the mirror"
}

kubeadm_images() { kubeadm config images list --config "$BAY/cluster.yaml"; }

start_runtime() {
	place "$BAY/modules.conf" /etc/modules-load.d/bay.conf
	place "$BAY/sysctl.conf" /etc/sysctl.d/99-bay.conf
	xargs modprobe --all <"$BAY/modules.conf"
	sysctl --load /etc/sysctl.d/99-bay.conf

	kubeadm_images >"$WORK/images"
	configure_containerd
	place "$BAY/kubelet-pings.conf" /etc/systemd/system/kubelet.service.d/50-bay.conf
	[[ $ACTION == join-worker ]] || place "$BAY/bay-hangup.service" /etc/systemd/system/bay-hangup.service
	systemctl daemon-reload
	[[ $ACTION == join-worker ]] || systemctl enable --now bay-hangup
	guard_metadata
	systemctl enable containerd kubelet
	systemctl restart containerd
}

configure_containerd() {
	local version format pause
	version=$(containerd --version | grep -oE '[0-9]+\.[0-9]+' | sed -n 1p)
	sort --version-sort --check=quiet <<<$'1.6\n'"$version" ||
		fail "containerd $version is too old for Kubernetes; use an image that has, or can install, a later one"
	format=$(containerd config default | sed -n 's/^version = //p')
	pause=$(grep '/pause:' "$WORK/images")
	place <(sed "s|@FORMAT@|$format|" "$BAY/containerd.toml") /etc/containerd/config.toml
	place <(sed "s|@PAUSE@|$pause|" "$BAY/containerd-$((format > 2 ? 2 : 1)).toml") /etc/containerd/bay.toml
	place "$BAY/containerd-proxy.conf" /etc/systemd/system/containerd.service.d/50-bay.conf
	[[ -z $INSECURE_REGISTRY ]] || place "$BAY/hosts.toml" "/etc/containerd/certs.d/$INSECURE_REGISTRY/hosts.toml"
}

# Pulled ahead and side by side: a wrong tag then fails the boot at once, where
# the kubelet would go on trying in silence.
pull_images() {
	local wanted=. image images present missing=()
	[[ $ACTION != join-worker ]] || wanted='/(pause|kube-proxy|coredns):'
	read -r -a images <<<"$DRIVER_IMAGES $POLICY_IMAGE $(grep -E "$wanted" "$WORK/images" | xargs)"
	present=$(retry 4 ctr --namespace k8s.io images list --quiet)
	for image in "${images[@]}"; do
		grep -qxF "$image" <<<"$present" || missing+=("$image")
	done
	side_by_side pull "${missing[@]}"
}

pull() {
	retry 4 proxied timeout 20m ctr --namespace k8s.io images pull --hosts-dir /etc/containerd/certs.d "$1" >/dev/null ||
		fail_to_reach "cannot pull $1; check its tag, the label container_infra_prefix, the proxy and the nodes' way out"
}
