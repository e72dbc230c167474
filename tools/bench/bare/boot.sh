# shellcheck shell=bash
# Boots a node with plain kubeadm. ROLE is init, master or worker.

modprobe --all overlay br_netfilter
sysctl --write net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1

if [[ $(kubeadm version --output short) != "$VERSION" ]]; then
	for program in kubeadm kubelet kubectl; do
		curl --fail --silent --show-error --output "$(command -v $program)" "$MIRROR/$VERSION/bin/linux/amd64/$program" &
	done
	wait
fi

sed -i "s|@PAUSE@|$(kubeadm config images list --config /etc/bare/cluster.yaml | grep /pause:)|" /etc/containerd/config.toml
systemctl enable containerd kubelet
systemctl restart containerd

if [[ $ROLE == init ]]; then
	kubeadm init --config /etc/bare/cluster.yaml
	kubectl apply --filename /etc/bare/flannel.yaml
	kubectl --namespace kube-system create poddisruptionbudget coredns --selector k8s-app=kube-dns --max-unavailable 1
	exit
fi

if [[ $PUBLISH == true ]]; then
	# A master joins at the version that the cluster's configuration names.
	kubeadm init phase kubeconfig admin --config /etc/bare/cluster.yaml
	cp "$KUBECONFIG" /etc/bare/admin.conf
	kubeadm init phase upload-config kubeadm --config /etc/bare/cluster.yaml --kubeconfig /etc/bare/admin.conf
	sed '/^bootstrapTokens/d' /etc/bare/cluster.yaml >/etc/bare/roles.yaml
	kubeadm init phase bootstrap-token --config /etc/bare/roles.yaml --kubeconfig /etc/bare/admin.conf
fi
# kubeadm would look only every five seconds.
retry curl --fail --silent --insecure --max-time 2 --output /dev/null "https://$API/api/v1/namespaces/kube-public/configmaps/cluster-info"
kubeadm join --config /etc/bare/join.yaml
