package kubernetes_test

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/engine/kubernetes"
	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simnode"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// payloads returns what the first master, another master and a worker are given.
func payloads(t *testing.T, config spec.Cluster) (keys engine.Keys, first, master, worker *simnode.Payload) {
	t.Helper()
	config.Name, config.MasterCount = "prod", new(3)
	config.Template.COE, config.Template.Image = spec.Kubernetes, "node"
	if problems := config.Validate(nil); len(problems) > 0 {
		t.Fatal(problems)
	}
	keys = simtest.Must(engine.Keys{CAs: simtest.Must(engine.NewCAs(now))(t)}.WithNewDataKey())(t)
	cluster := engine.Cluster{
		Settings: config.Settle(nil), Keys: keys, Subnets: []string{"10.0.0.0/24"},
		API: netip.MustParseAddrPort("10.0.0.5:6443"), PublicAPI: netip.MustParseAddr("192.0.2.5"),
	}
	open := func(i int) *simnode.Payload {
		node := engine.Node{Node: cluster.Settings.Nodes()[i], Address: netip.MustParseAddr("10.0.0.9"), First: i == 0}
		userData, key, err := kubernetes.Engine{}.UserData(cluster, node, now)
		if err != nil {
			t.Fatal(err)
		}
		return simtest.Must(simnode.Open(userData, key))(t)
	}
	return cluster.Keys, open(0), open(1), open(3)
}

func TestSecretsAreSealedAndWorkersGetNoCAKey(t *testing.T) {
	keys, first, master, worker := payloads(t, spec.Cluster{ProxyCredentials: "me:hunter2/@'", Template: spec.Template{
		HTTPSProxy: "http://proxy.example:3128", Files: []spec.File{{Path: "/etc/token", Content: "hunter2"}}, PreJoinCommands: []string{"login hunter2"},
	}})
	for _, payload := range []*simnode.Payload{first, master, worker} {
		plain := payload.Text + strings.Join(slices.Collect(maps.Values(payload.Files)), "")
		if strings.Contains(plain, "PRIVATE KEY") || strings.Contains(plain, "hunter2") || strings.Contains(plain, "client-key-data") {
			t.Errorf("%s has a secret outside the sealed part", payload.Config.Hostname)
		}
	}
	if master.Secret("pki/ca.key") != keys.CA.Private || first.Secret("pki/etcd/ca.key") != keys.EtcdCA.Private {
		t.Error("a master lacks a CA's key")
	}
	want := []string{"discovery.conf", "files/etc/token", "kubelet-server.pem", "node.pem", "pre_join_commands/0", "proxy.env"}
	if diff := cmp.Diff(want, slices.Sorted(maps.Keys(worker.Secrets))); diff != "" {
		t.Errorf("a worker's secrets (-want +got):\n%s", diff)
	}
	if env := worker.Secret("proxy.env"); !strings.Contains(env, "https_proxy='http://me:hunter2%2F%40%27@proxy.example:3128'") || !strings.Contains(env, "10.0.0.0/24,10.100.0.0/16,10.254.0.0/16") {
		t.Errorf("proxy.env is:\n%s", env)
	}
}

func TestEachNodeJoinsAsItselfForAFewHours(t *testing.T) {
	_, _, _, worker := payloads(t, spec.Cluster{})
	pem := []byte(worker.Secret("node.pem"))
	leaf := simtest.Must(tls.X509KeyPair(pem, pem))(t).Leaf
	if got := leaf.Subject.String(); got != "CN=system:node:prod-worker-0,O=system:nodes" || leaf.NotAfter.Sub(now) != 3*time.Hour {
		t.Errorf("the worker is %s until %s", got, leaf.NotAfter)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	text := "a: \"b\" # c {{.Keys}} $(d) 'e' \\ é\u2028"
	quoted := "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	_, first, _, worker := payloads(t, spec.Cluster{
		Labels:   map[string]string{spec.APIServerOptions: "--note=" + quoted},
		Template: spec.Template{Files: []spec.File{{Path: "/etc/it's", Content: text + "\r\n\x00", Permissions: "750"}}, PostJoinCommands: []string{text}},
	})
	var config struct {
		APIServer struct{ ExtraArgs []label.Flag }
	}
	if err := yaml.Unmarshal([]byte(first.Files["cluster.yaml"]), &config); err != nil || !slices.Contains(config.APIServer.ExtraArgs, label.Flag{Name: "note", Value: text}) {
		t.Errorf("the API server's flags are %q, %v", config.APIServer.ExtraArgs, err)
	}
	if file := worker.Secrets["files/etc/it's"]; string(file.Content) != text+"\r\n\x00" || file.Mode != 0o750 || worker.Secret("post_join_commands/0") != text {
		t.Errorf("the file is %q with mode %o", file.Content, file.Mode)
	}
}

func TestImagesFollowThePrefixAndTags(t *testing.T) {
	for prefix, want := range map[string][]string{
		"":                      {"ghcr.io/flannel-io/flannel-cni-plugin:b", "ghcr.io/flannel-io/flannel:a"},
		"mirror.example:5/k8s/": {"mirror.example:5/k8s/flannel-cni-plugin:b", "mirror.example:5/k8s/flannel:a"},
	} {
		_, first, _, _ := payloads(t, spec.Cluster{Labels: map[string]string{spec.ImagePrefix: prefix, "flannel_tag": "a", "flannel_cni_tag": "b"}})
		var images []string
		for _, match := range regexp.MustCompile(`image: "(.*)"`).FindAllStringSubmatch(first.Secret("driver.yaml"), -1) {
			images = append(images, match[1])
		}
		var config struct{ ImageRepository string }
		err := yaml.Unmarshal([]byte(first.Files["cluster.yaml"]), &config)
		if err != nil || !slices.Equal(images, want) || config.ImageRepository != strings.TrimSuffix(prefix, "/") {
			t.Errorf("prefix %q gives %v and the repository %q, %v", prefix, images, config.ImageRepository, err)
		}
	}
}

func TestKubeProxyFlagsAndPodLimitReachTheirConfigurations(t *testing.T) {
	_, first, _, _ := payloads(t, spec.Cluster{Labels: map[string]string{
		spec.KubeProxyOptions: "--proxy-mode=nftables --conntrack-min 7 --feature-gates=A=true", "flannel_network_subnetlen": "27",
	}})
	for _, line := range []string{"maxPods: 29", `mode: "nftables"`, `conntrack: {"min":7}`, `featureGates: {"A":true}`} {
		if !strings.Contains(first.Files["components.yaml"], "\n"+line) {
			t.Errorf("%s is not in:\n%s", line, first.Files["components.yaml"])
		}
	}
}

func TestAKubeletsFirstCertificateHasOnlyItsOwnNameAndAddress(t *testing.T) {
	_, _, _, worker := payloads(t, spec.Cluster{})
	pem := []byte(worker.Secret("kubelet-server.pem"))
	leaf := simtest.Must(tls.X509KeyPair(pem, pem))(t).Leaf
	if got := fmt.Sprint(leaf.Subject, leaf.DNSNames, leaf.IPAddresses, leaf.ExtKeyUsage); got != "CN=system:node:prod-worker-0,O=system:nodes [prod-worker-0] [10.0.0.9] [serverAuth]" {
		t.Errorf("it is %s", got)
	}
}

func TestTheUsersFlagsTakeThePlaceOfTheProfiles(t *testing.T) {
	_, first, _, _ := payloads(t, spec.Cluster{Labels: map[string]string{spec.APIServerOptions: "--audit-log-maxage=90 --admission-control-config-file=/own --audit-policy-file=/own"}})
	if files := first.Secret("pki/audit-policy.yaml") + first.Secret("pki/admission.yaml"); files != "" {
		t.Errorf("the user's files could be overwritten with:\n%s", files)
	}
	config := first.Files["cluster.yaml"]
	for text, want := range map[string]int{"audit-log-maxage": 1, `"90"`: 1, "admission-control-config-file": 1, "EventRateLimit": 0, "audit-log-maxsize": 1} {
		if got := strings.Count(config, text); got != want {
			t.Errorf("%s is there %d times, want %d:\n%s", text, got, want, config)
		}
	}
}

func TestAMinimalClusterGetsNothingOfTheProfile(t *testing.T) {
	_, first, _, _ := payloads(t, spec.Cluster{Labels: map[string]string{spec.Profile: "minimal"}})
	given := fmt.Sprint(slices.Collect(maps.Keys(first.Files)), slices.Collect(maps.Keys(first.Secrets)), first.Files["cluster.yaml"], first.Files["patches/kubeletconfiguration+merge.yaml"])
	if found := regexp.MustCompile(`production|audit|admission\.|profiling|kubelet-server|serverTLS`).FindString(given); found != "" {
		t.Errorf("it has %s in:\n%s", found, given)
	}
}

func TestOnlyWorkersDelayTheirShutdown(t *testing.T) {
	_, first, master, worker := payloads(t, spec.Cluster{})
	for payload, want := range map[*simnode.Payload]string{first: "", master: "", worker: "30s"} {
		var kubelet struct{ ShutdownGracePeriod string }
		if err := yaml.Unmarshal([]byte(payload.Files["patches/kubeletconfiguration+merge.yaml"]), &kubelet); err != nil || kubelet.ShutdownGracePeriod != want {
			t.Errorf("%s waits for %q, want %q (%v)", payload.Config.Hostname, kubelet.ShutdownGracePeriod, want, err)
		}
	}
}
