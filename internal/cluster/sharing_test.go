package cluster

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

var poolsTime = regexp.MustCompile(`"updated_at":"[^"]*",`)

func TestRefreshesShareTheirListsAndSeeTheSame(t *testing.T) {
	first := newFixture(t, simcloud.Config{PageSize: 1000})
	fleet := lo.Times(4, func(i int) *fixture {
		f := fixtureIn(t, first.World, first.Env())
		if f.manager.Cloud, f.config.Name = first.manager.Cloud, fmt.Sprint("prod", i); i == 3 {
			f.config.Template.FixedSubnet = f.lend("10.8.0.0/24", true).ID
		}
		f.apply()
		return f
	})
	fleet[1].deleteServer("prod1-worker-0")
	look := func(f *fixture, sharing bool) (seen string, paths []string) {
		record, from := f.saved(), len(f.Calls())
		f.check(f.manager.Refresh(lo.Ternary(sharing, cloud.Sharing(t.Context()), t.Context()), record))
		record.Observed.At, record.Observed.API = f.record.Observed.At, nil
		// A pool's time is kept only once its second is over.
		return poolsTime.ReplaceAllString(string(simtest.Must(json.Marshal(record.Observed))(t)), ""), lo.FilterMap(f.Calls()[from:], func(c simcloud.Call, _ int) (string, bool) {
			return c.Path[strings.LastIndex(c.Path, "/")+1:], c.Service != "kubernetes"
		})
	}
	for i, f := range fleet {
		alone, _ := look(f, false)
		shared, paths := look(f, true)
		f.equal("what "+f.config.Name+" sees", shared, alone)
		if i == 2 {
			f.equal("the calls of a third cluster", paths, []string{"members"})
		}
	}

	before, _ := look(fleet[2], true)
	fleet[2].check(first.manager.Cloud.Delete(t.Context(), cloud.FloatingIPs, fleet[2].record.APIFloatingIP().Object))
	after, _ := look(fleet[2], true)
	first.equal("whether a write goes unseen", after == before, false)
}
