# shellcheck shell=bash
# A pod runs this in the node's own namespaces, with the phase as its argument.
set -euo pipefail
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
folder=$(mktemp --directory /run/bay-upgrade.XXXXXX)
base64 --decode <<<"$BUNDLE" | tar -xzpm -C "$folder"
unset BUNDLE
# In a scope of its own, the upgrade outlasts its pod.
systemd-run --scope --quiet flock /run/bay-upgrade.lock bash "$folder/upgrade.sh" "$1" &
wait $!
