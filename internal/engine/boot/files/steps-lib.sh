# shellcheck shell=bash
# Running and reporting steps.

# The console is open to every member of the project, so credentials in URLs are struck out.
report() {
	printf '%s bay-boot: %s\n' "$(date --utc +%FT%T.%3NZ)" "$*" | sed -E 's|://[^/[:space:]]*@|://***@|g' | cut -c 1-525 >"${CONSOLE:-/dev/console}" || true
}

# conclude VERDICT: said twice, because on a serial port a kernel message can
# land in the middle of a line, and a starting getty can swallow one.
conclude() {
	report "$@"
	sleep 1
	report "$@"
}

# step NAME COMMAND...: runs a command, and ends the boot if it fails.
step() {
	local name=$1 log=$LOGS/$1.log status line
	shift
	report "begin $name"
	# Not under "if" or "||", which would switch errexit off for the whole step.
	set +e
	(
		set -e
		"$@"
	) </dev/null >"$log" 2>&1
	status=$?
	set -e
	((status != 0)) || return 0

	tr '\r' '\n' <"$log" | sed '/^[[:space:]]*$/d' | tail -n 20 >"$WORK/tail"
	while IFS= read -r line || [[ $line ]]; do report "log $line"; done <"$WORK/tail"
	[[ -s $WORK/cause ]] || echo "exit status $status: $(tail -n 1 "$WORK/tail")" >"$WORK/cause"
	conclude "failed $name: $(head -n 1 "$WORK/cause")"
	exit "$status"
}

# fail CAUSE: ends the step with a cause in our own words.
fail() {
	echo "$*" >"$WORK/cause"
	exit 1
}

# retry TIMES COMMAND...: for what crosses a network that may fail in passing.
retry() {
	local times=$1 try
	shift
	for ((try = 1; try < times; try++)); do
		"$@" && return
		sleep $((try * 2))
	done
	"$@"
}

# wait_until SECONDS COMMAND...
wait_until() {
	local deadline=$((SECONDS + $1))
	shift
	until "$@"; do
		((SECONDS < deadline)) || return 1
		sleep 0.5
	done
}

# side_by_side COMMAND ARGUMENT...: runs the command for each argument at once.
side_by_side() {
	local command=$1 argument jobs=() job
	shift
	for argument; do
		"$command" "$argument" &
		jobs+=($!)
	done
	for job in "${jobs[@]}"; do wait "$job"; done
}

have() { command -v "$1" >/dev/null; }
