package main

import (
	"cmp"

	"terraform.local/local/terraform-provider-bay/internal/versions"
)

func versionTable() string {
	table := header("Kubernetes", "Such as", "End of life", "etcd", "containerd, at least", "containerd, on a stock image", "cloud-provider-openstack", "Calico")
	for _, m := range versions.Minors {
		release := code(m.Release)
		if m.Name == versions.Default.Name {
			release += ", the default"
		}
		table += row(m.Name, release, m.EndOfLife, cmp.Or(code(m.Etcd), "kubeadm's, "+code(m.KubeadmEtcd)), m.Containerd, cmp.Or(m.ContainerdRelease, "the distribution's"), code(m.OpenStack), code(m.Calico))
	}
	return table
}
