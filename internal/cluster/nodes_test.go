package cluster

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func TestAWorkerStaysUntilItsVolumesAreDetached(t *testing.T) {
	f := running(t, 1, 1)
	attachment := func(name, node string) (string, map[string]any) {
		return "/apis/storage.k8s.io/v1/volumeattachments/" + name, map[string]any{
			"kind": "VolumeAttachment", "spec": map[string]any{"nodeName": node, "source": map[string]any{"persistentVolumeName": name}},
		}
	}
	at, own := attachment("data", "prod-worker-0")
	elsewhere, other := attachment("other", "prod-master-0")
	f.EditObjects("prod-master-0", func(all objects) { all[at], all[elsewhere] = own, other })
	f.config.NodeCount, f.config.Rollout.DrainTimeout = new(0), "1s"
	simtest.WantError(t, f.tryApply(), "prod-worker-0 was not drained", "volume data is still attached")
	f.equal("servers", f.names(), []string{"prod-master-0", "prod-worker-0"})

	f.EditObjects("prod-master-0", func(all objects) { delete(all, at) })
	f.config.Rollout.DrainTimeout = ""
	f.apply()
	f.equal("servers", f.names(), []string{"prod-master-0"})
}

func TestANodeWhoseDiskNovaHasWipedIsReplaced(t *testing.T) {
	f := running(t, 1, 2)
	f.Sicken("prod-worker-0", time.Now())
	f.equal("the plan for a node that is only NotReady", f.plan().Changes().Lines(), nil)
	f.WriteConsole(f.server("prod-worker-0").ID, "bay-boot: begin unseal\nbay-boot: failed unseal: no key\n")
	f.applies(`replace worker prod-worker-0: its boot failed at step "unseal" (no key)`)
}

func TestVolumesDisregardZonesThatCinderLacks(t *testing.T) {
	for name, test := range map[string]struct {
		labels   map[string]string
		cinder   string
		anywhere bool
	}{
		"Nova chooses":          {nil, "nova", true},
		"Cinder has several":    {nil, `nova"}, {"zoneName": "storage`, false},
		"a zone of both":        {map[string]string{spec.AvailabilityZone: "nova"}, "nova", false},
		"a zone of Nova's":      {map[string]string{spec.AvailabilityZone: "zone-b"}, "nova", true},
		"no zone in common":     {nil, "storage", true},
		"the label has its way": {map[string]string{"cinder_csi_topology_enabled": "true"}, "storage", false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, simcloud.Config{PageSize: 100})
			f.Inject(simcloud.Fault{
				Match: func(c simcloud.Call) bool {
					return c.Service == "volume" && on(http.MethodGet, "/os-availability-zone")(c)
				},
				Reply: `{"availabilityZoneInfo": [{"zoneName": "` + test.cinder + `"}]}`,
			})
			f.config.NodeCount, f.config.Template.VolumeDriver, f.config.Labels = new(0), "cinder", test.labels
			f.apply()
			f.equal("whether topology is off", strings.Contains(f.applied(), "--with-topology=false"), test.anywhere)
		})
	}
}
