//go:build unix

package acceptance

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"terraform.local/local/terraform-provider-bay/internal/pki"
)

func (l *life) rotation() {
	l.startFrom(vars{"downstream": false, "rollout": vars{"max_surge": 0}})
	l.rotate()
}

// rotate goes through all three stages.
func (l *life) rotate() {
	t := l.t
	old, oldCertificate := l.now.attributes, l.certificate
	for _, stage := range []struct{ name, admin, user string }{
		{"trust", "admin", "alice"}, {"sign", "admin", "alice"}, {"complete", "Unauthorized", "Unauthorized"},
	} {
		l.apply("rotation: "+stage.name, vars{"ca_rotation": vars{"name": "first", "stage": stage.name}})
		l.checkReplaced()
		c := l.now
		contains(t, "the old administrator", c.as(old["kubeconfig.client_certificate"], old["kubeconfig.client_key"]).whoAmI(t), stage.admin)
		contains(t, "the old certificate", c.as(oldCertificate, l.key).whoAmI(t), stage.user)
		equal(t, "the present certificate", c.as(l.certificate, l.key).whoAmI(t), "alice")
		c.checkFetchWeb(t)
	}
	eventually(t, "aggregated API servers to trust only the new CAs", func() error {
		trusted, err := l.now.api.ConfigMaps(metav1.NamespaceSystem).Get(t.Context(), "extension-apiserver-authentication", metav1.GetOptions{})
		if count := strings.Count(trusted.Data["client-ca-file"]+trusted.Data["requestheader-client-ca-file"], "BEGIN"); err == nil && count != 2 {
			return fmt.Errorf("they trust %d", count)
		}
		return err
	})
	l.now.checkTop(t)
}

// keys moves them from the state to the user, by way of a lost state, and on to Barbican.
func (l *life) keys() {
	t := l.t
	l.startFrom(vars{"downstream": false})
	keys := l.readKeysFromMaster()
	caKey := strings.Split(keys["ca_key"], "\n")[1]
	equal(t, "whether the state has the CA's key", strings.Contains(l.file("terraform.tfstate"), caKey), true)

	// The kubeconfig that follows the import has this life too. Half of it must outlast the steps up to the renewal.
	// The option is the upgrade's, so that the import is the same when this chapter runs alone.
	l.label(map[string]string{"certificate_lifetime": "20m", "kubelet_options": "--max-pods=77"})
	l.apply("short-lived certificates", nil)
	l.loseStateAndImport()
	l.apply("scale out with the user's keys", vars{"keys": keys, "node_count": 3})
	l.checkReplaced()
	lacks(t, "the state", l.file("terraform.tfstate"), caKey)

	l.renewal()

	delete(l.labels, "certificate_lifetime")
	l.apply("keys into Barbican", vars{"key_storage": "barbican"}, "put the private keys in Barbican")
	l.apply("scale in with keys from Barbican", vars{"keys": nil, "node_count": 2, "visitors": 1})
	visitor := *l.now
	visitor.connect(must(clientcmd.RESTConfigFromKubeConfig([]byte(l.file("visitor.yaml"))))(t))
	equal(t, "the ephemeral kubeconfig's user", visitor.whoAmI(t), "visitor")
	visitor.checkSecretKept(t)
	lacks(t, "the state", l.file("terraform.tfstate"), "PRIVATE KEY")
	l.set(vars{"visitors": 0})
}

func (l *life) readKeysFromMaster() map[string]string {
	files := map[string]string{
		"ca_certificate": "ca.crt", "ca_key": "ca.key", "etcd_ca_certificate": "etcd/ca.crt", "etcd_ca_key": "etcd/ca.key",
		"front_proxy_ca_certificate": "front-proxy-ca.crt", "front_proxy_ca_key": "front-proxy-ca.key", "service_account_key": "sa.key",
	}
	keys := map[string]string{}
	for name, file := range files {
		keys[name] = l.readFromMaster(file)
	}
	return keys
}

func (l *life) readFromMaster(file string) string {
	return l.now.onNode(l.t, l.now.masters[0], `cat "/etc/kubernetes/pki/$1"`, file)
}

// loseStateAndImport leaves out the resources that need the keys, which an import cannot bring back.
func (l *life) loseStateAndImport() {
	const target = "-target=" + clusterAddress
	l.succeed("state", "rm", clusterAddress)
	noError(l.t, l.Write("import.tf", fmt.Appendf(nil, "import {\nto = %s\nid = %q\n}\n", clusterAddress, l.name)))
	// No import can mark the template's options as sensitive, so Terraform plans an update for that alone.
	contains(l.t, "the import's plan", l.succeed("plan", "-out=saved", target), "will be marked as sensitive")
	change := l.plannedChange()
	equal(l.t, "the cluster after the import's update", change.After, change.Before)
	contains(l.t, "the import", l.succeed("apply", "saved"), "1 imported, 0 added, 1 changed, 0 destroyed")
	noError(l.t, os.Remove(filepath.Join(l.Dir, "import.tf")))
	contains(l.t, "the plan after the import", l.succeed("plan", target), "No changes.")
}

func (l *life) renewal() {
	terms := func() (admin, server pki.Term) {
		return pki.TermOf(l.now.attributes["kubeconfig.client_certificate"]), pki.TermOf(l.readFromMaster("apiserver.crt"))
	}
	admin, server := terms()
	time.Sleep(time.Until(admin.Begin.Add(admin.End.Sub(admin.Begin)/2 + time.Second)))
	eventually(l.t, "the master to renew its own", func() error {
		l.now.connections.CloseIdleConnections()
		object, err := l.now.api.Nodes().Get(l.t.Context(), l.now.masters[0].name, metav1.GetOptions{})
		if err == nil && !expiryOf(object).After(server.End) {
			err = fmt.Errorf("they end at %v", expiryOf(object))
		}
		return err
	})
	l.apply("renewal", nil, "renew the administrator's certificate")
	l.checkReplaced()
	newAdmin, newServer := terms()
	equal(l.t, "whether the administrator's and the API's certificates end later", newAdmin.End.After(admin.End) && newServer.End.After(server.End), true)
}

func (l *life) restore() {
	t := l.t
	l.startFrom(vars{"downstream": false})
	l.apply("a snapshot", vars{"snapshots": 1})
	path := l.state()["bay_cluster_snapshot.test[0]"]["path"]
	must(l.now.api.ConfigMaps(namespace).Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "later"}}, metav1.CreateOptions{}))(t)

	l.cloud.deleteServer(t, l.now.masters[0].serverID)
	l.planNothing("Every master is gone")
	l.apply("restore", vars{"restore": vars{
		"snapshot_url": serveFiles(t, filepath.Dir(path)) + "/" + filepath.Base(path),
		"sha256":       fmt.Sprintf("%x", sha256.Sum256(must(os.ReadFile(path))(t))),
	}}, "restore etcd from the snapshot")
	l.checkReplaced(l.was.masters...)
	_, err := l.now.api.ConfigMaps(namespace).Get(t.Context(), "later", metav1.GetOptions{})
	equal(t, "whether what came after the snapshot is gone", apierrors.IsNotFound(err), true)
	l.now.checkFetchWeb(t)
	l.now.checkPodToPod(t, l.now.workers[0], l.now.masters[0])
	l.set(vars{"restore": nil})
}

func (l *life) protection() {
	l.apply("protection", vars{"protected": true})
	contains(l.t, "the destroy", l.fail("destroy", "-auto-approve"), "is protected")
	l.planNothing()
	l.apply("no protection", vars{"protected": false})
}
