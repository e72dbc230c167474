package acceptance

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

const (
	twoPortScript = `for port in 8000 9000; do mkdir /$port; echo "$(hostname):$port" >/$port/name; done
httpd -p 8000 -h /8000; exec httpd -f -p 9000 -h /9000`

	// Each script makes the Service $1, and prints it as a user would.
	kubectl         = `export KUBECONFIG=/etc/kubernetes/admin.conf PATH=$PATH:/usr/local/bin:/usr/bin; exec 2>/dev/null` + "\n"
	nodePortService = kubectl + `kubectl apply -f - >/dev/null <<END
{apiVersion: v1, kind: Service, metadata: {name: $1}, spec: {type: NodePort, selector: {app: $1}, ports: [
  {name: a, port: 8888, targetPort: 8000, nodePort: 30800}, {name: b, port: 9999, targetPort: 9000, nodePort: 30900}]}}
END
kubectl get service "$1" -o yaml`
	selectorlessService = kubectl + `kubectl apply -f - >/dev/null <<END
{apiVersion: v1, kind: Service, metadata: {name: $1}, spec: {ports: [{name: a, port: 8888, targetPort: 8000}, {name: b, port: 9999, targetPort: 9000}]}}
END
kubectl apply -f - >/dev/null <<END
{apiVersion: v1, kind: Endpoints, metadata: {name: $1}, subsets: [{addresses: [{ip: $2}, {ip: $3}], ports: [{name: a, port: 8000}, {name: b, port: 9000}]}]}
END
for try in $(seq 60); do kubectl get endpointslices -o name | grep "$1" >/dev/null && break; sleep 1; done
kubectl get services,endpoints,endpointslices --field-selector "metadata.name!=kubernetes,metadata.name!=$4" -o yaml`
)

func TestAccServiceFromACluster(t *testing.T) {
	s := newScenario(t, "service_cluster.tf")
	own, servers := s.plainServers(2)
	manifests, toNodes, toPlain := t.TempDir(), s.name+"-nodes", s.name+"-plain"
	var pods []node
	check := func(b balanced, name string, backends []node) {
		s.cloud.checkReferenceTree(t, b, name)
		checkAnswers(t, b.http(8888, "/name"), answersOf(8000, backends...))
		checkAnswers(t, b.http(9999, "/name"), answersOf(9000, backends...))
	}

	s.set(map[string]any{"plain_subnet": own.name})
	first := s.applyServices("a cluster with a service", nothing, func(get func(string) balanced) {
		c := newCluster(s, get(clusterAddress))
		for _, worker := range c.workers {
			pod := c.pod(worker, "sh", "-euc", twoPortScript)
			pod.Labels["app"] = toNodes
			pods = append(pods, node{name: c.start(t, pod, corev1.PodRunning).Name})
		}
		save := func(file, script string, args ...string) {
			text := c.onNode(t, c.masters[0], script, args...)
			contains(t, file, text, "resourceVersion:", "clusterIPs:")
			noError(t, os.WriteFile(filepath.Join(manifests, file), []byte(text), 0o600))
		}
		save("nodes.yaml", nodePortService, toNodes)
		save("plain.yaml", selectorlessService, slices.Concat([]string{toPlain}, addressesOf(servers...), []string{toNodes})...)
		check(get("bay_service.hcl"), s.name+"-hcl", pods)
	})
	s.set(map[string]any{"manifests": manifests})
	s.run(first, s.applyServices("services from kubectl's output", nothing, func(get func(string) balanced) {
		check(get("bay_service.nodes.0"), toNodes, pods)
		check(get("bay_service.plain.0"), toPlain, servers)
	}))
}
