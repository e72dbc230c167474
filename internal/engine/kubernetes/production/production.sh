# shellcheck shell=bash
# What the production profile does on a node.

# Before the kubelet's first start, and again after a reset.
prepare_production() {
	local server
	server=$(</var/lib/cloud/data/instance-id)
	sed -i "s|@SERVER_ID@|$server|; s|@RESERVED_MEMORY@|$(reserved_mebibytes)Mi|" "$BAY/patches/kubeletconfiguration+merge.yaml"
	label_zone
	write_file 600 "$SECRETS/kubelet-server.pem" /var/lib/kubelet/pki/kubelet-server-first.pem
	# The kubelet moves this link when it renews.
	ln -sf kubelet-server-first.pem /var/lib/kubelet/pki/kubelet-server-current.pem
}

# A tenth of the machine's, within bounds.
reserved_mebibytes() { awk '/^MemTotal/ { n = int($2 / 10240); print (n < 256 ? 256 : n > 4096 ? 4096 : n) }' /proc/meminfo; }

# Where Nova has chosen the zone, only the node knows it.
label_zone() {
	local zone file
	zone=$(python3 -c 'import json; print(json.load(open("/run/cloud-init/instance-data.json"))["v1"]["availability_zone"] or "")')
	[[ $zone =~ ^[a-zA-Z0-9]([a-zA-Z0-9_.-]{0,61}[a-zA-Z0-9])?$ ]] || return 0
	for file in "$BAY"/{init,node}.yaml; do
		[[ ! -e $file ]] || grep -q topology.kubernetes.io/zone= "$file" ||
			sed -i "s|magnum.openstack.org/role=|topology.kubernetes.io/zone=$zone,&|" "$file"
	done
}

harden() {
	systemctl show kubelet --property FragmentPath,DropInPaths --value | xargs chmod 600 /var/lib/kubelet/config.yaml
	[[ $ACTION != join-worker ]] || return 0
	getent group etcd >/dev/null || groupadd --system etcd
	id etcd &>/dev/null || useradd --system --gid etcd --no-create-home --shell /usr/sbin/nologin etcd
	install -d -m 700 -o etcd -g etcd /var/lib/etcd
	place "$BAY/bay-approve-kubelets.service" /etc/systemd/system/bay-approve-kubelets.service
	place "$BAY/bay-defragment-etcd.service" /etc/systemd/system/bay-defragment-etcd.service
	place "$BAY/bay-defragment-etcd.timer" /etc/systemd/system/bay-defragment-etcd.timer
	systemctl enable --now bay-approve-kubelets.service bay-defragment-etcd.timer
}
