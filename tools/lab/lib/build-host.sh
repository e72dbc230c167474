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

# debian DIR MMDEBSTRAP_OPTION...: a Debian 12 tree from the machine's own apt sources.
debian() {
	local dir=$1 file sources=()
	shift
	for file in /etc/apt/sources.list /etc/apt/sources.list.d/debian.sources; do
		[[ ! -s $file ]] || sources+=("$file")
	done
	fresh "$dir"
	# Its own mount namespace, so that a killed build leaves nothing mounted.
	unshare --mount mmdebstrap --mode=root --format=directory --aptopt='Acquire::Check-Valid-Until "false"' \
		--aptopt='Acquire::Check-Date "false"' --dpkgopt=force-unsafe-io "$@" bookworm "$dir" "${sources[@]}"
}

# words FILE: the contents of a package list, without its comments.
words() { grep -v '^#' "$HERE/$1" | xargs; }
