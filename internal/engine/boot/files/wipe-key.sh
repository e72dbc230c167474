#!/bin/sh
# Strikes the key to the sealed secrets out of cloud-init's world-readable copy
# of the server's metadata. The copies that remain are root's alone.
set -e
# shellcheck source=/dev/null
. /etc/bay/variables
sed -i -E "s/(\"$SEAL_KEY_NAME\": *\")[^\"]*/\\1wiped/g" /run/cloud-init/instance-data.json
