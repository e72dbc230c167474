# shellcheck shell=bash
# Gives a script on a running node the functions of its boot.
export LC_ALL=C.UTF-8 HOME=/root
umask 022

WORK=$BAY/work
# shellcheck disable=SC2034 # the other files read them
SECRETS=$BAY/secrets CONSOLE=/dev/stdout LOGS=/var/log/bay BOOTED=/etc/bay

for file in variables steps-lib.sh host.sh steps.sh; do
	# shellcheck source=/dev/null
	source "$BAY/$file"
done

is_master() { [[ $ACTION == join-master ]]; }

kubelet_answers() { curl --silent --fail --max-time 2 --noproxy '*' http://127.0.0.1:10248/healthz; }

# has_lasted PID: a program that refuses its settings ends sooner.
has_lasted() { [[ $(ps -o etimes= -p "$1") -ge 5 ]]; }

# shellcheck source-path=SCRIPTDIR
! is_master || source "$BAY/programs.sh"

# Whatever ends the script, the node keeps a kubelet.
trap 'systemctl start kubelet; rm -rf "$BAY"' EXIT
mkdir -p "$WORK" "$LOGS"
