package machine

import (
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Running servers carry such hashes. If one changes, they all look outdated.
func TestSpecHashesKeepTheirStoredValues(t *testing.T) {
	config := spec.Cluster{Name: "prod", Template: spec.Template{Image: "node", Files: []spec.File{{Path: "/a", Content: "b"}}}}
	settings := config.Settle(label.Values{spec.KubeTag: "v1.34.3", spec.EtcdTag: "3.6.5-0"})
	want := model.Spec{Settings: settings, Images: map[string]string{"node": "1"}, Flavors: map[string]string{"m1.small": "2"}}
	if got, stored := Settings(want, settings.Nodes()[0]).Hash("1234"), "2:2c6ace721fc74c91dcc9bc3db2b55bcf"; got != stored {
		t.Errorf("a master with a file has the hash %s, want %s", got, stored)
	}
}
