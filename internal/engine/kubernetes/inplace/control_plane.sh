# shellcheck shell=bash
# Restarts a master's programs once, together with its kubelet. kubeadm upgrade would restart them in turn,
# with etcd gone from under a serving API, and a kubelet of a new minor version would then restart them all again.

MANIFESTS=/etc/kubernetes/manifests

keep_manifests() {
	local program
	for program in "${PROGRAMS[@]}"; do cp -p "$MANIFESTS/$program.yaml" "$1"; done
}

# restore_manifests PROGRAM...
restore_manifests() {
	local program
	for program; do cp -p "$KEPT/$program.yaml" "$MANIFESTS"; done
}

etcd_tag_in() { grep -m 1 -oP '^\s+image: \S*etcd:v?\K[0-9.]+' "$1/etcd.yaml"; }

write_manifests() {
	kubeadm init phase control-plane all --config "$WORK/init.yaml" || return
	kubeadm init phase etcd local --config "$WORK/init.yaml" || return
	# An older etcd may not read the data.
	{ etcd_tag_in "$KEPT"; etcd_tag_in $MANIFESTS; } | sort --version-sort --check=quiet || restore_manifests etcd
}

api_has_decided() { api_is_ready || [[ $(refused_options) ]]; }

etcd_serves() { curl --silent --fail --max-time 3 --noproxy '*' "$(grep -oP 'listen-metrics-urls=\K[^,]+' $MANIFESTS/etcd.yaml)/health"; }

# An etcd that has served may have raised the version of its data, so no older one is ever put back.
keep_etcd() { cp -p $MANIFESTS/etcd.yaml "$KEPT"; }

programs_work() {
	wait_until 300 api_has_decided && wait_until 5 api_is_ready && keep_etcd || return
	# The kubelet has backed off while its API server was starting, and would report the new pods late.
	systemctl restart kubelet
	wait_until 120 kubelet_works && wait_until 60 api_is_ready && wait_until 60 programs_last
}

is_unchanged() {
	local program
	for program in "${PROGRAMS[@]}"; do cmp --silent {"$KEPT",$MANIFESTS}/"$program.yaml" || return; done
	cmp --silent {"$KEPT","$STAGED"}/kubelet
}

# roll_back CAUSE: a kubelet ends no orphaned pod until it has heard from the API, so this does.
roll_back() {
	systemctl stop kubelet
	end_programs
	restore_manifests "${PROGRAMS[@]}"
	restore_kubelet
	fail "the control plane $KUBE_TAG does not start$1, so the old one is put back; check the *_options labels"
}

restart_control_plane() {
	local refusal
	! etcd_serves || keep_etcd
	systemctl stop kubelet
	if ! write_manifests; then
		restore_manifests "${PROGRAMS[@]}"
		restore_kubelet
		fail "kubeadm cannot write the static pods of $KUBE_TAG, so the old ones stay"
	elif is_unchanged; then
		restart_kubelet
		return
	fi
	switch_kubelet
	end_programs
	systemctl start kubelet
	wait_until 120 kubelet_answers && programs_work && return
	component_logs
	refusal=$(refused_options)
	! wait_until 30 etcd_serves || keep_etcd
	roll_back "${refusal:+ (${refusal//\\/})}"
}
