# shellcheck shell=bash
# Debian's packages: the few that the machine itself gains, and trees made of them.

install_host_packages() {
	local package missing=()
	for package in mmdebstrap umoci skopeo apt-utils gpg gpg-agent jq curl procps iproute2 nftables ipset; do
		[[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
	done
	((${#missing[@]} > 0)) || return 0
	say "installing ${missing[*]}"
	apt-get -o DPkg::Lock::Timeout=600 update -qq
	DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 install -qq \
		--no-install-recommends "${missing[@]}" >/dev/null
}

# debian SUITE DIR MMDEBSTRAP_OPTION...: a tree from the archive that the machine's own apt uses.
debian() {
	local suite=$1 dir=$2 file sources=()
	shift 2
	for file in /etc/apt/sources.list /etc/apt/sources.list.d/debian.sources; do
		[[ ! -s $file ]] || sources+=("$file")
	done
	[[ $suite == bookworm ]] || sources=("deb $(debian_archive) $suite main")
	fresh "$dir"
	# Namespaces of its own: a killed build leaves nothing mounted, and no install script finds the machine's servers.
	unshare --mount --pid --fork --kill-child --mount-proc mmdebstrap --mode=root --format=directory \
		--aptopt='Acquire::Check-Valid-Until "false"' --aptopt='Acquire::Check-Date "false"' \
		--dpkgopt=force-unsafe-io "$@" "$suite" "$dir" "${sources[@]}"
}

debian_archive() {
	# shellcheck disable=SC2016 # apt's own syntax
	apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Codename: bookworm' | sed -n 1p
}

# words FILE: the contents of a package list, without its comments.
words() { grep -v '^#' "$HERE/$1" | xargs; }
