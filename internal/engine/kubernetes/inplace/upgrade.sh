#!/bin/bash
# Upgrades a running node with the functions of its boot. Each phase can be run again.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$BAY/running.sh"

STAGED=/var/lib/bay-upgrade/$KUBE_TAG
KEPT=$STAGED/before KUBELET_FILES=(/var/lib/kubelet/{config.yaml,kubeadm-flags.env})

# shellcheck source-path=SCRIPTDIR
! is_master || source "$BAY/control_plane.sh"

stage() { [[ -x $STAGED/$1 ]] || download "$1" "$STAGED/$1"; }

stage_all() {
	mkdir -p "$STAGED"
	side_by_side stage kubeadm kubelet kubectl
	PATH=$STAGED:$PATH kubeadm_images >"$WORK/images"
	pull_images
}

switch_to() { write_file 755 "$STAGED/$1" "$(path_of "$1")"; }

# What a master's own timers and kubeadm's patches go by.
keep_settings() {
	cp "$BAY/cluster.yaml" "$BOOTED"
	cp "$BAY"/patches/{corednsdeployment+*,*+json.yaml} "$BOOTED/patches"
}

# A master of an earlier release renews nothing.
add_renewal() {
	[[ ! -e $BOOTED/renew_certificates.sh ]] || return 0
	grep -E '^(CERTIFICATE_SECONDS|EXPIRY_ANNOTATION)=' "$BAY/variables" >>"$BOOTED/variables"
	start_renewal
	cp "$BAY"/{static_pods,renew_certificates}.sh "$BOOTED"
}

# Only the first time, as a phase that is run again may find the new ones.
keep_programs() {
	[[ ! -d $KEPT ]] || return 0
	mkdir -p "$KEPT.part"
	cp -p "$(path_of kubelet)" "${KUBELET_FILES[@]}" "$KEPT.part"
	! is_master || keep_manifests "$KEPT.part"
	mv "$KEPT.part" "$KEPT"
}

upgrade_node() {
	keep_programs
	switch_to kubeadm
	switch_to kubectl
	if is_master; then
		keep_settings
		add_renewal
		render_driver
		write_init_config
		publish_before_joining
		retry 6 publish_api_address
	fi
	kubeadm upgrade node --patches "$BOOTED/patches" --skip-phases control-plane,addon 2>&1 | tee "$WORK/kubeadm.log" ||
		fail "kubeadm upgrade failed: $(kubeadm_error)"
}

node_is_ready() {
	local status='{.status.nodeInfo.kubeletVersion} {.status.conditions[?(@.type=="Ready")].status}'
	[[ $(as_node get node "$NODE_NAME" --request-timeout 5s --output "jsonpath=$status") == "$KUBE_TAG"*' True' ]]
}

# It answers before it has checked all of its settings, but says Ready only afterwards.
kubelet_works() { kubelet_answers && node_is_ready; }

kubelet_lasts() { kubelet_works && has_lasted "$(systemctl show kubelet --property MainPID --value)"; }

switch_kubelet() {
	switch_to kubelet
	# The kubeadm that drops this flag may be of a version that a worker has skipped.
	sed -i -E "s|--pod-infra-container-image=[^ \"]*||; s|($VERSION_LABEL=)[^, \"]*|\\1$KUBE_TAG|" /var/lib/kubelet/kubeadm-flags.env
	[[ $PROFILE != production ]] || chmod 600 /var/lib/kubelet/config.yaml
}

# Without a kubelet, nothing could report the failure, or reach this node again.
restore_kubelet() {
	local file
	write_file 755 "$KEPT/kubelet" "$(path_of kubelet)"
	for file in "${KUBELET_FILES[@]}"; do cp -p "$KEPT/${file##*/}" "$file"; done
	systemctl reset-failed kubelet
	systemctl restart kubelet
}

restart_kubelet() {
	local check=kubelet_works
	# The Node says as much already, and would go on saying it.
	! node_is_ready || check=kubelet_lasts
	switch_kubelet
	systemctl restart kubelet
	wait_until 120 $check && return
	journalctl --identifier kubelet --lines 5 --output cat --no-pager || true
	restore_kubelet
	fail "the kubelet $KUBE_TAG does not start, so the old one runs again; check the labels kubelet_options and kubelet_config"
}

restart_programs() {
	if is_master; then restart_control_plane; else restart_kubelet; fi
	# From now on, a phase that is run again falls back on these.
	rm -r "$KEPT"
	retry 8 as_node label --overwrite node "$NODE_NAME" "$VERSION_LABEL=$KUBE_TAG"
}

[[ ! -e $BOOTED/proxy.env ]] || ln -s "$BOOTED/proxy.env" "$BAY"

step upgrade-download stage_all
[[ $1 == install ]] || exit 0
step upgrade-node upgrade_node
step upgrade-restart restart_programs
! is_master || step upgrade-publish publish_after_joining
rm -rf /var/lib/bay-upgrade
