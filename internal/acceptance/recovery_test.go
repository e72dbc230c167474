package acceptance

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// TestAccRecovery loses a cluster's state and then all its masters. Its keys are in Barbican.
func TestAccRecovery(t *testing.T) {
	s := newScenario(t, "recovery.tf")
	directory := t.TempDir()
	request, key := newRequest(t, "rescuer", "kubeadm:cluster-admins")
	s.set(vars{"directory": directory, "request": request})
	var c *cluster
	apply := func(what string, variables vars, before func(), check func(get func(string) balanced)) resource.TestStep {
		s.set(variables)
		return s.applyServices(what, before, func(get func(string) balanced) {
			lacks(t, "the state", fmt.Sprint(get(clusterAddress), get(certificateAddress)), "PRIVATE KEY")
			c = newCluster(s, get(clusterAddress)).as(get(certificateAddress)["certificate"], key)
			check(get)
		})
	}

	var workload string
	created := apply("create", nil, nothing, func(func(string) balanced) {
		c.deployWeb(t)
		c.keepSecret(t)
		workload = c.workloadID(t)
	})
	forgotten := s.applyServices("", nothing, nil)
	forgotten.Check, forgotten.Config = nil, testdata(t, "variables.tf")+testdata(t, "forget.tf")
	imported := apply("import, and a snapshot", vars{"snapshots": 1}, nothing, func(get func(string) balanced) {
		noError(t, os.Rename(get("bay_cluster_snapshot.test.0")["path"], filepath.Join(directory, "latest.db")))
		snapshot := string(must(os.ReadFile(filepath.Join(directory, "latest.db")))(t))
		equal(t, "whether the snapshot has an encrypted Secret", strings.Contains(snapshot, encryptedPrefix), true)
		lacks(t, "the snapshot", snapshot, keptSecret)
		must(c.api.ConfigMaps(namespace).Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "later"}}, metav1.CreateOptions{}))(t)
	})
	imported.Config += fmt.Sprintf("import {\nto = %s\nid = %q\n}\n", clusterAddress, s.name)
	imported.ConfigPlanChecks.PreApply = []plancheck.PlanCheck{plancheck.ExpectResourceAction(clusterAddress, plancheck.ResourceActionNoop)}

	loseMasters := func() {
		for _, master := range c.masters {
			s.cloud.deleteServer(t, master.serverID)
		}
	}
	restored := apply("restore, and scale out", vars{"snapshot_url": serveFiles(t, directory) + "/latest.db?signature=a&b=c", "node_count": 2}, loseMasters, func(func(string) balanced) {
		c.checkReady(t, 3, 2)
		c.checkMembers(t)
		c.checkSecretKept(t)
		equal(t, "the workload", c.workloadID(t), workload)
		_, err := c.api.ConfigMaps(namespace).Get(t.Context(), "later", metav1.GetOptions{})
		equal(t, "whether what came after the snapshot is gone", apierrors.IsNotFound(err), true)
		c.checkFetchWeb(t)
		c.checkPodToPod(t, c.workers[0], c.workers[1])
	})
	s.run(created, forgotten, imported, restored)
}

// serveFiles returns the URL at which nodes find the directory.
func serveFiles(t *testing.T, directory string) string {
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", net.JoinHostPort(need(t, "BAY_TEST_OWN_ADDRESS"), "0")))(t)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.FileServer(http.Dir(directory)), ReadHeaderTimeout: patience}}
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}
