# shellcheck shell=bash
# A swarm node's steps. ACTION is init, join-master or join-worker.

# shellcheck source-path=SCRIPTDIR
source "$BAY/docker.sh"
# shellcheck source-path=SCRIPTDIR
source "$BAY/swarm.sh"

# MayHaveServed, in swarm.go, names the steps from init on.
engine_steps() {
	step install install_docker
	step volumes mount_volumes
	step runtime start_docker
	step pre-join run_user_commands pre_join_commands
	if [[ $ACTION == init ]]; then
		step init init_swarm
	else
		step wait-for-api wait_for_token
		step join join_swarm
	fi
	[[ $ACTION == join-worker ]] || step tokens serve_tokens
	step post-join run_user_commands post_join_commands
	step ready announce_ready
}

mount_volumes() {
	mount_volume containers /var/lib/docker docker.service
	mount_data_volumes docker.service
}

# The node passes its labels on to the managers within 20 seconds.
announce_ready() {
	local label
	label=$BOOTED_LABEL=$(cloud-init query instance_id)
	printf '{"labels": ["%s"]}\n' "$label" >"$BAY/booted.json"
	systemctl reload docker
	wait_until 60 has_label "$label" || fail "Docker did not take its new settings; see journalctl -u docker"
}
