# shellcheck shell=bash
# Installs the network driver.

# fill_in: replaces the marks that a driver's files may have.
fill_in() {
	local api=${API_URL#https://}
	sed "s|@MTU@|$(($(node_mtu) - MTU_OVERHEAD))|g; s|@POD_CIDR@|$POD_CIDR|g; s|@API_HOST@|${api%:*}|g; s|@API_PORT@|${api##*:}|g"
}

# Leaves $WORK/driver.yaml, which is empty for a driver without a manifest.
render_driver() {
	local directory=$WORK/driver
	mkdir -p "$directory"
	if [[ $DRIVER_URL ]]; then
		fetch --output "$directory/given" "$DRIVER_URL" ||
			fail "cannot download the network driver's manifest from $DRIVER_URL; check that address, the proxy and the nodes' way out"
		sha256sum --check --quiet <<<"$DRIVER_SHA256  $directory/given" || fail "$DRIVER_URL does not have the checksum $DRIVER_SHA256"
	else
		cp "$SECRETS/driver.yaml" "$directory/given"
	fi
	fill_in <"$directory/given" >"$directory/manifest.yaml"
	if [[ -s $BAY/kustomization.yaml ]]; then
		fill_in <"$BAY/kustomization.yaml" >"$directory/kustomization.yaml"
		kubectl kustomize "$directory" >"$WORK/driver.yaml"
	else
		cp "$directory/manifest.yaml" "$WORK/driver.yaml"
	fi
}

# The node turns Ready once it has a CNI configuration, so it gets one only when
# the driver works. Otherwise its first pods would fail and back off.
start_network() {
	local ipv4 ipv6
	if [[ $DRIVER_READY_FILE ]] && ! wait_until 600 test -e "$DRIVER_READY_FILE"; then
		tail -q -n 5 /var/log/pods/kube-system_"$DRIVER"-*/*/*.log || true
		fail "the network driver $DRIVER did not start on this node in ten minutes"
	fi
	if [[ $POLICY_IMAGE ]] && ! wait_until 600 policies_hold; then
		tail -q -n 5 /var/log/pods/kube-system_bay-kube-{router,network-policies}-*/*/*.log 2>/dev/null || true
		fail "$POLICY_IMAGE did not start on this node in ten minutes, so nothing would enforce NetworkPolicy here; mend that, or choose another network_policy_controller"
	fi
	[[ -s $BAY/cni.json ]] || return 0
	fill_in <"$BAY/cni.json" >"$WORK/cni.json"
	if grep -q @NODE_POD_CIDR@ "$WORK/cni.json"; then
		wait_until 300 own_pod_range >"$WORK/range" || fail "the node was given no share of the pod range"
		read -r ipv4 ipv6 <"$WORK/range"
		sed -i "s|@NODE_POD_CIDR@|$ipv4|g; s|@NODE_POD_IPV6_CIDR@|$ipv6|g" "$WORK/cni.json"
	fi
	place "$WORK/cni.json" /etc/cni/net.d/10-bay.conflist
}

# A pod that is missing or of another image is not waited for: the provider changes add-ons only after the nodes.
policies_hold() {
	as_node --namespace kube-system get pods --field-selector "spec.nodeName=$NODE_NAME" --no-headers \
		--output 'custom-columns=:.spec.containers[0].image,:.status.containerStatuses[0].ready' |
		awk -v image="$POLICY_IMAGE" '$1 == image && $2 != "true" { exit 1 }'
}

own_pod_range() { as_node get node "$NODE_NAME" --output 'jsonpath={.spec.podCIDRs[*]}' | grep .; }
