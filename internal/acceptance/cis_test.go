package acceptance

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The scored checks of the CIS Kubernetes Benchmark 1.12, held against what runs on a node.

// cisScript prints each program's command line, and each file's mode and owner.
const cisScript = `for program in kube-apiserver kube-controller-manager kube-scheduler etcd kubelet; do
	for pid in $(pidof $program); do echo "$program $(tr '\0' ' ' </proc/$pid/cmdline)"; done
done
describe() { local name=$1 file; shift; for file; do [[ ! -e $file ]] || stat -c "$name %a %U:%G" "$file"; done; }
cd /etc/kubernetes
for file in manifests/*.yaml *.conf /var/lib/etcd /var/lib/kubelet/config.yaml; do describe "${file##*/}:" "$file"; done
describe unit: $(systemctl show kubelet --property FragmentPath,DropInPaths --value)
[[ ! -e pki/ca.key ]] || describe pki: $(find pki)`

// cisCheck holds if there is a line about its subject, and each such line matches one pattern and not the other.
type cisCheck struct{ id, subject, has, lacks string }

const (
	private, roots                   = ` [0246]00 `, ` root:root$`
	apiServer, controller, scheduler = "kube-apiserver", "kube-controller-manager", "kube-scheduler"
)

var cisMaster = []cisCheck{
	{"1.1.1", "kube-apiserver.yaml:", private, ""},
	{"1.1.2", "kube-apiserver.yaml:", roots, ""},
	{"1.1.3", "kube-controller-manager.yaml:", private, ""},
	{"1.1.4", "kube-controller-manager.yaml:", roots, ""},
	{"1.1.5", "kube-scheduler.yaml:", private, ""},
	{"1.1.6", "kube-scheduler.yaml:", roots, ""},
	{"1.1.7", "etcd.yaml:", private, ""},
	{"1.1.8", "etcd.yaml:", roots, ""},
	{"1.1.11", "etcd:", " 700 ", ""},
	{"1.1.12", "etcd:", " etcd:etcd$", ""},
	{"1.1.13", "(super-)?admin.conf:", private, ""},
	{"1.1.14", "(super-)?admin.conf:", roots, ""},
	{"1.1.15", "scheduler.conf:", private, ""},
	{"1.1.16", "scheduler.conf:", roots, ""},
	{"1.1.17", "controller-manager.conf:", private, ""},
	{"1.1.18", "controller-manager.conf:", roots, ""},
	{"1.1.19", "pki:", roots, ""},
	{"1.2.2", apiServer, "", "--token-auth-file"},
	{"1.2.4", apiServer, "--kubelet-client-certificate=.*--kubelet-client-key=", ""},
	{"1.2.5", apiServer, "--kubelet-certificate-authority=", ""},
	{"1.2.6", apiServer, "--authorization-mode=", "AlwaysAllow"},
	{"1.2.7", apiServer, `--authorization-mode=\S*Node`, ""},
	{"1.2.8", apiServer, `--authorization-mode=\S*RBAC`, ""},
	{"1.2.10", apiServer, "", "AlwaysAdmit"},
	{"1.2.12", apiServer, "", `--disable-admission-plugins=\S*ServiceAccount`},
	{"1.2.13", apiServer, "", `--disable-admission-plugins=\S*NamespaceLifecycle`},
	{"1.2.14", apiServer, `--enable-admission-plugins=\S*NodeRestriction`, ""},
	{"1.2.15", apiServer, "--profiling=false", ""},
	{"1.2.16", apiServer, "--audit-log-path=/", ""},
	{"1.2.17", apiServer, "--audit-log-maxage=30 ", ""},
	{"1.2.18", apiServer, "--audit-log-maxbackup=10 ", ""},
	{"1.2.19", apiServer, "--audit-log-maxsize=100 ", ""},
	{"1.2.21", apiServer, "", "--service-account-lookup=false"},
	{"1.2.22", apiServer, "--service-account-key-file=", ""},
	{"1.2.23", apiServer, "--etcd-certfile=.*--etcd-keyfile=", ""},
	{"1.2.24", apiServer, "--tls-cert-file=.*--tls-private-key-file=", ""},
	{"1.2.25", apiServer, "--client-ca-file=", ""},
	{"1.2.26", apiServer, "--etcd-cafile=", ""},
	{"1.2.30", apiServer, "--service-account-extend-token-expiration=false", ""},
	{"1.3.2", controller, "--profiling=false", ""},
	{"1.3.3", controller, "--use-service-account-credentials=true", ""},
	{"1.3.4", controller, "--service-account-private-key-file=", ""},
	{"1.3.5", controller, "--root-ca-file=", ""},
	{"1.3.6", controller, "", "RotateKubeletServerCertificate=false"},
	{"1.3.7", controller, "--bind-address=127.0.0.1", ""},
	{"1.4.1", scheduler, "--profiling=false", ""},
	{"1.4.2", scheduler, "--bind-address=127.0.0.1", ""},
	{"2.1", "etcd", " --cert-file=.* --key-file=", ""},
	{"2.2", "etcd", " --client-cert-auth=true", ""},
	{"2.3", "etcd", "", "--auto-tls"},
	{"2.4", "etcd", "--peer-cert-file=.*--peer-key-file=", ""},
	{"2.5", "etcd", "--peer-client-cert-auth=true", ""},
	{"2.6", "etcd", "", "--peer-auto-tls"},
}

var cisNode = []cisCheck{
	{"4.1.1", "unit:", private, ""},
	{"4.1.2", "unit:", roots, ""},
	{"4.1.5", "kubelet.conf:", private, ""},
	{"4.1.6", "kubelet.conf:", roots, ""},
	{"4.1.9", "config.yaml:", private, ""},
	{"4.1.10", "config.yaml:", roots, ""},
	{"4.2.1", "configz", `"anonymous":{"enabled":false}`, ""},
	{"4.2.2", "configz", `"mode":"Webhook"`, ""},
	{"4.2.3", "configz", `"clientCAFile":"/`, ""},
	{"4.2.6", "configz", `"makeIPTablesUtilChains":true`, ""},
	{"4.2.10", "configz", `"rotateCertificates":true`, ""},
	{"4.3.1", "listening", " 0100007F:2809 ", ""}, // kube-proxy's metrics, at 127.0.0.1:10249
}

// configz is the configuration that a kubelet runs with, as JSON.
func (c *cluster) configz(t *testing.T, n node) string {
	t.Helper()
	raw := must(c.api.RESTClient().Get().Resource("nodes").Name(n.name).SubResource("proxy", "configz").DoRaw(t.Context()))(t)
	return string(must(json.Marshal(json.RawMessage(raw)))(t))
}

// cisFailures returns the numbers of the checks that a node fails.
func (c *cluster) cisFailures(t *testing.T, n node) (failed []string) {
	t.Helper()
	const listening = `; awk '$2 ~ /:2809$/ && $4 == "0A" { print "listening", $2, "" }' /proc/net/tcp*`
	facts, checks := c.onNode(t, n, cisScript+listening)+"configz "+c.configz(t, n), cisNode
	if n.group == "master" {
		checks = slices.Concat(cisMaster, cisNode)
	}
	for _, check := range checks {
		lines := regexp.MustCompile(`(?m)^`+check.subject+` .*$`).FindAllString(facts, -1)
		passed := len(lines) > 0
		for _, line := range lines {
			passed = passed && regexp.MustCompile(check.has).MatchString(line) && (check.lacks == "" || !regexp.MustCompile(check.lacks).MatchString(line))
		}
		if !passed {
			failed = append(failed, check.id)
		}
	}
	t.Logf("%s passes %d of %d scored checks; it fails [%s]", n.name, len(checks)-len(failed), len(checks), strings.Join(failed, " "))
	return failed
}

func (c *cluster) checkCIS(t *testing.T) {
	for _, n := range []node{c.masters[0], c.workers[0]} {
		equal(t, "the checks that "+n.name+" fails", c.cisFailures(t, n), nil)
	}
}
