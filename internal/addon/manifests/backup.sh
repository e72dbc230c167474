#!/bin/sh
# Moves /work/etcd.db to an object store, or back. rclone encrypts it on the way.
# Usage: backup.sh save | fetch NAME | fetch latest
set -eu

here=$(dirname "$0")
set -a
# shellcheck source=/dev/null
. "$here/settings"
set +a
export RCLONE_CONFIG=/dev/null RCLONE_CACHE_DIR=/work/cache
export RCLONE_CONTIMEOUT=15s RCLONE_LOW_LEVEL_RETRIES=3 RCLONE_RETRIES=2
export RCLONE_CONFIG_VAULT_TYPE=crypt RCLONE_CONFIG_VAULT_REMOTE="store:$FOLDER" RCLONE_CONFIG_VAULT_FILENAME_ENCRYPTION=off
[ ! -e "$here/ca.crt" ] || export SSL_CERT_FILE="$here/ca.crt"

unlock() {
	RCLONE_CONFIG_VAULT_PASSWORD=$(echo "$1" | rclone obscure -)
	export RCLONE_CONFIG_VAULT_PASSWORD
}

newest_first() {
	rclone lsf --files-only --include 'etcd-*.db.gz' vault: >/work/names
	sort -r -o /work/names /work/names
}

save() {
	name=etcd-$(date -u +%Y%m%dT%H%M%SZ).db.gz
	gzip -1 /work/etcd.db
	rclone copyto --no-check-dest /work/etcd.db.gz "vault:$name"
	echo "saved $name"
	newest_first
	# Whatever a wrong clock has made of the order, the new one stays.
	grep -vxF "$name" /work/names | tail -n "+$KEEP" | while read -r old; do
		rclone deletefile "vault:$old"
		echo "deleted $old"
	done
}

fetch() {
	newest_first
	if [ "$1" = latest ]; then name=$(head -n 1 /work/names); else name=$(grep -xF "$1" /work/names || true); fi
	if [ -z "$name" ]; then
		echo "$FOLDER has no backup $1; its newest are: $(head -n 5 /work/names | xargs)"
		exit 1
	fi
	for password in $PASSWORDS; do
		unlock "$password"
		if rclone copyto "vault:$name" /work/etcd.db.gz; then
			gunzip /work/etcd.db.gz
			echo "fetched $name"
			return
		fi
	done
	echo "$name cannot be read; name an earlier one: $(head -n 5 /work/names | xargs)"
	exit 1
}

unlock "${PASSWORDS%% *}"
case $1 in
save) save ;;
fetch) fetch "$2" ;;
esac
