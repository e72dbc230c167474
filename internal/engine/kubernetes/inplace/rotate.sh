#!/bin/bash
# Gives a running node other CAs and certificates. Each phase can be run again.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$BAY/running.sh"

# It never leaves the node's memory, so what etcd and its backups keep of a rotation cannot be read later.
KEY=/run/bay-rotation.key
KUBELET_PKI=/var/lib/kubelet/pki

make_key() {
	(umask 077 && openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out $KEY)
	openssl pkey -in $KEY -pubout >&3
}

open_secrets() {
	[[ -e $KEY ]] || fail "the node has restarted since it made the key to its secrets"
	mkdir "$SECRETS"
	openssl pkeyutl -derive -inkey $KEY -peerkey "$BAY/sender.pem" | base64 | decrypt_secrets
	rm $KEY
}

install_authorities() {
	if is_master; then
		cp -r "$SECRETS/pki" /etc/kubernetes
		kubeadm certs renew all --config "$BAY/cluster.yaml"
	else
		cp "$BAY/ca.crt" /etc/kubernetes/pki
	fi
	cp "$BAY/ca.crt" "$BOOTED"
	with_all_cas -i /etc/kubernetes/*.conf
}

# install_for_kubelet USE: the kubelet moves this link again when it renews.
install_for_kubelet() {
	write_file 600 "$SECRETS/kubelet-$1.pem" "$KUBELET_PKI/kubelet-$1-rotated.pem"
	ln -sf "kubelet-$1-rotated.pem" "$KUBELET_PKI/kubelet-$1-current.pem"
}

# None of them reads its CAs a second time.
restart_programs() {
	systemctl stop kubelet
	! is_master || end_programs
	systemctl reset-failed kubelet
	systemctl start kubelet
}

kubelet_is_admitted() { kubelet_answers && as_node get node "$NODE_NAME" --request-timeout 5s; }

programs_work() {
	if is_master; then
		wait_until 300 api_is_ready || return
		# The kubelet has backed off while its API server was starting, and would report its pods late.
		systemctl restart kubelet
		wait_until 60 programs_last || return
	fi
	wait_until 120 kubelet_is_admitted
}

# The other nodes are at most one stage further, so they still take the old certificates.
roll_back() {
	tar --extract --absolute-names --file "$WORK/before.tar"
	restart_programs
}

rotate_node() {
	tar --create --absolute-names --file "$WORK/before.tar" /etc/kubernetes/{pki,*.conf} $KUBELET_PKI "$BOOTED/ca.crt"
	trap roll_back EXIT
	install_authorities
	install_for_kubelet client
	# A first master whose kubelet renews nothing has its certificate in this file.
	sed -i -E "s#(client-(certificate|key))-data:.*#\1: $KUBELET_PKI/kubelet-client-current.pem#" /etc/kubernetes/kubelet.conf
	[[ ! -e $KUBELET_PKI/kubelet-server-current.pem ]] || install_for_kubelet server
	sync --file-system /etc/kubernetes $KUBELET_PKI
	restart_programs
	if ! programs_work; then
		component_logs
		fail "the node does not work with its new certificates, so it has the old ones again"
	fi
	trap - EXIT
}

# kubeadm join takes the CAs from there.
publish_authorities() {
	as_admin --namespace kube-public get configmap cluster-info --output yaml | with_all_cas | as_admin replace --filename -
}

# A master of an earlier release has nothing else to say so.
announce_expiry() {
	local end
	end=$(openssl x509 -noout -enddate -in /etc/kubernetes/pki/apiserver.crt)
	as_admin annotate --overwrite node "$NODE_NAME" "$EXPIRY_ANNOTATION=$(date --utc --date "${end#*=}" +%FT%TZ)"
}

if [[ $1 == prepare ]]; then
	step rotation-prepare make_key
else
	step rotation-unseal open_secrets
	step rotation-node rotate_node
	! is_master || step rotation-publish retry 6 publish_authorities
	! is_master || step rotation-announce retry 6 announce_expiry
fi
