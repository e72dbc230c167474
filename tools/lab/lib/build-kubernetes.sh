# shellcheck shell=bash
# The releases of Kubernetes that the lab can have, and their programs in tools/k8s-VERSION/bin.

# of_minor VERSION FILTER: a fact from the provider's table of versions.
of_minor() {
	jq -er --arg minor "$(cut -d . -f 1,2 <<<"$1")" ".minors[] | select(.minor == \$minor) | $2" "$VERSIONS" ||
		die "Kubernetes $1 is not in $VERSIONS"
}

# release_of VERSION: 1.35 stands for the table's release of it.
release_of() {
	if [[ $1 == *.*.* ]]; then echo "${1#v}"; else of_minor "${1#v}" '.release[1:]'; fi
}

default_kubernetes() { release_of "$(jq -r .default "$VERSIONS")"; }

etcd_tag_of() { of_minor "$1" '.etcd // .kubeadm_etcd'; }

# The module of etcd 3.6.6 is not to be had everywhere, so its neighbour stands in.
etcd_of() { etcd_tag_of "$1" | sed 's/-.*//; s/^3\.6\.6$/3.6.5/'; }

get_kubernetes() {
	rm -rf "tools/k8s-$1"
	if sort --version-sort --check=quiet <<<"$1"$'\n'"$LAST_CONDA_KUBERNETES"; then
		micromamba create -y -p "$NODES/tools/k8s-$1" --override-channels -c conda-forge kubernetes-{server,node,client}="$1"
	else
		"$HERE/../build-kubernetes" "$1" "tools/k8s-$1/bin" k8s.io/kubernetes/cmd/{kubeadm,kubelet,kubectl,kube-{apiserver,controller-manager,scheduler,proxy}}
	fi
}
