# shellcheck shell=bash
# Comes after the variables and the files, and before one of the scripts.
set -euo pipefail
export HOME=/root KUBECONFIG=/etc/kubernetes/admin.conf PATH=/usr/local/bin:$PATH

retry() {
	local _
	for _ in {1..600}; do
		"$@" && return
		sleep 0.5
	done
	return 1
}
