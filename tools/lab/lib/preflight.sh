# shellcheck shell=bash
# What the lab needs of the machine. Every lack is reported, with its remedy.

lack() {
	echo "lab: $*" >&2
	lacks=$((lacks + 1))
}

check_system() {
	if ! grep -qsx VERSION_CODENAME=bookworm /etc/os-release || [[ $(uname -m) != x86_64 ]]; then
		die "needs Debian 12 on x86-64, whose packages it is made of; use such a virtual machine"
	fi
}

check_programs() {
	command -v go >/dev/null || lack "go is not on PATH; install Go 1.25 or later (sudo may have reset PATH)"
	command -v gcc >/dev/null || lack "gcc is not on PATH; run: apt-get install gcc libc6-dev"
	command -v micromamba >/dev/null ||
		lack "micromamba is not on PATH; install it: Kubernetes' binaries come from conda-forge"
}

# kernel_has MODULE COMMAND: tries the feature in a namespace that is thrown away.
kernel_has() {
	unshare --net sh -c "$2" &>/dev/null ||
		lack "the kernel lacks $1; run 'modprobe $1', or boot Debian's own kernel"
}

check_kernel() {
	if ! unshare --net --pid --fork --mount --uts --ipc true 2>/dev/null; then
		lack "cannot create namespaces; use a virtual machine or a privileged container"
		return
	fi
	kernel_has overlay 'grep -qw overlay /proc/filesystems'
	kernel_has bridge 'ip link add probe type bridge'
	kernel_has br_netfilter 'test -d /proc/sys/net/bridge'
	kernel_has veth 'ip link add probe type veth'
	kernel_has vxlan 'ip link add probe type vxlan id 1 dstport 4789'
	kernel_has nf_tables 'nft add table ip probe'
	kernel_has ip_set 'ipset create probe hash:net'
	kernel_has tun 'ip tuntap add probe mode tap'
	kernel_has loop 'test -c /dev/loop-control'
	[[ -w /sys/fs/cgroup/cgroup.procs || -w /sys/fs/cgroup/memory/cgroup.procs ]] ||
		lack "/sys/fs/cgroup is missing or read-only; mount the control groups writable"
}

check_disk() {
	local free need=12
	[[ ! -e $NODES/stamps/image-node ]] || need=3
	free=$(df --output=avail -BG /var/lib | tr -dc 0-9)
	((free >= need)) || lack "/var/lib has $free GiB free and $need are needed; make room there"
	[[ $(stat -f -c %T /var/lib) != overlayfs ]] ||
		lack "/var/lib is an overlay, which cannot hold the servers' overlays; mount a real disk there"
}

preflight() {
	local lacks=0
	check_system
	check_programs
	check_disk
	((lacks == 0)) || exit 1
	install_host_packages # the kernel is probed with some of them
	check_kernel
	((lacks == 0)) || exit 1
}
