# shellcheck shell=bash
# Fills etcd's data directory from a snapshot, for kubeadm init to start on.

RESTORING=/var/lib/bay-restore

download_snapshot() {
	# The URL may be signed, so it stays out of the process list and the log.
	fetch --output $RESTORING/etcd.db --config "$SECRETS/snapshot.curl" ||
		fail "cannot download the snapshot; check restore.snapshot_url, the proxy and the nodes' way out"
	sha256sum --check --quiet <<<"$RESTORE_SHA256  $RESTORING/etcd.db" || fail "the snapshot does not match restore.sha256"
}

fetch_backup() {
	[[ ! -e $BAY/extra-ca.crt ]] || cp "$BAY/extra-ca.crt" "$SECRETS/fetcher/ca.crt"
	[[ $(ctr --namespace k8s.io images list --quiet "name==$FETCHER_IMAGE") ]] || pull "$FETCHER_IMAGE"
	ctr --namespace k8s.io run --rm --cgroup '' --net-host --mount "type=bind,src=$RESTORING,dst=/work,options=rbind:rw" \
		--mount "type=bind,src=$SECRETS/fetcher,dst=/fetcher,options=rbind:ro" "$FETCHER_IMAGE" fetch-backup \
		sh /fetcher/backup.sh fetch "$RESTORE_BACKUP" 2>&1 | tee "$WORK/fetched" || fail "cannot fetch the backup: $(tail -n 1 "$WORK/fetched")"
	report "log $(tail -n 1 "$WORK/fetched")"
}

restore_etcd() {
	local image=${RESTORE_IMAGE:-$(grep '/etcd:' "$WORK/images")} tool
	install -d -m 700 $RESTORING
	if [[ $RESTORE_BACKUP ]]; then fetch_backup; else download_snapshot; fi
	[[ -z $RESTORE_IMAGE ]] || pull "$image"

	# etcd 3.6 has moved the command from etcdctl to etcdutl.
	for tool in etcdutl etcdctl; do
		# The directory itself may be a volume.
		[[ ! -d /var/lib/etcd ]] || find /var/lib/etcd -mindepth 1 -delete
		# Clients have seen later revisions. A jump, marked as compacted, makes them all list again.
		if ctr --namespace k8s.io run --rm --cgroup '' --mount type=bind,src=/var/lib,dst=/host,options=rbind:rw "$image" "restore-$tool" \
			"$tool" snapshot restore "/host/${RESTORING##*/}/etcd.db" --data-dir /host/etcd --bump-revision 1000000000 --mark-compacted \
			--name "$NODE_NAME" --initial-cluster "$NODE_NAME=$PEER_URL" --initial-advertise-peer-urls "$PEER_URL" &&
			[[ -e /var/lib/etcd/member/snap/db ]]; then
			rm -r $RESTORING
			return
		fi
	done
	fail "$image could not restore the snapshot; if it has no etcdutl, name an image that has in restore.etcd_image"
}
