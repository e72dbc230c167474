package cluster

import (
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func TestDataVolumesGoToTheirGroupsAndWithTheirServers(t *testing.T) {
	f := newFixture(t, simcloud.Config{PageSize: 100, Quotas: map[string]int{"gigabytes": 70}})
	f.config.Template.DockerVolumeSize, f.config.Labels[spec.EtcdVolumeSize] = new(20), "5"
	f.config.NodeGroups = map[string]spec.NodeGroup{"bare": {DockerVolumeSize: new(0), Labels: map[string]string{spec.BootVolumeSize: "10"}}}
	f.apply()
	for name, want := range map[string]map[string]int{"prod-master-0": {"containers": 20, "etcd": 5}, "prod-worker-0": {"containers": 20}, "prod-bare-0": {}} {
		f.equal("the volumes of "+name, f.server(name).DataVolumes, want)
	}

	f.config.Labels[spec.EtcdVolumeSize] = "8"
	f.equal("plan", f.plan().Changes().Lines(), []string{"replace master prod-master-0: etcd_volume_size 5 to 8; prod-master-10 takes its place"})
	simtest.WantError(t, f.tryApply(), "nothing was changed", "gigabytes", "28")
	f.destroy()
}
