# shellcheck shell=bash
# The image of a virtual machine: images/vm/machine has a kernel, its initrd and a disk.

# The host's apt fetches what the mirror is to serve, as the tree's own has only systemd-resolved to ask.
# The initrd is small, but has the CD-ROM's drivers: loaded later, they can come too late for cloud-init.
build_vm_base() {
	fresh vm-packages/partial
	# shellcheck disable=SC2016 # expanded by the hook's shell
	debian trixie vm-base --variant=minbase --include="$(words node/packages/vm.txt)" \
		--dpkgopt='path-exclude=/usr/share/'{man,doc,locale}'/*' \
		--essential-hook='mkdir -p "$1/etc/initramfs-tools/conf.d" && echo MODULES=list >"$1/etc/initramfs-tools/conf.d/small" &&
			mkdir -p "$1/usr/share/initramfs-tools/modules.d" &&
			printf "%s\n" virtio_pci virtio_blk ext4 crc32c ata_piix sr_mod isofs >"$1/usr/share/initramfs-tools/modules.d/small"' \
		--customize-hook="APT_CONFIG=\$MMDEBSTRAP_APT_CONFIG apt-get install -y --download-only --reinstall \
			--no-install-recommends -o Dir::Cache::archives=$NODES/vm-packages $(words node/packages/vm-mirror.txt)"
}

build_vm_image() {
	local root=vm-root machine=images/vm/machine
	fresh $root images/vm $machine
	cp -a vm-base/. $root
	cp -r "$HERE/node/vm-overlay/." $root
	cp mirrors/files/debian-13/key.asc $root/etc/apt/trusted.gpg.d/lab-mirror.asc
	# Nothing of the machine's identity or resolver, or of the build, stays in the image.
	rm -f $root/etc/{hostname,resolv.conf,ssh/ssh_host_*,apt/sources.list,apt/apt.conf.d/99mmdebstrap} $root/var/lib/dbus/machine-id
	ln -s ../run/systemd/resolve/stub-resolv.conf $root/etc/resolv.conf
	: >$root/etc/machine-id
	chroot $root systemctl -q enable systemd-networkd systemd-resolved
	chroot $root systemctl -q mask {apt-daily,apt-daily-upgrade,dpkg-db-backup,e2scrub_all,fstrim}.timer e2scrub_reap.service
	cp $root/boot/vmlinuz-* $machine/vmlinuz
	cp $root/boot/initrd.img-* $machine/initrd
	mkfs.ext4 -q -d $root $machine/disk 2G
	rm -rf $root
}

# build_network_policies VERSION TAG: the OCI layout oci-vm. The program needs nftables' queue, which the machine's kernel may lack.
build_network_policies() {
	local module=sigs.k8s.io/kube-network-policies image=oci-vm:kube-network-policies:$2
	(new_module network-policies && go mod edit -require="$module@v$1" && CGO_ENABLED=0 go_build netpol $module/cmd)
	rm -rf oci-vm
	umoci init --layout oci-vm
	umoci new --image "$image"
	umoci insert --image "$image" bin/netpol /bin/netpol
}
