# shellcheck shell=bash
# Ends and watches a master's programs.

# shellcheck source-path=SCRIPTDIR source=../renewal/static_pods.sh
source "$BAY/static_pods.sh"

CLIENTS=(kube-controller-manager kube-scheduler)
PROGRAMS=("${CLIENTS[@]}" kube-apiserver etcd)

end() {
	stop "$1"
	wait_until 30 has_ended "$1" || signal SIGKILL "$1"
}

# Each ends while what it calls still answers.
end_programs() {
	side_by_side end "${CLIENTS[@]}"
	end kube-apiserver
	end etcd
}

api_is_ready() { as_admin get --raw /readyz --request-timeout 3s; }

programs_last() {
	local program id
	for program in "${PROGRAMS[@]}"; do
		id=$(task_of "$program") && has_lasted "$(containers tasks list | awk -v id="$id" '$1 == id { print $2 }')" || return
	done
}
