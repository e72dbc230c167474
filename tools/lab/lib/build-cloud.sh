# shellcheck shell=bash
# The root filesystem that OpenStack runs in.

build_cloud() {
	# These are unpacked, not installed: only their paste and rootwrap files are wanted.
	local unpacked=(keystone {glance,placement,nova,neutron,octavia,heat,cinder,barbican}-common)
	apt-get -o DPkg::Lock::Timeout=600 update -qq
	# Without py3compile, Python compiles what it imports, which is a small part of the whole.
	# shellcheck disable=SC2016 # expanded by the hook's shell
	debian trixie "$ROOT" --variant=apt --dpkgopt='path-exclude=/usr/share/'{man,doc,locale}'/*' --include="$(words cloud/packages.txt)" \
		--essential-hook='chroot "$1" dpkg-divert --local --no-rename /usr/bin/py3compile && ln -s true "$1/usr/bin/py3compile"' \
		--customize-hook="chroot \"\$1\" sh -ec 'mkdir /opt/stock; cd /opt/stock
			apt-get download ${unpacked[*]}; for d in *.deb; do dpkg -x \$d .; rm \$d; done'"
}
