# shellcheck shell=bash
# Starts a cluster or joins one.

init_cluster() {
	local flags=(--skip-token-print)
	# That phase would restart kube-proxy on the workers.
	[[ $ACTION != restore ]] || flags+=(--skip-phases addon)
	prepare_kubelet
	prepare_master admin super-admin
	# Pointed at this machine, kubeadm need not wait for the load balancer, which may not be built yet.
	use_own_api_server
	run_kubeadm init --config "$WORK/init.yaml" "${flags[@]}" || fail "kubeadm init failed: $(kubeadm_error)"
	# First, as the kubeconfig has its rights from one of them, and is needed most if a later step fails.
	[[ ! -e $BAY/addons.json ]] || retry 6 as_admin apply --server-side --force-conflicts --field-manager "$FIELD_MANAGER" --filename "$BAY/addons.json"
	# The snapshot's other masters are gone, and their Nodes would keep new ones from joining.
	[[ $ACTION != restore ]] || retry 6 as_admin delete nodes --selector node-role.kubernetes.io/control-plane --field-selector "metadata.name!=$NODE_NAME"
	retry 6 publish_api_address
	publish_daemons
	if [[ $ACTION == restore ]]; then
		# The snapshot's may have CAs that are trusted no longer.
		retry 6 as_admin --namespace kube-system delete configmap "$AGGREGATION_MAP" --ignore-not-found --wait=false
		renew_node
		phase addon coredns
		# kubeadm has noted the skipped add-ons as disabled.
		phase upload-config kubeadm
	fi
	finish_publishing
}

# A snapshot may have a Node of this name, with another server's providerID and pods.
renew_node() {
	delete_old_node
	systemctl restart kubelet
	retry 6 kubeadm init phase mark-control-plane --config "$WORK/init.yaml"
	# These may have started with the old Node's range for pods, and the new one has another.
	[[ $DRIVER != flannel && $DRIVER != cilium ]] || rm -f "$DRIVER_READY_FILE"
	delete_old_pods /etc/kubernetes/admin.conf
	# Or it would take a minute to show the static pods again, through one of which the provider reaches etcd.
	systemctl restart kubelet
}

# Pods cannot reach systemd-resolved's stub, so they get the servers behind it.
pods_resolver() {
	if systemctl is-active --quiet systemd-resolved; then echo /run/systemd/resolve/resolv.conf; else echo /etc/resolv.conf; fi
}

# With nobody to ask but itself, CoreDNS does not start.
check_resolver() {
	grep -qP '^nameserver\s+(?!127\.|::1)\S' "$(pods_resolver)" || grep -q resolv-conf "$BAY/init.yaml" ||
		fail "the cloud has given this node no name server that pods can reach; set the template's dns_nameserver"
}

prepare_kubelet() {
	sed -i "s|@RESOLV_CONF@|$(pods_resolver)|" "$BAY/patches/kubeletconfiguration+merge.yaml"
	[[ $PROFILE != production ]] || prepare_production
}

write_init_config() { cat "$BAY/init.yaml" <(echo ---) "$BAY/cluster.yaml" <(echo ---) "$BAY/components.yaml" >"$WORK/init.yaml"; }

# prepare_master KUBECONFIG...: kubeadm keeps those that exist.
prepare_master() {
	local name
	write_init_config
	mkdir -p /etc/kubernetes
	cp -r "$SECRETS/pki" /etc/kubernetes
	for name; do kubeadm init phase kubeconfig "$name" --config "$WORK/init.yaml"; done
	with_all_cas -i /etc/kubernetes/*admin.conf
}

# with_all_cas ARGUMENT...: sed for kubeconfigs. kubeadm takes only the signing CA, and in a rotation other masters use the other.
with_all_cas() { sed "s|^\( *certificate-authority-data:\).*|\1 $(base64 -w 0 "$BAY/ca.crt")|" "$@"; }

wait_for_api() {
	wait_until 2700 may_join || fail "the API at $API_URL did not admit this node in 45 minutes"
}

may_join() {
	curl --silent --show-error --max-time 5 --noproxy '*' --cacert "$BAY/ca.crt" --cert "$SECRETS/node.pem" \
		--header 'Content-Type: application/json' --data "@$BAY/may-join.json" \
		"$API_URL/apis/authorization.k8s.io/v1/selfsubjectaccessreviews" | grep -E '"allowed": ?true'
}

join_cluster() {
	local try
	for try in 1 2 3; do
		prepare_kubelet
		if [[ $ACTION == join-master ]]; then
			prepare_master admin
			publish_before_joining
			delete_old_node
		fi
		delete_old_pods "$SECRETS/discovery.conf"
		if run_kubeadm join --config "$BAY/node.yaml"; then
			[[ $ACTION == join-master ]] || return 0
			# The kubelet has backed off while its API server was starting, and would see its pods late.
			systemctl restart kubelet
			use_own_api_server
			return
		fi
		((try < 3)) || fail "kubeadm join failed: $(kubeadm_error)"
		# Also takes a half-joined master out of etcd again.
		kubeadm reset --force
		# Long enough, by the last try, for a dead server's Node of this name to turn NotReady.
		sleep $((try * 20))
	done
}

# The pods of an earlier server of this name would start here again, with its images.
delete_old_pods() {
	retry 6 kubectl --kubeconfig "$1" --cache-dir "$WORK/kubectl" --request-timeout 30s \
		delete pods --all-namespaces --field-selector "spec.nodeName=$NODE_NAME" --force --wait=false
}

# The Node of an earlier master of this name would keep that server's providerID.
delete_old_node() { retry 6 as_admin delete node "$NODE_NAME" --ignore-not-found; }

use_own_api_server() {
	sed -i "s|^\( *server:\).*|\1 $OWN_API_URL|" /etc/kubernetes/*admin.conf
}

# kubeadm waits for minutes on a program that a mistyped flag stops at once, so
# this looks for that meanwhile.
run_kubeadm() {
	local pid refusal
	kubeadm "$@" >"$WORK/kubeadm.log" 2>&1 &
	pid=$!
	while kill -0 "$pid" 2>/dev/null; do
		sleep 1
		if refusal=$(refused_options) && [[ $refusal ]]; then
			kill "$pid"
			tail -n 5 "$WORK/kubeadm.log"
			fail "a Kubernetes program refused its options (${refusal//\\/}); correct the *_options label or admission_control_list"
		fi
	done
	wait "$pid" && cat "$WORK/kubeadm.log" && return
	cat "$WORK/kubeadm.log"
	component_logs | tail -n 12
	return 1
}

# The kubelet escapes the quotes in its message; the others do not.
refused_options() {
	component_logs | grep -m 1 -oE '(unknown (shorthand )?flag|invalid argument \\?".*" for |enable-admission-plugins plugin ).*' || true
}

component_logs() {
	# Not by unit, where systemd's lines about the exit would crowd out the kubelet's last.
	journalctl --identifier kubelet --lines 3 --output cat --no-pager || true
	tail -q -n 3 /var/log/pods/kube-system_{etcd,kube-apiserver,kube-controller-manager,kube-scheduler}-*/*/*.log 2>/dev/null || true
}

kubeadm_error() {
	grep -E '^[[:space:]]*(\[ERROR|error)' "$WORK/kubeadm.log" | head -n 3 | tr -s '[:space:]' ' '
}
