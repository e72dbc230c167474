# shellcheck shell=bash
# A pod runs this in the node's own namespaces, with the phase as its argument.
set -euo pipefail
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
BAY=$(mktemp --directory /run/bay-upgrade.XXXXXX)
export BAY
base64 --decode <<<"$BUNDLE" | tar -xzpm -C "$BAY"
unset BUNDLE
# In a scope of its own, the script outlasts its pod.
systemd-run --scope --quiet flock /run/bay-upgrade.lock bash "$BAY/$SCRIPT" "$1" &
wait $!
