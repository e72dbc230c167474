# shellcheck shell=bash
# Puts a node's data volumes to use. VOLUMES has their device tags.

has_volume() { [[ " $VOLUMES " == *" $1 "* ]]; }

# mount_volume TAG DIRECTORY UNIT: moves the directory onto the volume, without which the unit then never starts.
mount_volume() {
	local tag=$1 directory=$2 unit=$3 device staging=$WORK/volume
	has_volume "$tag" || return 0
	device=$(find_volume "$tag")
	have mkfs.ext4 || install_packages e2fsprogs
	! blkid --probe "$device" || fail "the volume for $tag, $device, is not blank, so it is left as it is"
	mkfs.ext4 -q -m 1 "$device"

	! systemctl is-active --quiet "$unit" || systemctl stop "$unit"
	mkdir -p "$directory" "$staging"
	mount "$device" "$staging"
	# kubeadm wants etcd's directory empty. A check of the file system makes this one again.
	rmdir "$staging/lost+found"
	cp --archive "$directory/." "$staging"
	umount "$staging"

	# With nofail, a node that has lost the volume still boots far enough to be looked at.
	echo "UUID=$(blkid --probe --output value --match-tag UUID "$device") $directory ext4 defaults,nofail 0 2" >>/etc/fstab
	place <(printf '[Unit]\nRequiresMountsFor=%s\n' "$directory") "/etc/systemd/system/$unit.d/50-bay-$tag.conf"
	systemctl daemon-reload
	systemctl start "$(systemd-escape --path --suffix mount "$directory")"
}

# mount_data_volumes UNIT: those of the node's group. DATA_VOLUMES has TAG=DIRECTORY for each.
mount_data_volumes() {
	local pair
	for pair in $DATA_VOLUMES; do mount_volume "${pair%=*}" "${pair#*=}" "$1"; done
}

# The config drive gives a tag's volume ID, which hypervisors show as the disk's serial number, some cut to 20 characters.
find_volume() {
	local id
	id=$(cloud-init query ds.meta_data.devices | python3 -c '
import json, sys
print(*(d.get("serial", "") for d in json.load(sys.stdin) if sys.argv[1] in d.get("tags", [])))' "$1") && [[ $id ]] ||
		fail "the config drive names no device with the tag $1; the cloud's hypervisor must support device tags"
	wait_until 120 compgen -G "/dev/disk/by-id/*${id:0:20}*" >"$WORK/devices" ||
		fail "volume $id did not show in /dev/disk/by-id in two minutes"
	head -n 1 "$WORK/devices"
}
