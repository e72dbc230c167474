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
# shellcheck source-path=SCRIPTDIR
source "$BAY/network.sh"
# shellcheck source=/dev/null
[[ ! -e $BAY/production.sh ]] || source "$BAY/production.sh"

# MayHaveServed, in kubernetes.go, names the steps from init on.
engine_steps() {
	step install install_software
	step volumes mount_volumes
	step runtime start_runtime
	step pre-join run_user_commands pre_join_commands
	[[ $ACTION != init ]] || step resolver check_resolver
	step images pull_images
	[[ $ACTION == join-worker ]] || step driver render_driver
	[[ $ACTION != restore ]] || step restore restore_etcd
	if [[ $ACTION != join-* ]]; then
		step init init_cluster
	else
		step wait-for-api wait_for_api
		step join join_cluster
	fi
	step network start_network
	[[ $ACTION != join-master ]] || step publish publish_after_joining
	[[ $ACTION == join-worker ]] || step renewal start_renewal
	[[ $PROFILE != production ]] || step harden harden
	# Pods that are ports have no network until the provider has installed the agent.
	[[ $NATIVE_PODS == true ]] || step dns wait_for_dns
	step post-join run_user_commands post_join_commands
	step ready announce_ready
}

mount_volumes() {
	mount_volume containers /var/lib/containerd containerd.service
	mount_volume etcd /var/lib/etcd kubelet.service
	mount_data_volumes kubelet.service
}

start_renewal() {
	place "$BAY/bay-renew-certificates.service" /etc/systemd/system/bay-renew-certificates.service
	systemctl enable --now bay-renew-certificates
}

as_node() { kubectl --kubeconfig /etc/kubernetes/kubelet.conf --cache-dir "$WORK/kubectl" "$@"; }

wait_for_dns() {
	python3 "$BAY/wait_for_dns.py" "$CLUSTER_DNS" "kubernetes.default.svc.$CLUSTER_DOMAIN" 600 && return
	tail -q -n 5 /var/log/pods/kube-system_coredns-*/*/*.log || true
	fail "cluster DNS at $CLUSTER_DNS did not answer this node in ten minutes; CoreDNS needs a name server in the nodes' resolv.conf (dns_nameserver), and the nodes must reach each other"
}

await_ready() {
	retry 4 as_node wait --for condition=Ready --timeout 2m node "$NODE_NAME" || fail "the node did not turn Ready"
}

announce_ready() {
	await_ready
	# Names the server, so that the mark of an earlier one with this node's name does not count.
	retry 8 as_node annotate --overwrite node "$NODE_NAME" "$BOOTED_ANNOTATION=$(</var/lib/cloud/data/instance-id)" "$MANAGED_ANNOTATION"
}
