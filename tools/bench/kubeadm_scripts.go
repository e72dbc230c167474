package main

import (
	"embed"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"time"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/netdriver"
	"terraform.local/local/terraform-provider-bay/internal/pki"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// This file makes what the bare script runs on its nodes.

const pkiFolder = "/etc/kubernetes/pki/"

var (
	//go:embed bare
	bareFiles     embed.FS
	bareTemplates = template.Must(template.ParseFS(bareFiles, "bare/*.tmpl"))
)

// assemble returns a program that sets the variables, writes the files, and runs one of the scripts.
func assemble(variables, files map[string]string, script string) (string, error) {
	text := "#!/bin/bash\n" + string(label.Assignments(variables))
	for _, name := range slices.Sorted(maps.Keys(files)) {
		text += fmt.Sprintf("mkdir -p %s && base64 --decode >%s <<<%s\n", path.Dir(name), name, base64.StdEncoding.EncodeToString([]byte(files[name])))
	}
	lib, libErr := bareFiles.ReadFile("bare/lib.sh")
	body, err := bareFiles.ReadFile("bare/" + script)
	return text + string(lib) + string(body), errors.Join(libErr, err)
}

func (c *kubeadmCluster) bootScript(n *kubeadmNode) (string, error) {
	flannel, _ := netdriver.Find("flannel", nil)
	labels, registry := label.Values(lo.Assign(flannel.Labels.Defaults(), c.labels)), os.Getenv("BAY_TEST_INSECURE_REGISTRY")
	install, err := flannel.Install(labels, netdriver.Site{API: c.endpoint, ImagePrefix: labels[spec.ImagePrefix]})
	variables := map[string]string{
		"NAME": n.name, "ROLE": n.role, "PUBLISH": strconv.FormatBool(n.publishes), "API": c.endpoint.String(), "TOKEN": "bench0.0123456789abcdef",
		"VERSION": labels[spec.KubeTag], "MIRROR": labels[spec.KubeBinaryMirror], "REGISTRY": strings.TrimSuffix(labels[spec.ImagePrefix], "/"),
		"PODS": flannel.Needs(labels).Pods.CIDR.String(),
	}
	files := map[string]string{
		"/root/.ssh/authorized_keys":                          c.shell.authorizedKey(),
		"/etc/containerd/certs.d/" + registry + "/hosts.toml": fmt.Sprintf("[host.%q]\n", "http://"+registry),
		"/etc/cni/net.d/10-flannel.conflist":                  string(install.CNIConfig),
		"/etc/bare/flannel.yaml":                              string(install.Manifest),
	}
	for name, source := range map[string]string{
		"/etc/bare/cluster.yaml": "cluster.yaml", "/etc/bare/join.yaml": "join.yaml", "/etc/containerd/config.toml": "containerd.toml",
	} {
		var text strings.Builder
		err = errors.Join(err, bareTemplates.ExecuteTemplate(&text, source+".tmpl", variables))
		files[name] = text.String()
	}
	if n.role != "worker" {
		maps.Copy(files, c.authorities())
	}
	script, unread := assemble(variables, files, "boot.sh")
	return script, errors.Join(err, unread)
}

func (c *kubeadmCluster) authorities() map[string]string {
	signing, also := c.keys.CAs, c.keys.Also
	return lo.MapKeys(map[string]string{
		"ca.crt": c.keys.Bundle(), "ca.key": signing.CA.Private, "signer.crt": signing.CA.Public,
		"etcd/ca.crt": c.keys.EtcdBundle(), "etcd/ca.key": signing.EtcdCA.Private,
		"front-proxy-ca.crt": signing.FrontProxyCA.Public + also.FrontProxyCA.Public, "front-proxy-ca.key": signing.FrontProxyCA.Private,
		"sa.pub": signing.ServiceAccount.Public + also.ServiceAccount.Public, "sa.key": signing.ServiceAccount.Private,
	}, func(_, name string) string { return pkiFolder + name })
}

func (c *kubeadmCluster) rotationScript(n *kubeadmNode) (string, error) {
	client, err := c.keys.CA.Issue(pki.Request{Name: "system:node:" + n.name, Groups: []string{"system:nodes"}, Lifetime: pki.Year}, time.Now())
	files := map[string]string{pkiFolder + "ca.crt": c.keys.Bundle(), "/var/lib/kubelet/pki/rotated.pem": client.Public + client.Private}
	if n.role != "worker" {
		maps.Copy(files, c.authorities())
	}
	script, unread := assemble(map[string]string{"ROLE": n.role}, files, "rotate.sh")
	return script, errors.Join(err, unread)
}
