# shellcheck shell=bash
# The steps that are about the machine, whatever the engine.

unseal() {
	local key
	key=$(cloud-init query "ds.meta_data.meta.$SEAL_KEY_NAME") && [[ $key ]] || fail "$(why_no_key)"
	# cloud-init copies the metadata to a world-readable file at every boot.
	write_file 755 "$BAY/wipe-key.sh" /var/lib/cloud/scripts/per-boot/bay-wipe-key
	/var/lib/cloud/scripts/per-boot/bay-wipe-key
	have openssl || fail "the image has no openssl; use one that has"
	decrypt_secrets <<<"$key"
	rm "$BAY/sealed"
}

decrypt_secrets() { openssl enc -d -aes-256-ctr -pbkdf2 -iter 1 -md sha256 -pass stdin -in "$BAY/sealed" | tar -xzpm -C "$SECRETS"; }

# Only the server's first config drive has the key.
why_no_key() {
	if [[ $(cloud-init query subplatform) == metadata* ]]; then
		echo "cloud-init did not read the config drive; the image needs the ConfigDrive data source and a kernel that sees the drive, as Debian's generic image has and its genericcloud may not"
	else
		echo "the config drive lacks the key to this node's secrets, as it does once Nova has rebuilt or evacuated the server; apply to replace the node, or name it in rebuild"
	fi
}

# write_file MODE FILE DESTINATION: not "install -D", which on Ubuntu 26.04 makes a new directory of a link to one.
write_file() {
	mkdir -p "$(dirname "$3")"
	(umask 077 && cat "$2" >"$3.bay-new")
	chmod "$1" "$3.bay-new"
	mv -T "$3.bay-new" "$3"
}

write_user_files() {
	local file
	[[ -d $SECRETS/files ]] || return 0
	while IFS= read -r -d '' file; do
		write_file "$(stat -c %a "$file")" "$file" "${file#"$SECRETS/files"}"
	done < <(find "$SECRETS/files" -type f -print0)
}

# place FILE DESTINATION: installs one of our files, unless the user gave their own.
place() {
	[[ -e $SECRETS/files$2 ]] || write_file 644 "$1" "$2"
}

prepare_host() {
	if [[ -e $BAY/interface.sh ]]; then
		bash "$BAY/interface.sh"
		place "$BAY/bay-interface.service" /etc/systemd/system/bay-interface.service
		systemctl enable --now --no-block bay-interface
	fi
	[[ -z $DNS_SERVERS ]] || set_dns_servers
	[[ ! -e $SECRETS/proxy.env ]] || install -m 600 "$SECRETS/proxy.env" "$BAY/proxy.env"
	[[ ! -e $BAY/extra-ca.crt ]] || trust_authorities
}

trust_authorities() {
	local directory=/usr/local/share/ca-certificates update=update-ca-certificates file
	have "$update" || directory=/etc/pki/ca-trust/source/anchors update=update-ca-trust
	# One to a file: OpenSSL leaves a file with several out of its index.
	awk -v stem="$WORK/bay-extra-" '/-BEGIN / { n++ } n { print >(stem n ".crt") }' "$BAY/extra-ca.crt"
	for file in "$WORK"/bay-extra-*.crt; do place "$file" "$directory/${file##*/}"; done
	"$update"
}

set_dns_servers() {
	local servers
	read -r -a servers <<<"$DNS_SERVERS"
	if systemctl is-active --quiet systemd-resolved; then
		place <(printf '[Resolve]\nDNS=%s\nDomains=~.\n' "$DNS_SERVERS") /etc/systemd/resolved.conf.d/bay.conf
		systemctl restart systemd-resolved
	elif have resolvconf; then
		place <(printf 'nameserver %s\n' "${servers[@]}") /etc/resolvconf/resolv.conf.d/head
		resolvconf -u
	else
		place <(printf 'nameserver %s\n' "${servers[@]}") /etc/resolv.conf
		# Or the next DHCP lease would write the file again.
		place <(echo 'make_resolv_conf() { :; }') /etc/dhcp/dhclient-enter-hooks.d/bay
	fi
}

# proxied COMMAND...: only what reaches outside gets the proxy. kubeadm would
# copy it, credentials and all, into the pods that it makes.
proxied() (
	set -a
	# shellcheck source=/dev/null
	[[ ! -e $BAY/proxy.env ]] || source "$BAY/proxy.env"
	"$@"
)

# fetch ARGUMENT...: curl, for what is outside.
fetch() { retry 4 proxied curl --fail --silent --show-error --location --globoff --connect-timeout 15 --speed-limit 1024 --speed-time 60 "$@"; }

# fail_to_reach CAUSE: ends a step that needed something from outside.
fail_to_reach() {
	has_name_server || fail "no name server answers this node, so set the template's dns_nameserver; $*"
	fail "$*"
}

# Any answer will do but EAI_AGAIN, also that there is no such name.
has_name_server() { [[ $(python3 -c 'import socket; socket.getaddrinfo("example.com.", None)' 2>&1) != *"Errno -3"* ]]; }

# Neutron hands it out with the address.
node_mtu() { cat "/sys/class/net/$(ip -o address show to "$NODE_ADDRESS" | awk '{ print $2; exit }')/mtu"; }

guard_metadata() {
	[[ $POD_METADATA != true ]] || return 0
	place "$BAY/bay-metadata.service" /etc/systemd/system/bay-metadata.service
	systemctl enable --now bay-metadata ||
		fail "iptables cannot keep pods from the metadata service; use an image whose kernel has the mangle table"
}

install_packages() {
	have apt-get || fail "the image lacks $*, and only Debian and Ubuntu get packages installed; use one of those, or an image that has them"
	# Ubuntu's needrestart may otherwise restart services, cloud-init's among them, under this script.
	local apt=(proxied env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
		apt-get -q -y -o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confold)
	if [[ $APT_MIRROR ]]; then
		mirror_sources >"$BAY/mirror.list"
		apt+=(-o "Dir::Etc::SourceList=$BAY/mirror.list" -o Dir::Etc::SourceParts=/dev/null)
	fi
	retry 4 "${apt[@]}" -o APT::Update::Error-Mode=any update ||
		fail_to_reach "apt cannot read its package lists; check the label apt_mirror, the proxy and the nodes' way out"
	retry 3 "${apt[@]}" install --no-install-recommends "$@"
}

mirror_sources() (
	# shellcheck source=/dev/null
	source /etc/os-release
	if [[ $ID == ubuntu ]]; then
		printf 'deb %s %s main universe\n' "$APT_MIRROR" "$VERSION_CODENAME" "$APT_MIRROR" "$VERSION_CODENAME-updates"
	else
		echo "deb $APT_MIRROR $VERSION_CODENAME main"
	fi
)

# run_user_commands LIST
run_user_commands() {
	local i
	for ((i = 0; ; i++)); do
		[[ -e $SECRETS/$1/$i ]] || return 0
		proxied bash -e "$SECRETS/$1/$i" || fail "$1[$i] ended with exit status $?"
	done
}
