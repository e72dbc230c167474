# shellcheck shell=bash
# Writes what kubeadm keeps in the cluster. A master does that, and not the
# provider, because only its kubeadm knows the objects that go with its version.

as_admin() { kubectl --kubeconfig /etc/kubernetes/admin.conf --cache-dir "$WORK/kubectl" --request-timeout 30s "$@"; }

apply() { retry 6 as_admin apply --server-side --force-conflicts "${@/#/--filename=}"; }

# Given admin.conf at its own path, kubeadm would call this master's API server, which may not run yet.
phase() {
	cp /etc/kubernetes/admin.conf "$WORK/admin.conf"
	retry 6 kubeadm init phase "$@" --config "$WORK/init.yaml" --kubeconfig "$WORK/admin.conf"
}

is_published() {
	local found
	found=$(retry 6 as_admin --namespace kube-system get configmap "$PUBLISHED_MAP" --ignore-not-found --output "jsonpath={.data.$PUBLISHED_KEY}") ||
		fail "cannot read the cluster's configuration from $API_URL"
	[[ $found == "$SETTINGS" ]]
}

mark_published() {
	as_admin --namespace kube-system create configmap "$PUBLISHED_MAP" --from-literal "$PUBLISHED_KEY=$1" \
		--dry-run=client --output yaml >"$WORK/published.yaml"
	apply "$WORK/published.yaml"
}

publish_daemons() {
	[[ $KUBE_PROXY != true ]] || publish_kube_proxy
	[[ -s $WORK/driver.yaml ]] || return 0
	apply "$WORK/driver.yaml"
	[[ -z $POD_SECURITY ]] || retry 6 admit_driver
}

# A driver's pods need the host, in whichever namespace they are.
admit_driver() {
	as_admin get --filename "$WORK/driver.yaml" --no-headers --output custom-columns=:kind,:metadata.namespace >"$WORK/kinds" || return
	local namespace
	while read -r namespace; do
		as_admin label --overwrite namespace "$namespace" pod-security.kubernetes.io/enforce=privileged || return
	done < <(awk '$1 ~ /^(DaemonSet|Deployment)$/ && $2 != "kube-system" { print $2 }' "$WORK/kinds")
}

# Left to apply it, kubeadm would restart kube-proxy on every old node, which may lack the image.
publish_kube_proxy() {
	local directory=$WORK/kube-proxy
	mkdir -p "$directory"
	# With patches to read, kubeadm prints more than the manifest.
	grep -v '^patches:' "$WORK/init.yaml" >"$directory/init.yaml"
	kubeadm init phase addon kube-proxy --config "$directory/init.yaml" --print-manifest >"$directory/manifest.yaml"
	cp "$BAY/kube-proxy-kustomization.yaml" "$directory/kustomization.yaml"
	kubectl kustomize "$directory" >"$WORK/kube-proxy.yaml"
	apply "$WORK/kube-proxy.yaml"
}

# kubeadm has put in the address that it was pointed at, which goes with this master.
publish_api_address() {
	as_admin --namespace kube-public get configmap cluster-info --output yaml | sed "s|$OWN_API_URL|$API_URL|" | as_admin replace --filename -
}

finish_publishing() {
	apply "$BAY/dns-budget.yaml"
	mark_published "$SETTINGS"
}

publish_before_joining() {
	# In a new cluster, nodes are admitted a moment before the first master has published.
	wait_until 120 as_admin --namespace kube-system get configmap "$PUBLISHED_MAP" || true
	# Despite its name, this phase has the roles that a kubeadm's nodes and API server count on.
	# It runs whatever is published, as a new image may bring another kubeadm under the same labels.
	phase bootstrap-token --skip-token-print
	is_published && return
	mark_published "unfinished $SETTINGS"
	# kubeadm join takes the control plane's version and options from the cluster.
	phase upload-config kubeadm
	publish_daemons
}

publish_after_joining() {
	is_published && return
	phase upload-config kubelet
	# The join has done what the first three do to a master. The last would wait for the old masters to be upgraded.
	retry 3 kubeadm upgrade apply "$KUBE_TAG" --skip-phases preflight,control-plane,kubelet-config,addon
	# CoreDNS's new pods must be able to come here. On old nodes they may lack their image, and no drain could then end.
	await_ready
	wait_until 120 takes_pods || fail "the node is Ready, but keeps the taint node.kubernetes.io/not-ready"
	phase addon coredns
	finish_publishing
}

takes_pods() {
	local taints
	taints=$(as_admin get node "$NODE_NAME" --output 'jsonpath={.spec.taints[*].key}') && [[ $taints != *node.kubernetes.io/not-ready* ]]
}
