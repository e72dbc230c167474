#!/bin/bash
# Renews a master's certificates once a third of their life is over, which is before an apply would replace it for them.
set -euo pipefail
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
# shellcheck source=/dev/null
source /etc/bay/variables
# shellcheck source-path=SCRIPTDIR source=static_pods.sh
source /etc/bay/static_pods.sh

SERVING=/etc/kubernetes/pki/apiserver.crt
# It is there from before a renewal until every program has the new certificates.
UNFINISHED=/etc/bay/renewing

renew() {
	touch "$UNFINISHED"
	kubeadm certs renew all --config /etc/bay/cluster.yaml
	# kubeadm takes only the signing authority, and in a rotation other masters use the other.
	sed -i "s|^\( *certificate-authority-data:\).*|\1 $(base64 -w 0 /etc/bay/ca.crt)|" /etc/kubernetes/*admin.conf
	# etcd reads its own for each connection.
	stop kube-apiserver
	stop kube-controller-manager
	stop kube-scheduler
	rm "$UNFINISHED"
}

announce() {
	local end
	end=$(date --utc --date "$(openssl x509 -noout -enddate -in $SERVING | cut -d = -f 2)" +%FT%TZ)
	kubectl --kubeconfig /etc/kubernetes/admin.conf --cache-dir /run/bay-kubectl --request-timeout 30s \
		annotate --overwrite node "$NODE_NAME" "$EXPIRY_ANNOTATION=$end" >/dev/null
}

# By chance, so that masters of the same age do not restart together. A machine that was off for long may have no time to lose.
if openssl x509 -noout -checkend 0 -in $SERVING >/dev/null; then
	sleep $((RANDOM % (CERTIFICATE_SECONDS / 10 < 21600 ? CERTIFICATE_SECONDS / 10 : 21600)))
fi
if [[ -e $UNFINISHED ]] || ! openssl x509 -noout -checkend $((CERTIFICATE_SECONDS * 2 / 3)) -in $SERVING >/dev/null; then
	{ flock 9; renew; } 9>/run/bay-upgrade.lock
fi
for _ in {1..12}; do
	announce && break
	sleep 5
done
