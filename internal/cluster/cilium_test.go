package cluster

import (
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/spec"
	"terraform.local/local/terraform-provider-bay/internal/versions"
)

func TestCiliumLeavesRoomInAProductionMastersUserData(t *testing.T) {
	const spare = 6 << 10
	for _, minor := range versions.Minors {
		t.Run(minor.Name, func(t *testing.T) {
			f := newFixture(t, simcloud.Config{})
			f.config.Template.NetworkDriver, f.config.MasterCount = "cilium", new(3)
			f.config.Labels = map[string]string{spec.Profile: "production", spec.KubeTag: minor.Release}
			f.apply()
			for _, server := range f.Servers() {
				if size := len(server.UserData); size > boot.MaxUserData-spare {
					t.Errorf("%s has %d bytes of user-data, which leaves less than %d", server.Name, size, spare)
				}
			}
		})
	}
}
