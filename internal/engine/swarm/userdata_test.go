package swarm_test

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/engine/swarm"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simnode"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func newCluster(t *testing.T) engine.Cluster {
	config := spec.Cluster{
		Name: "prod", MasterCount: new(3), Template: spec.Template{COE: spec.Swarm, Image: "node"},
		Labels: map[string]string{spec.CertificateLife: "100h"},
	}
	return engine.Cluster{
		Settings: config.Settle(nil), Keys: engine.Keys{CAs: simtest.Must(engine.NewCAs(now))(t)}, Subnets: []string{"10.0.0.0/24"},
		API: netip.MustParseAddrPort("10.0.0.5:2376"), PublicAPI: netip.MustParseAddr("192.0.2.5"),
	}
}

// payload returns what the nth node is given: the first manager, two more, and a worker.
func payload(cluster engine.Cluster, n int) (*simnode.Payload, error) {
	node := engine.Node{Node: cluster.Settings.Nodes()[n], Address: netip.MustParseAddr("10.0.0.9"), First: n == 0}
	userData, key, err := swarm.Engine{}.UserData(cluster, node, now)
	if err != nil {
		return nil, err
	}
	return simnode.Open(userData, key)
}

func TestEachNodeGetsOnlyItsOwnCertificates(t *testing.T) {
	cluster := newCluster(t)
	for n, want := range map[int][]string{
		0: {"server.pem: CN=prod-master-0 [10.0.0.9 10.0.0.5 192.0.2.5] from kubernetes for 100h0m0s"},
		1: {"join.pem: CN=prod-master-1,O=manager [] from etcd-ca for 3h0m0s", "server.pem: CN=prod-master-1 [10.0.0.9 10.0.0.5 192.0.2.5] from kubernetes for 100h0m0s"},
		3: {"join.pem: CN=prod-worker-0,O=worker [] from etcd-ca for 3h0m0s"},
	} {
		p := simtest.Must(payload(cluster, n))(t)
		var got []string
		for _, name := range slices.Sorted(maps.Keys(p.Secrets)) {
			c := simtest.Must(tls.X509KeyPair(p.Secrets[name].Content, p.Secrets[name].Content))(t).Leaf
			got = append(got, fmt.Sprintf("%s: %s %s from %s for %s", name, c.Subject, c.IPAddresses, c.Issuer.CommonName, c.NotAfter.Sub(now)))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("the secrets of %s (-want +got):\n%s", p.Config.Hostname, diff)
		}
		settings := p.Files["daemon.json"]
		if manager := n < 3; strings.Contains(p.Text, "PRIVATE KEY") || strings.Contains(settings, "tcp://") != manager || strings.Contains(settings, `"tlsverify":true`) != manager {
			t.Errorf("%s has a key outside the sealed part, or the wrong sockets: %s", p.Config.Hostname, settings)
		}
	}
}

func TestNoWorkerGetsACertificateThatTheAPITakes(t *testing.T) {
	cluster := newCluster(t)
	cluster.Keys.EtcdCA = cluster.Keys.CA
	_, err := payload(cluster, 3)
	simtest.WantError(t, err, "every worker would be root", "two independent CAs")
}
