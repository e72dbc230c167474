package provider_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simnode"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

const threeAndTwo = "master_count = 3\nnode_count = 2\n"

var failsToJoin = simnode.Outcome{Step: "join", Cause: "no way in"}

// data stands for what is in the cluster's etcd.
func (s shell) data() (data string) {
	for name := range s.servers("master") {
		if s.Node(name) != nil {
			_, data = s.Etcd(name)
		}
	}
	return data
}

// halfCreated returns a shell whose create has failed at a worker, after the masters came up.
func halfCreated(t *testing.T, arguments string) shell {
	s := newShell(t)
	s.failBoots("worker-1", failsToJoin)
	s.write("main.tf", s.config("", threeAndTwo+arguments))
	s.applyFails("no way in")
	s.SetOutcome(nil)
	return s
}

func TestApplyAfterAFailedCreateFinishesIt(t *testing.T) {
	s := halfCreated(t, "deletion_protection = true")
	masters := s.servers("master")
	s.refuses("destroy -auto-approve", "is protected")
	config := s.read("main.tf")
	s.write("main.tf", strings.Replace(config, `= "prod"`, "= \"next\"\nallow_replace = true", 1))
	s.refuses("plan", "Cluster prod is protected")
	s.write("main.tf", config+secondCluster)
	s.said(s.succeeds("plan"), "will be finished, and not destroyed")
	s.write("main.tf", config)
	s.said(s.succeeds("apply", "-auto-approve"), "will be finished, and not destroyed", "replace worker prod-worker-1: its boot failed", "no way in")
	s.equal("the masters, and the copies of the keys", []any{s.servers("master"), simtest.Census(s.World)["secret"]}, []any{masters, 0})
	s.succeeds("plan", "-detailed-exitcode")
	s.equal("the outcome", s.value("", `[bay_cluster.prod.status, bay_cluster.prod.health_status]`), `["CREATE_COMPLETE","HEALTHY"]`)
}

func TestEditOfAnUnfinishedClusterRollsItsMasters(t *testing.T) {
	for _, untaint := range []bool{true, false} {
		t.Run(map[bool]string{true: "untainted", false: "tainted"}[untaint], func(t *testing.T) {
			s := halfCreated(t, "")
			data := s.data()
			if s.AddImage("newer"); untaint {
				s.succeeds("untaint", prod)
			}
			s.apply(strings.Replace(s.config("", threeAndTwo), `"node"`, `"newer"`, 1))
			s.equal("etcd's data, and the first new master", []any{s.data(), len(s.servers("master-10"))}, []any{data, 1})
			s.succeeds("plan", "-detailed-exitcode")
		})
	}
}

func TestUnfinishedClusterGoesOnlyWhenThatIsAskedFor(t *testing.T) {
	s := halfCreated(t, "")
	config := s.config("", threeAndTwo)
	s.write("main.tf", s.config("apiserver_port = 8443", threeAndTwo))
	s.refuses("plan", "needs a new cluster")
	s.write("main.tf", strings.Replace(config, `= "prod"`, `= "next"`, 1))
	s.refuses("apply -auto-approve", "Cluster prod is kept")
	s.write("main.tf", s.config("", threeAndTwo+"region = "+lateValue)+late(1, `"RegionOne"`))
	s.refuses("apply -auto-approve", "Cluster prod is kept", "values that the plan knows")
	s.write("main.tf", config)
	s.succeeds("destroy", "-auto-approve")
	s.equal("what is left", len(s.Objects()), 0)
}

func TestMasterWhoseLastCommandFailedHandsOver(t *testing.T) {
	s := newShell(t)
	s.failBoots("master-0", simnode.Outcome{Step: "post-join", Cause: "typo"})
	s.write("main.tf", s.config(`post_join_commands = ["ech"]`, ""))
	s.applyFails("typo")
	data := s.data()
	s.SetOutcome(nil)
	s.apply(s.config(`post_join_commands = ["echo"]`, ""))
	s.equal("etcd's data, and the masters", []any{s.data(), len(s.servers("master")), len(s.servers("master-10"))}, []any{data, 1, 1})
	s.said(s.succeeds("state", "show", prod), `"prod-master-10"`)
}

// killedWhileWaiting returns a shell whose create was killed while a worker hung.
func killedWhileWaiting(t *testing.T, cloud simcloud.Config) shell {
	t.Parallel()
	s := shellIn(t, simtest.Start(t, cloud))
	s.failBoots("worker-1", simnode.Outcome{Step: "install"})
	s.write("main.tf", s.config("", threeAndTwo))
	consoles := 0
	s.equal("whether it was killed", s.kill("-auto-approve", func(c simcloud.Call) bool {
		if on(http.MethodPost, "/action")(c) {
			consoles++
		}
		return consoles > 4
	}), true)
	s.SetOutcome(nil)
	return s
}

func TestApplyAfterAKilledCreateFinishesItWithItsKeys(t *testing.T) {
	s := killedWhileWaiting(t, simcloud.Config{PageSize: 100})
	masters := s.servers("master")
	s.said(s.succeeds("apply", "-auto-approve"), "The project has an unfinished cluster prod")
	s.equal("the masters, and the copies of the keys", []any{s.servers("master"), simtest.Census(s.World)["secret"]}, []any{masters, 0})
	s.apply(s.config("", "master_count = 3\nnode_count = 3"))
	s.equal("the outcome", s.value("", `[bay_cluster.prod.health_status, nonsensitive(bay_cluster.prod.kubeconfig.raw_config != null)]`), `["HEALTHY",true]`)
}

func TestKilledCreateWhoseKeysAreLostIsLeftForAnImport(t *testing.T) {
	s := killedWhileWaiting(t, simcloud.Config{PageSize: 100, NoBarbican: true})
	s.refuses("apply -auto-approve", "is provisioned, so it was not touched", "Import it")
	s.succeeds("import", prod, "prod")
	s.succeeds("destroy", "-auto-approve")
	s.equal("what is left", len(s.Objects()), 0)
}

func TestBootThatNobodyWaitedForIsReported(t *testing.T) {
	s := newShell(t)
	s.failBoots("master-0", simnode.Outcome{Step: "init", Cause: "a bad flag"})
	s.apply(s.config("", "wait_for_ready = false"))
	s.said(s.succeeds("plan"), "needs attention", `its boot failed at step "init" (a bad flag)`)
}

func TestTakeoverRemovesNoWorkingNodeUnannounced(t *testing.T) {
	s := killedWhileWaiting(t, simcloud.Config{PageSize: 100})
	before := s.servers("")
	s.write("main.tf", s.config("", "master_count = 1\nnode_count = 2"))
	s.applyFails("needs a new plan", "remove master")
	s.equal("the servers", s.servers(""), before)
	s.said(s.succeeds("apply", "-auto-approve"), "will be finished", "remove master")
	s.equal("the masters", len(s.servers("master")), 1)
}

func TestKilledCreateIsKeptThoughNovaListsNoServerOrItHasNoNote(t *testing.T) {
	s := killedWhileWaiting(t, simcloud.Config{PageSize: 100})
	masters := s.servers("master")
	restore := s.Inject(simcloud.Fault{Match: on(http.MethodGet, "/servers/detail"), Reply: `{"servers": []}`})
	s.hand().SetMetadata(masters["prod-master-0"], "bay_note", "")
	s.refuses("apply -auto-approve", "may be provisioned, so it was not touched")
	restore()
	s.refuses("apply -auto-approve", "may be provisioned, so it was not touched")
}

func TestBarbicanThatIsDownHoldsNoCreateUp(t *testing.T) {
	s := newShell(t)
	s.Inject(simcloud.Fault{Status: http.StatusServiceUnavailable, Match: func(c simcloud.Call) bool { return c.Service == "key-manager" }})
	s.apply(s.config("", ""))
	s.succeeds("plan", "-detailed-exitcode")
}

func TestCopyOfTheKeysThatStaysGoesWithTheNextApply(t *testing.T) {
	s := newShell(t)
	allow := s.Inject(simcloud.Fault{Status: http.StatusForbidden, Match: func(c simcloud.Call) bool { return c.Service == "key-manager" && c.Method == http.MethodDelete }})
	s.said(s.apply(s.config("", "")), "keys is left in Barbican")
	allow()
	s.succeeds("apply", "-auto-approve")
	s.equal("the copies", simtest.Census(s.World)["secret"], 0)
	s.succeeds("plan", "-detailed-exitcode")
}

func TestNewClusterWaitsForNoAPIBeforeItHasOne(t *testing.T) {
	s := newShell(t)
	s.Set(map[string]string{"TF_LOG_PROVIDER": "info", "TF_LOG_PATH": filepath.Join(s.Dir, "log")})
	s.apply(s.config("", ""))
	before, _, found := strings.Cut(s.read("log"), "create network prod")
	s.equal("whether the log has the first change", found, true)
	s.didNotSay(before, "cluster's API")
}
