# shellcheck shell=bash
# A Kubernetes node's steps. ACTION is init, restore, join-master or join-worker.

# shellcheck source-path=SCRIPTDIR
source "$BAY/software.sh"
# shellcheck source-path=SCRIPTDIR
source "$BAY/kubeadm.sh"
# shellcheck source-path=SCRIPTDIR
source "$BAY/publish.sh"
# shellcheck source-path=SCRIPTDIR
source "$BAY/restore.sh"

# MayHaveServed, in userdata.go, names the steps from init on.
engine_steps() {
	step install install_software
	step runtime start_runtime
	step pre-join run_user_commands pre_join_commands
	step images pull_images
	[[ $ACTION != restore ]] || step restore restore_etcd
	if [[ $ACTION != join-* ]]; then
		step init init_cluster
	else
		step wait-for-api wait_for_api
		step join join_cluster
	fi
	step network start_network
	step dns wait_for_dns
	step post-join run_user_commands post_join_commands
	step ready announce_ready
}

# The node turns Ready once it has a CNI configuration, so it gets one only when
# the driver works. Otherwise its first pods would fail and back off.
start_network() {
	if ! wait_until 600 test -e "$DRIVER_READY_FILE"; then
		tail -q -n 5 /var/log/pods/kube-system_"$DRIVER"-*/*/*.log || true
		fail "the network driver $DRIVER did not start on this node in ten minutes"
	fi
	place "$BAY/cni.json" /etc/cni/net.d/10-bay.conflist
}

wait_for_dns() {
	python3 "$BAY/wait_for_dns.py" "$CLUSTER_DNS" "kubernetes.default.svc.$CLUSTER_DOMAIN" 600 && return
	tail -q -n 5 /var/log/pods/kube-system_coredns-*/*/*.log || true
	fail "cluster DNS at $CLUSTER_DNS did not answer this node in ten minutes; CoreDNS needs a name server in the nodes' resolv.conf (dns_nameserver), and the nodes must reach each other"
}

announce_ready() {
	local kubectl=(kubectl --kubeconfig /etc/kubernetes/kubelet.conf --cache-dir "$WORK/kubectl")
	retry 4 "${kubectl[@]}" wait --for condition=Ready --timeout 2m node "$NODE_NAME" || fail "the node did not turn Ready"
	# Names the server, so that the mark of an earlier one with this node's name does not count.
	retry 8 "${kubectl[@]}" annotate --overwrite node "$NODE_NAME" "$BOOTED_ANNOTATION=$(cloud-init query instance_id)" "$MANAGED_ANNOTATION"
}
