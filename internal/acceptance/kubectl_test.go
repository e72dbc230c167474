package acceptance

import "testing"

const kubectlScript = `export KUBECONFIG=/etc/kubernetes/admin.conf
kubectl port-forward "pod/$1" 18080:8080 >/dev/null &
trap 'kill $!' EXIT
curl --silent --show-error --retry 30 --retry-delay 1 --retry-all-errors http://127.0.0.1:18080/name 2>/dev/null
kubectl exec "$1" -- sh -c 'echo "logged by $(hostname)" >/proc/1/fd/1; echo executed'
for try in $(seq 30); do kubectl logs "$1" | grep . && break; sleep 1; done`

// checkKubectl runs the commands for which the API server must call a kubelet, with a master's own kubectl.
func (c *cluster) checkKubectl(t *testing.T) {
	t.Helper()
	web := c.serve(t, c.workers[0])
	equal(t, "kubectl's port-forward, exec and logs", c.onNode(t, c.masters[0], kubectlScript, web.Name), web.Name+"\nexecuted\nlogged by "+web.Name+"\n")
}
