package acceptance

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/versions"
	"terraform.local/local/terraform-provider-bay/tools/workspace"
)

// TestAccConformance is "make conformance", which builds the programs. Ginkgo runs the serial tests last, and alone.
func TestAccConformance(t *testing.T) {
	runUpstream(newScenario(t, "cluster.tf"), "--procs=8", "--label-filter=Conformance")
}

// TestAccPolicyConformance runs upstream's tests of NetworkPolicy under the neutron driver. Each has nine load balancers made.
func TestAccPolicyConformance(t *testing.T) {
	need(t, "BAY_TEST_CONFORMANCE")
	runUpstream(newNeutronScenario(t), "--procs=1", "--label-filter=Feature: isSubsetOf NetworkPolicy && Feature: containsAny NetworkPolicy")
}

func runUpstream(s *scenario, options ...string) {
	t := s.t
	programs := need(t, "BAY_TEST_CONFORMANCE")
	delete(s.labels, "kube_tag")
	s.set(vars{"node_count": 2}) // the fewest that the tests take
	s.run(s.create(func(c *cluster) {
		equal(t, "coe_version", c.attributes["coe_version"], versions.Default.Release)
		kubeconfig, reports := filepath.Join(t.TempDir(), "kubeconfig"), filepath.Join(must(workspace.Checkout(t.Context()))(t), "dist", "conformance")
		noError(t, os.WriteFile(kubeconfig, []byte(c.attributes["kubeconfig.raw_config"]), 0o600))
		noError(t, os.RemoveAll(reports))
		ginkgo := exec.CommandContext(t.Context(), filepath.Join(programs, "ginkgo"), append(options,
			"--timeout=3h", "--no-color", "--silence-skips", "--fail-on-empty", "--focus="+os.Getenv("BAY_TEST_CONFORMANCE_FOCUS"),
			filepath.Join(programs, "e2e.test"), "--",
			"--provider=skeleton", "--kubeconfig="+kubeconfig, "--kubectl-path="+filepath.Join(programs, "kubectl"), "--report-dir="+reports, "--disable-log-dump")...)
		ginkgo.Stdout, ginkgo.Stderr = os.Stdout, os.Stderr
		if err := ginkgo.Run(); err != nil {
			t.Errorf("the conformance tests: %v; the report is in %s", err, reports)
		}
	}))
}
