package provider_test

import "testing"

func TestTheLogShowsProgress(t *testing.T) {
	s := newShell(t)
	s.write("main.tf", s.config("", "node_count = 2")+"resource \"bay_service\" \"web\" {\nsubnet_id = bay_cluster.prod.subnet_id\n"+referenceManifest+"}")
	s.Set(map[string]string{"TF_LOG_PROVIDER": "info", "TF_LOG_PATH": "bay.log"})
	s.succeeds("apply", "-auto-approve")
	s.said(s.read("bay.log"), "[INFO]", "cluster prod: [1/", "create worker prod-worker-1", "service web: [1/5] create load balancer")
}
