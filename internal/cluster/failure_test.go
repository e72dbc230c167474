package cluster

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cloud/signin"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simnode"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func TestFailedBootNamesNodeStepAndCauseAndOnlyThatWorkerIsReplaced(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.SetOutcome(failing("prod-worker-0", simnode.Outcome{Step: "images", Cause: "cannot pull flannel"}))
	simtest.WantError(t, f.tryApply(), `node prod-worker-0 failed at boot step "images": cannot pull flannel`, "output of images")
	before := f.serverIDs()

	f.SetOutcome(nil)
	f.apply()
	after := f.serverIDs()
	f.equal("master kept, worker kept", []bool{before["prod-master-0"] == after["prod-master-0"], before["prod-worker-0"] == after["prod-worker-0"]}, []bool{true, false})
	f.equal("served", f.record.Observed.SecurityGroups.Get(model.RoleMasters).OwnerTag.Created, true)
	f.destroy()
}

func TestFailedMasterOfAnUnfinishedClusterIsReplacedAlone(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.config.MasterCount = new(3)
	f.SetOutcome(failing("prod-master-1", simnode.Outcome{Step: "join", Cause: "etcd said no"}))
	simtest.WantError(t, f.tryApply(), "prod-master-1")
	before := f.serverIDs()

	f.SetOutcome(nil)
	f.apply()
	for name, id := range f.serverIDs() {
		f.equal("whether "+name+" was kept", id == before[name], name != "prod-master-1")
	}
}

func TestClusterThatNeverCameUpRestartsAllServers(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.config.MasterCount = new(3)
	f.SetOutcome(failing("prod-master-0", simnode.Outcome{Step: "init", Cause: "etcd said no"}))
	simtest.WantError(t, f.tryApply(), "prod-master-0")
	before := f.serverIDs()

	f.SetOutcome(nil)
	f.apply()
	for name, id := range f.serverIDs() {
		if id == before[name] {
			t.Errorf("%s was kept, although etcd may have a stale member", name)
		}
	}
}

func TestTimeoutSaysWhereEachNodeIs(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.SetOutcome(failing("prod-worker-0", simnode.Outcome{Step: "install"}))
	ctx, stop := context.WithCancelCause(t.Context())
	f.manager.Log = func(_ context.Context, message string, _ ...map[string]any) {
		if strings.Contains(message, "1 node to be ready (prod-worker-0: install)") {
			stop(errors.New("time is up"))
		}
	}
	var err error
	f.record, err = f.manager.Create(ctx, f.want())
	simtest.WantError(t, err, "prod-worker-0: install", "time is up")
	f.destroy()
}

func TestServerThatCannotBeScheduledLeaksNothingOverThreeApplies(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.FailServers(func(name string) bool { return name == "prod-worker-0" }, "No valid host was found.")
	for range 3 {
		simtest.WantError(t, f.tryApply(), "prod-worker-0", "No valid host was found.")
		f.equal("node ports", f.record.Observed.Ports.Len(), 2)
		f.equal("servers", simtest.Census(f.World)["server"], 2)
	}
	f.destroy()
}

func TestThreeMastersOnOneHost(t *testing.T) {
	f := newFixture(t, simcloud.Config{Hosts: 1})
	f.config.MasterCount = new(3)
	f.apply()
	f.destroy()

	f.config.Labels[spec.ServerGroupPolicy] = "anti-affinity"
	simtest.WantError(t, f.tryApply(), "No valid host", spec.ServerGroupPolicy)
	f.destroy()
}

func TestLoadBalancerInErrorIsSeenAtOnceAndReplacedOnResume(t *testing.T) {
	// The servers would take longer than the test may run.
	f := newFixture(t, simcloud.Config{ServerBuild: time.Hour})
	f.FailBalancers(true)
	simtest.WantError(t, f.tryApply(), "load balancer prod-api", "ERROR")
	f.equal("plan replaces it", strings.Contains(strings.Join(f.plan().Changes().Lines(), "\n"), "replace load balancer prod-api: its status is ERROR"), true)
	f.destroy()
}

func TestOneDestroyOutwaitsASlowLoadBalancer(t *testing.T) {
	f := newFixture(t, simcloud.Config{BalancerDelete: 30 * simtest.Tick})
	f.apply()
	f.destroy()
}

func TestQuotaIsNotRetried(t *testing.T) {
	f := newFixture(t, simcloud.Config{Quotas: map[string]int{"router": 0}})
	f.Inject(simcloud.Fault{Match: on(http.MethodGet, "details"), Status: http.StatusNotFound}) // or it would be seen ahead
	simtest.WantError(t, f.tryApply(), "creating router prod", "409", "quota is used up", "request req-")
	f.equal("router requests", strings.Count(strings.Join(f.writes(0), "\n"), "POST /v2.0/routers"), 1)
	f.destroy()
}

func TestLostRepliesMakeNothingTwice(t *testing.T) {
	reference := newFixture(t, simcloud.Config{})
	reference.apply()
	for _, path := range []string{
		"/security-groups", "/security-group-rules", "/networks", "/subnets", "/routers", "/ports",
		"/floatingips", "/loadbalancers", "/os-server-groups", "/servers",
	} {
		for name, fault := range map[string]simcloud.Fault{"lost": {LoseReply: true}, "503": {Status: 503}, "429": {Status: 429}} {
			t.Run(path[1:]+" "+name, func(t *testing.T) {
				f := newFixture(t, simcloud.Config{})
				fault.Match, fault.Times = on(http.MethodPost, path), 1
				f.Inject(fault)
				f.apply()
				f.equal("objects", simtest.Census(f.World), simtest.Census(reference.World))
				f.destroy()
			})
		}
	}
}

func TestExpiredTokenIsRenewed(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.apply()
	f.ExpireTokens()
	f.destroy()
}

func TestKeystoneThatIsDownForAWhileEndsNoApply(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.apply()
	f.ExpireTokens()
	// More than one call's retries.
	f.Inject(simcloud.Fault{Status: 503, Times: 14, Match: func(c simcloud.Call) bool { return strings.HasSuffix(c.Path, "/auth/tokens") }})
	f.destroy()
}

func TestFailedPageIsAnErrorAndNeverALostServer(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.config.NodeCount = new(4)
	f.apply()
	f.Inject(simcloud.Fault{Status: 500, Match: func(c simcloud.Call) bool {
		return strings.HasSuffix(c.Path, "/servers/detail") && strings.Contains(c.Query, "marker=")
	}})
	err := f.manager.Refresh(f.Context(), f.record)
	simtest.WantError(t, err, "listing servers", "500")
	f.equal("servers in the record", f.record.Observed.Servers.Len(), 5)
}

func TestAnotherProjectIsAnErrorAndNeverAnEmptyCloud(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.apply()
	f.manager.Cloud = simtest.Connect(t, f.AddUser("stranger", "elsewhere"))
	err := f.manager.Refresh(f.Context(), f.record)
	simtest.WantError(t, err, f.record.State.ProjectID, f.manager.Cloud.ProjectID)
	simtest.WantError(t, f.manager.Delete(f.Context(), f.record), f.record.State.ProjectID)
}

func TestAnotherRegionIsAnErrorAndNeverAnEmptyCloud(t *testing.T) {
	f := running(t, 1, 0)
	f.record.State.Region = "RegionTwo"
	from := len(f.Calls())
	simtest.WantError(t, f.manager.Refresh(f.Context(), f.record), "region RegionTwo", "region RegionOne")
	simtest.WantError(t, f.manager.Delete(f.Context(), f.record), "use credentials for the former")
	f.equal("writes", f.writes(from), nil)
}

func TestRestrictedApplicationCredentialDoesEverything(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	made := simtest.ByHand(t, f.Cloud).Create("/identity/v3/users/"+f.manager.Cloud.UserID+"/application_credentials", simtest.Fields{"name": "ci"})
	f.manager.Cloud = simtest.Must(cloud.Connect(t.Context(), signin.Options{
		AuthURL: f.Env()["OS_AUTH_URL"], ApplicationCredentialID: made["id"].(string), ApplicationCredentialSecret: made["secret"].(string),
	}, cloud.NewThrottle(simtest.Tick, simtest.Discard)))(t)
	f.config.KeyStorage, f.config.Keypair = spec.KeysInBarbican, "ops"
	f.apply()
	f.config.NodeCount = new(2)
	f.apply()
	f.destroy(simcloud.Object{Kind: "application_credential", ID: made["id"].(string), Name: "ci"})
}

func TestStrangersPortStaysAndIsNamed(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.apply()
	summary := f.record.Summary()
	stranger := simtest.Must(f.manager.Cloud.CreatePorts(f.Context(), []cloud.Port{{
		Object: cloud.Object{Name: "prod-worker-1"}, NetworkID: summary.NetworkID,
		FixedIPs: []cloud.FixedIP{{SubnetID: summary.SubnetID}}, SecurityGroups: []string{},
	}}))(t)[0]

	simtest.WantError(t, f.manager.Delete(f.Context(), f.record), stranger.ID, "destroy again")
	census := simtest.Census(f.World)
	maps.DeleteFunc(census, func(kind string, _ int) bool { return kind == "port" || kind == "security_group_rule" })
	f.equal("what is left", census, map[string]int{"network": 1, "subnet": 1, "router": 1, "security_group": 1})
	f.equal("the stranger keeps its route", len(f.record.Observed.AttachedRouters), 1)

	f.check(f.manager.Cloud.Delete(f.Context(), cloud.Ports, stranger.Object))
	f.destroy()
}

func TestCloudThatRefusesTagsGetsNone(t *testing.T) {
	for _, status := range []int{http.StatusForbidden, http.StatusNotFound} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			f := newFixture(t, simcloud.Config{})
			f.Inject(simcloud.Fault{Status: status, Match: func(c simcloud.Call) bool { return strings.Contains(c.Path, "/tags/") }})
			f.apply()
			f.equal("warnings", len(f.warnings), 1)
		})
	}
}

func TestFailedScaleOutLeavesNoSealingKey(t *testing.T) {
	f := running(t, 1, 0)
	f.config.NodeCount = new(3)
	creates := 0
	f.Inject(simcloud.Fault{Status: http.StatusForbidden, Match: func(c simcloud.Call) bool {
		if on(http.MethodPost, "/servers")(c) {
			creates++
			return creates == 3
		}
		return false
	}})
	simtest.WantError(t, f.tryApply(), "403")
	f.equal("servers", len(f.Servers()), 3)
	for _, server := range f.Servers() {
		f.equal("the key of "+server.Name, server.Metadata[boot.KeyName], "")
	}
}

func TestDestroyNamesEveryServerThatItCannotDelete(t *testing.T) {
	f := running(t, 1, 2)
	for _, name := range []string{"prod-worker-0", "prod-worker-1"} {
		f.Inject(simcloud.Fault{Match: on(http.MethodDelete, f.server(name).ID), Status: http.StatusConflict})
	}
	simtest.WantError(t, f.manager.Delete(f.Context(), f.record), "prod-worker-0", "prod-worker-1")
}

func TestPendingLoadBalancerIsWaitedFor(t *testing.T) {
	f := running(t, 1, 0)
	conflicts := 0
	for _, method := range []string{http.MethodPut, http.MethodDelete} {
		f.Inject(simcloud.Fault{Status: http.StatusConflict, Times: 1, Match: func(c simcloud.Call) bool { return c.Service == "load-balancer" && c.Method == method }})
	}
	f.config.Labels[spec.APISources] = "192.0.2.0/24"
	f.apply()
	f.destroy()
	for _, call := range f.Calls() {
		if call.Status == http.StatusConflict {
			conflicts++
		}
	}
	f.equal("conflicts", conflicts, 2)
}

func TestRulesThatNeutronRewordsAreNoChange(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.config.Labels[spec.APIServerOptions] = "--service-node-port-range=1-65535"
	f.config.Labels[spec.NodePortSources] = "10.0.0.7/24,10.0.0.0/24,0.0.0.0/0"
	f.check(f.tryApply())
	f.equal("the next plan", f.plan().Changes().Lines(), nil)
}
