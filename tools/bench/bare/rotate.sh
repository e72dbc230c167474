# shellcheck shell=bash
# Restarts a node's programs with the CAs that have just been written.

all_cas="s|\(certificate-authority-data:\).*|\1 $(base64 -w 0 /etc/kubernetes/pki/ca.crt)|"

[[ $ROLE == worker ]] || kubeadm certs renew all --config /etc/bare/cluster.yaml
sed -i "$all_cas" /etc/kubernetes/*.conf
ln -sf rotated.pem /var/lib/kubelet/pki/kubelet-client-current.pem

if [[ $ROLE != worker ]]; then
	systemctl stop kubelet
	for programs in 'kube-controller|kube-scheduler' kube-apiserver etcd; do
		pkill "^($programs)"
		timeout 30 pidwait "^($programs)" || pkill -KILL "^($programs)" || true
	done
	systemctl start kubelet
	own=(kubectl --server https://127.0.0.1:6443 --tls-server-name kubernetes)
	retry "${own[@]}" get --raw /readyz
	"${own[@]}" --namespace kube-public get configmap cluster-info --output yaml | sed "$all_cas" | "${own[@]}" replace --filename -
fi
systemctl restart kubelet
