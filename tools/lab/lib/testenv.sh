# shellcheck shell=bash
# What "lab exec" tells the acceptance tests about this cloud.

# default NAME VALUE: a value in the environment wins, even an empty one.
default() { [[ -v $1 ]] || export "$1=$2"; }

# json KEY VALUE...: an object of strings that need no escaping.
json() {
	local members
	printf -v members '"%s":"%s",' "$@"
	echo "{${members%,}}"
}

exec_with_test_env() {
	local version before image others=() registry=$IP:$REGISTRY_PORT files=http://$IP:$FILES_PORT
	require_running
	version=$(default_kubernetes)
	before=$(of_minor "$version" '.minor | split(".") | "1.\(.[1] | tonumber - 1)"')
	default BAY_TEST_IMAGE node
	default BAY_TEST_STOCK_IMAGE stock
	default BAY_TEST_NOOP_IMAGE noop
	default BAY_TEST_EXTERNAL_NETWORK public
	default BAY_TEST_FLAVOR m1.small
	default BAY_TEST_MASTER_FLAVOR m1.medium
	default BAY_TEST_ZONES "nova,$SECOND_ZONE"
	default BAY_TEST_SMALL_ZONE "$SECOND_ZONE"
	default BAY_TEST_VOLUME_TYPE fast
	default BAY_TEST_DNS_SERVER "$IP"
	default BAY_TEST_PROBE_IMAGE "$PRELOAD_REGISTRY/busybox:lab"
	default BAY_TEST_STOCK_PROBE_IMAGE "$registry/busybox:lab"
	default BAY_TEST_INSECURE_REGISTRY "$registry"
	default BAY_TEST_HTTP_PROXY "http://$IP:$PROXY_PORT"
	default BAY_TEST_LABELS "$(json kube_tag "v$version" container_infra_prefix "$PRELOAD_REGISTRY/" \
		flannel_tag "v$FLANNEL" flannel_cni_tag "$FLANNEL_CNI_TAG")"
	default BAY_TEST_STOCK_LABELS "$(json container_infra_prefix "$registry/" \
		kube_binary_mirror "$files/kubernetes" containerd_binary_mirror "$files/containerd" apt_mirror "$files/debian")"

	default BAY_TEST_OTHER_CLOUD lab-admin
	default BAY_TEST_ADMIN_CLOUD lab-admin
	default BAY_TEST_OWN_ADDRESS "$IP"
	default BAY_TEST_IPV6_POOL shared-ipv6
	default BAY_TEST_ADD_IPV6_ROUTES 1
	default BAY_TEST_PROVIDER_MIRROR "$NODES/tools/terraform-providers/plugins"
	# An image that an earlier run has built is on disk, and yet not in this one's Glance.
	while read -r image; do
		others+=("v${image#node-}" "$image")
		[[ $image == "node-$before".* ]] || continue
		default BAY_TEST_OLD_IMAGE "$image"
		default BAY_TEST_OLD_VERSION "v${image#node-}"
	done < <(grep -s '^node-1\.' "$STATE/offered-images" | sort -u)
	default BAY_TEST_VERSIONS "$(json "v$version" node "${others[@]}")"
	if grep -qsx node-docker "$STATE/offered-images"; then
		default BAY_TEST_SWARM_IMAGE node-docker
	fi
	if grep -qsx vm "$STATE/offered-images"; then
		default BAY_TEST_VM_IMAGE vm
		default BAY_TEST_VM_LABELS "$(json apt_mirror "$files/debian-13")"
	fi
	default BAY_TEST_TRAITS "$(paste -sd , "$STATE/traits")"
	if [[ -e $STATE/addons ]]; then
		default BAY_TEST_ADDON_LABELS "$(json container_infra_prefix "$registry/")"
		default BAY_TEST_S3_ENDPOINT "http://$IP:$SWIFT_PORT"
		# As oslab.issuer and oslab.seed make them.
		default BAY_TEST_OIDC_ISSUER "https://$IP:$OIDC_PORT/api/oidc"
		default BAY_TEST_OIDC_CA "$STATE/oidc/ca.pem"
		default BAY_TEST_OIDC_CLIENT_ID bay
		default BAY_TEST_OIDC_CLIENT_SECRET lab
		default BAY_TEST_OIDC_USER ann
		default BAY_TEST_OIDC_PASSWORD lab
		default BAY_TEST_OIDC_GROUP operators
		default BAY_TEST_OIDC_PROVIDER lab
	fi

	# The machine's proxies are out of reach from the lab's network.
	exec nsenter -t "$(init_pid)" -n env -u http_proxy -u https_proxy -u all_proxy \
		-u HTTP_PROXY -u HTTPS_PROXY -u ALL_PROXY PATH="$HERE/bin:$PATH" \
		OS_CLIENT_CONFIG_FILE="$CLOUD/clouds.yaml" OS_CLOUD="${OS_CLOUD:-lab}" "$@"
}
