# shellcheck shell=bash
# Reaches the programs of a master's static pods, with or without a kubelet.

containers() { ctr --namespace k8s.io "$@"; }

# task_of PROGRAM: prints the ID of its container, and fails if none runs.
task_of() {
	containers tasks list | awk '$3 == "RUNNING" { print $1 }' |
		grep -Fxf <(containers containers list --quiet "labels.\"io.kubernetes.container.name\"==$1,labels.\"io.kubernetes.pod.name\"==$1-$NODE_NAME")
}

# signal SIGNAL PROGRAM
signal() {
	local id
	for id in $(task_of "$2"); do
		containers tasks kill --signal "$1" "$id" || true # it may have just ended
	done
}

has_ended() { ! task_of "$1" >/dev/null; }

# A kubelet that runs starts it again.
stop() { signal SIGTERM "$1"; }
