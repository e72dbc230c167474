# shellcheck shell=bash
# The cache of slow steps.

# stage NAME INPUT... -- FUNCTION ARGUMENT...
#
# Runs the function in $NODES unless it last succeeded with the same code, arguments
# and inputs. An input is @STAGE, a path in this tool, or a function that it calls.
stage() {
	local name=$1 stamp=$NODES/stamps/$1 log=$NODES/log/$1.log inputs=() key status
	shift
	while [[ $1 != -- ]]; do inputs+=("$1") && shift; done
	shift
	key=$({ declare -f "$1" && echo "$*" && describe "${inputs[@]}"; } | sha256sum)
	if [[ -e $stamp ]]; then
		[[ $(head -n 1 "$stamp") != "$key" ]] || return 0
		if running; then
			say "$name is out of date but may be in use; 'lab down', then 'lab up', rebuilds it"
			return 0
		fi
	fi
	say "building $name (log: $log)"
	mkdir -p "$NODES"/{stamps,log}
	rm -f "$stamp"
	# Not "(...) || die": whatever has its status tested runs without set -e.
	set +e
	(
		set -e
		renice -n 10 "$BASHPID" >/dev/null
		umask 022
		cd "$NODES"
		"$@"
	) >"$log" 2>&1
	status=$?
	set -e
	((status == 0)) || { tail -n 20 "$log" >&2 && die "building $name failed; see $log"; }
	# With the time, so that whatever was made from the old result is made again.
	printf '%s\n%s\n' "$key" "$EPOCHREALTIME" >"$stamp"
}

# Names are relative, so that every checkout shares the cache.
describe() {
	local input
	for input; do
		case $input in
		@*) cat "$NODES/stamps/${input#@}" ;;
		*/*) (cd "$HERE" && find "$input" -type f -exec sha256sum {} + | LC_ALL=C sort) ;;
		*) declare -f "$input" ;;
		esac
	done
}

# fresh DIR...: empty folders in place of whatever an earlier run left.
fresh() {
	rm -rf --one-file-system "$@"
	mkdir -p "$@"
}
