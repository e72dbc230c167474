package cluster

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/cluster/keeper"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/pki"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// autoscaled returns a fixture whose cluster is not created yet, with workers beside a group burst of 0 to 3.
func autoscaled(t *testing.T, cfg simcloud.Config, workers int) *fixture {
	cfg.PageSize = 100
	f := newFixture(t, cfg)
	f.config.NodeCount, f.config.FloatingIPEnabled = &workers, new(false)
	f.config.NodeGroups = map[string]spec.NodeGroup{"burst": {MaxNodeCount: new(3), AlternativeFlavors: []string{"m1.large"}}}
	f.config.Labels = map[string]string{spec.AutoScaling: "true", spec.AutoHealing: "true", addon.AgentImageLabel: "registry.example/bay-agent"}
	return f
}

// controller is a keeper with only what the node controller's pod is given.
type controller struct {
	*keeper.Keeper
	f      *fixture
	ctx    context.Context
	kill   context.CancelFunc
	mu     sync.Mutex
	told   []string
	budget int
}

func (f *fixture) secret(name string) map[string]string {
	values := map[string]string{}
	f.EditObjects(f.record.Summary().Nodes[0].Name, func(all objects) {
		for key, value := range all["/api/v1/namespaces/kube-system/secrets/"+name]["data"].(map[string]any) {
			values[key] = string(simtest.Must(base64.StdEncoding.DecodeString(value.(string)))(f.T))
		}
	})
	return values
}

func (f *fixture) controller() *controller {
	f.Helper()
	c, ca := &controller{f: f, budget: 100}, f.record.State.Keys.CA
	config := keeper.Config{
		Options: task.Options{Cloud: simtest.Connect(f.T, f.secret("bay-nodes")), Pace: simtest.Pace, WaitForReady: true, Warn: func(string, string) {}},
		Tell: func(e keeper.Event) {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.told = append(c.told, e.Reason+": "+e.Message)
		},
		Spend: func(context.Context, int) (bool, error) { c.budget--; return c.budget >= 0, nil },
	}
	config.Resident = &task.Resident{
		API:   simtest.Must(f.manager.Env(f.Context(), f.record).API())(f.T),
		Issue: func(_ context.Context, r pki.Request) (pki.Pair, error) { return ca.Issue(r, time.Now()) },
	}
	f.check(json.Unmarshal([]byte(f.secret("bay-nodes-state")["state.json"]), &config.State))
	c.ctx, c.kill = context.WithCancel(f.Context())
	c.Keeper = simtest.Must(keeper.New(c.ctx, config))(f.T)
	f.Cleanup(c.stop)
	return c
}

func (c *controller) stop() {
	c.kill()
	c.Wait()
}

func (c *controller) said(words ...string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.told, func(event string) bool {
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(event, word) })
	})
}

// tendUntil makes rounds until done holds after one, or the controller is killed.
func (c *controller) tendUntil(done func(settled bool) bool) {
	c.f.Helper()
	for end := time.Now().Add(2 * time.Minute); c.ctx.Err() == nil; time.Sleep(10 * simtest.Tick) {
		unsettled, err := c.Tend(c.ctx)
		if c.Wait(); done(!unsettled && err == nil) {
			return
		}
		if time.Now().After(end) {
			c.f.Fatalf("it gets no further, after %q: %v", c.told, err)
		}
	}
}

func (c *controller) settle() {
	c.f.Helper()
	c.tendUntil(func(settled bool) bool { return settled })
}

func (c *controller) tendUntilSaid(words ...string) {
	c.f.Helper()
	c.tendUntil(func(bool) bool { return c.said(words...) })
}

// launch asks for a node of burst, as Karpenter would.
func (c *controller) launch(flavor, zone string) error {
	node, err := c.Next("burst", nil)
	if err == nil {
		_, _, err = c.Launch(c.ctx, c.Cluster().Spec.Settings.Placed(node, flavor, zone))
	}
	return err
}

// grow has a controller add a node of each flavor.
func (f *fixture) grow(flavors ...string) {
	f.Helper()
	c := f.controller()
	defer c.stop()
	for _, flavor := range flavors {
		f.check(c.launch(flavor, ""))
	}
	c.settle()
}

// shrunk returns the objects once burst has had a node, as its server group then stays.
func (f *fixture) shrunk() []simcloud.Object {
	f.Helper()
	f.grow("")
	c := f.controller()
	defer c.stop()
	f.check(c.Remove(c.ctx, f.server("prod-burst-0").ID))
	return f.Objects()
}
