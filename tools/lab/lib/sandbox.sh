# shellcheck shell=bash
# The namespaces that hold the lab. They have no names and belong to one init
# process, so when that dies, however it dies, they go with it.

# The boot and the start time tell our init from a later process with its pid.
process_identity() {
	echo "$1 $(</proc/sys/kernel/random/boot_id)" \
		"$(sed 's/.*) //' "/proc/$1/stat" 2>/dev/null | awk '$1 != "Z" { print $20 }')"
}

init_pid() {
	local pid
	[[ -f $CLOUD/init.pid ]] && read -r pid _ <"$CLOUD/init.pid" &&
		[[ $(process_identity "$pid") == "$(<"$CLOUD/init.pid")" ]] && echo "$pid"
}

running() { init_pid >/dev/null; }
require_running() { running || die "not running; start it with 'lab up'"; }

inside() {
	require_running
	nsenter -t "$(init_pid)" -m -u -i -n -p -r -w env -i HOME=/root LANG=C.UTF-8 TERM="${TERM:-dumb}" \
		PATH=/usr/sbin:/usr/bin OS_CLIENT_CONFIG_FILE="$STATE/clouds.yaml" STATE="$STATE" IP="$IP" \
		MIRRORS="/host$NODES/mirrors" REGISTRY_PORT="$REGISTRY_PORT" FILES_PORT="$FILES_PORT" \
		PROXY_PORT="$PROXY_PORT" SWIFT="/host$NODES/swift" SWIFT_PORT="$SWIFT_PORT" \
		GLEWLWYD="/host$NODES/glewlwyd" OIDC_PORT="$OIDC_PORT" SECOND_ZONE="$SECOND_ZONE" "$@"
}

# A copy, so that the lab outlives the checkout that started it. Each file is
# replaced and not overwritten, because bash reads a script as it runs.
copy_cloud_files() {
	mkdir -p "$ROOT/opt/lab"
	cp -r --remove-destination "$HERE/cloud/." "$ROOT/opt/lab"
}

# Always starts with an empty cloud, so no run inherits a killed run's servers.
start_sandbox() {
	local parent pid
	stop_sandbox
	rm -rf --one-file-system "$STATE" "$ROOT/opt/lab"
	mkdir -p "$STATE/log"
	copy_cloud_files
	env -i PATH=/usr/sbin:/usr/bin setsid unshare --net --pid --fork --mount --uts --ipc \
		"$ROOT/opt/lab/init" "$ROOT" "$STATE" </dev/null >"$STATE/log/init.log" 2>&1 &
	parent=$!
	for _ in {1..300}; do
		if pid=$(pgrep -P "$parent" -x tini); then
			process_identity "$pid" >"$CLOUD/init.pid"
			return
		fi
		sleep 0.1
	done
	die "init did not start: $(<"$STATE/log/init.log")"
}

# Under cgroup v1 no signal ends a frozen process, which a server leaves if it is killed while runc is at work.
thaw() {
	find /sys/fs/cgroup/freezer/oslab -name freezer.state -exec tee {} + <<<THAWED &>/dev/null || true
}

stop_sandbox() {
	local pid
	if pid=$(init_pid); then
		kill -KILL "$pid" # takes the whole pid namespace with it
		while running; do
			thaw
			sleep 0.1
		done
	fi
	rm -f "$CLOUD/init.pid"
	# The servers' control groups outlive their processes.
	find /sys/fs/cgroup/{,*/}oslab -depth -type d -delete 2>/dev/null || true
}
