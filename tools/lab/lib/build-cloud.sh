# shellcheck shell=bash
# The root filesystem that OpenStack runs in.

build_cloud() {
	# These are unpacked, not installed: only their paste and rootwrap files are wanted.
	local unpacked=(keystone {glance,placement,nova,neutron,octavia,heat,cinder,barbican}-common)
	debian "$ROOT" --variant=apt --dpkgopt='path-exclude=/usr/share/man/*' --include="$(words cloud/packages.txt)" \
		--customize-hook="chroot \"\$1\" sh -ec 'mkdir /opt/stock; cd /opt/stock
			apt-get download ${unpacked[*]}; for d in *.deb; do dpkg -x \$d .; rm \$d; done'"
}
