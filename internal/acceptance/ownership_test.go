package acceptance

import (
	"cmp"
	"maps"
	"os"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"

	"terraform.local/local/terraform-provider-bay/tools/workspace"
)

func TestAccOwnership(t *testing.T) {
	s := newScenario(t, "ownership.tf")
	otherCloud := need(t, "BAY_TEST_OTHER_CLOUD")
	s.set(vars{"image": cmp.Or(os.Getenv("BAY_TEST_NOOP_IMAGE"), need(t, "BAY_TEST_IMAGE"))})
	s.footprint.begin(t)

	winner, loser := race(newDesk(s), newDesk(s))
	present := func() []string { return slices.Sorted(maps.Keys(s.footprint.trace(t))) }
	built := present()
	equal(t, "servers and networks after the race", []int{len(s.footprint.ids("servers")), len(s.footprint.ids("networks"))}, []int{2, 1})

	contains(t, "the loser's next apply", loser.fail("apply", "-auto-approve"), "already has a cluster named", "import it")
	loser.succeed("destroy", "-auto-approve")
	contains(t, "create_before_destroy", winner.fail("apply", "-auto-approve", "-replace", clusterAddress), "create_before_destroy needs a new name")
	for _, run := range [][]string{{"apply"}, {"destroy"}, {"destroy", "-refresh=false"}} {
		said := winner.fail(append(run, "-auto-approve", "-var", "cloud="+otherCloud)...)
		contains(t, run[0]+" in another project", said, "It is in project "+s.cloud.id)
	}
	equal(t, "the objects", present(), built)
	winner.succeed("plan", "-detailed-exitcode")

	t.Log("with a new name, the new cluster comes before the old one goes")
	s.set(vars{"name": s.name + "-b"})
	said := winner.succeed("apply", "-auto-approve", "-replace", clusterAddress)
	equal(t, "objects left of the old cluster", slices.DeleteFunc(present(), func(id string) bool { return !slices.Contains(built, id) }), []string{})
	id := regexp.MustCompile(`Creation complete after \S+ \[id=(\S+)\].*Destroying`).FindStringSubmatch(said)
	if id == nil {
		t.Fatalf("no creation came before the destruction: %s", said)
	}

	if s.cloud.cinder == nil {
		winner.succeed("destroy", "-auto-approve")
	} else {
		volume := winner.claimVolume(id[1])
		contains(t, "the destroy", winner.succeed("destroy", "-auto-approve"), "volumes are kept", volume)
		equal(t, "what is left", present(), []string{volume})
		noError(t, volumes.Delete(t.Context(), s.cloud.cinder, volume, nil).ExtractErr())
	}
	s.footprint.checkGone(t)
}

// race applies at both desks at once. Both may give way, and then the first tries again.
func race(a, b desk) (winner, loser desk) {
	var errs [2]error
	var running sync.WaitGroup
	for i, d := range []desk{a, b} {
		cmd := d.command("apply", "-auto-approve", "-no-color")
		running.Go(func() { _, errs[i] = workspace.Output(cmd) })
	}
	running.Wait()
	a.t.Logf("the race ended with %v", errs)
	if errs[1] == nil {
		a, b, errs[0], errs[1] = b, a, errs[1], errs[0]
	}
	if errs[1] == nil {
		a.t.Fatal("both applies succeeded")
	}
	contains(a.t, "the loser's error", oneLine(errs[1].Error()), "a cluster named", "choose another name")
	if errs[0] != nil {
		a.succeed("apply", "-auto-approve")
	}
	return a, b
}
