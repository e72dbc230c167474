# shellcheck shell=bash
# The variant "conformance": stand-ins for the images that upstream's conformance tests pull.

compile_conformance_programs() {
	rm -rf tools/conformance
	"$HERE/../build-kubernetes" "$1" tools/conformance k8s.io/kubernetes/test/{e2e.test,images/agnhost} k8s.io/sample-apiserver
}

# Upstream's are Alpine's. The scripts that the tests run in them need more than dash.
build_conformance_userland() {
	local root=conformance-userland name
	debian bookworm $root --variant=minbase --include="$(words node/packages/conformance.txt)"
	ln -sf bash $root/bin/sh
	for name in $($root/bin/busybox --list); do
		chroot $root sh -c "type -P '$name'" >/dev/null || ln -s /bin/busybox "$root/usr/local/bin/$name"
	done
	chroot $root useradd --uid 1000 user-defined-in-image
	chroot $root groupadd --gid 50000 --users user-defined-in-image group-defined-in-image
	install -m 644 "$HERE/node/src/nginx.conf" $root/etc/nginx/nginx.conf
	rm -rf conformance-userland/{var/{cache,lib}/apt,etc/apt,etc/resolv.conf,etc/hostname,usr/share/{doc,man},dev/*}
}

# build_conformance_containers KUBERNETES: the OCI layout oci-conformance, with the names that this e2e.test asks for.
build_conformance_containers() {
	local oci=oci-conformance from=tools/conformance sources ref name
	sources=$(go list -m -f '{{.Dir}}' "k8s.io/kubernetes@v$1")/test/images
	# stack NAME PARENT UMOCI_OPTION...: an image with the files in "layer" on top.
	stack() {
		umoci config --image "$oci:$2" --tag "$1" "${@:3}"
		[[ ! -d layer ]] || umoci insert --image "$oci:$1" layer /
		rm -rf layer
	}
	rm -rf $oci layer
	umoci init --layout $oci
	umoci new --image $oci:empty
	umoci config --image $oci:empty --config.env PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

	install -D conformance-userland/bin/busybox layer/bin/busybox
	for name in $(layer/bin/busybox --list); do [[ -e layer/bin/$name ]] || ln -s busybox "layer/bin/$name"; done
	install conformance-userland/bin/bash-static layer/bin
	install "$HERE/node/src/conformance-sh" layer/bin/sh
	install -D -m 644 -t layer/etc conformance-userland/etc/{passwd,group}
	install -d -m 1777 layer/tmp
	stack busybox empty --config.cmd sh

	cp -a conformance-userland layer
	stack glibc-dns-testing empty --config.cmd bash
	stack nonroot glibc-dns-testing --config.user 1234
	stack nginx glibc-dns-testing --config.cmd nginx

	install -d layer/uploads
	install -t layer $from/agnhost "$sources"/agnhost/porter/localhost.{crt,key} bin/coredns
	ln -s agnhost layer/agnhost-2
	# The test of image volumes looks for the name of upstream's base image.
	install -D -m 644 /dev/stdin layer/etc/os-release <<<'NAME="Debian, standing in for Alpine Linux"'
	stack agnhost glibc-dns-testing --config.entrypoint /agnhost --config.cmd pause
	for name in kitten nautilus; do
		install -D -m 644 -t layer "$sources/$name"/html/*
		stack $name agnhost --config.cmd test-webserver
	done

	mkdir -p layer/usr/local/bin
	CGO_ENABLED=0 go build -o layer/usr/local/bin/nnp "$sources/nonewprivs/nnp.go"
	chmod u+s layer/usr/local/bin/nnp
	stack nonewprivs busybox --config.cmd nnp

	install -D $from/sample-apiserver layer/sample-apiserver
	stack sample-apiserver empty --config.entrypoint /sample-apiserver

	for ref in $($from/e2e.test --list-images | sed -n 's|^registry.k8s.io/\(e2e-test-images/\)|\1|p'); do
		name=${ref#*/}
		# The label tells two tags of one image apart, as the tests of an image's update need.
		! umoci ls --layout $oci | grep -qxF "${name%:*}" || stack "$ref" "${name%:*}" --config.label "ref=$ref"
	done
	for name in $(umoci ls --layout $oci | grep -v :); do umoci rm --image "$oci:$name"; done
	umoci gc --layout $oci
}
