package provider_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"terraform.local/local/terraform-provider-bay/internal/provider/providertest"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simnode"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/tools/workspace"
)

func TestMain(m *testing.M) { providertest.Main(m) }

// shell is a directory in which the test types Terraform's commands.
type shell struct {
	world
	*workspace.Workspace
}

func newShell(t *testing.T) shell { return shellWith(t, simcloud.Config{}) }

func shellWith(t *testing.T, cfg simcloud.Config) shell {
	t.Parallel()
	cfg.PageSize = 100
	return shellIn(t, simtest.Start(t, cfg))
}

func shellIn(t *testing.T, cloud *simnode.World) shell {
	s := shell{world: world{World: cloud, t: t}}
	s.Workspace = simtest.Must(workspace.With(t.Context(), t.TempDir(), simtest.Must(os.Executable())(t)))(t)
	s.Set(s.Env())
	s.Set(map[string]string{"XDG_CACHE_HOME": filepath.Join(s.Dir, "cache")})
	s.write("versions.tf", workspace.Requirement)
	return s
}

func (s shell) write(name, text string) {
	s.t.Helper()
	if err := s.Write(name, []byte(text)); err != nil {
		s.t.Fatal(err)
	}
}

func (s shell) read(name string) string {
	s.t.Helper()
	return string(simtest.Must(os.ReadFile(filepath.Join(s.Dir, name)))(s.t))
}

func (s shell) try(args ...string) (string, error) {
	s.Set(map[string]string{"TF_CLI_ARGS": "-no-color"})
	out, err := s.Command(s.t.Context(), args...).CombinedOutput()
	return string(out), err
}

func (s shell) succeeds(args ...string) string {
	s.t.Helper()
	out, err := s.try(args...)
	if err != nil {
		s.t.Fatalf("terraform %v: %v\n%s", args, err, out)
	}
	return out
}

func (s shell) applyFails(phrases ...string) string {
	s.t.Helper()
	out, err := s.try("apply", "-auto-approve")
	if err == nil || !says(phrases...).MatchString(out) {
		s.t.Fatalf("the apply should have failed with %q:\n%s", phrases, out)
	}
	return out
}

func (s shell) equal(what string, got, want any) {
	s.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (s shell) said(out string, phrases ...string) {
	s.t.Helper()
	if !says(phrases...).MatchString(out) {
		s.t.Errorf("Terraform did not say %q:\n%s", phrases, out)
	}
}

// loseState also takes the configuration away.
func (s shell) loseState() {
	s.write("main.tf", s.provider())
	if err := os.Remove(filepath.Join(s.Dir, "terraform.tfstate")); err != nil {
		s.t.Fatal(err)
	}
}

// value applies a configuration that only reads, and returns an expression's value as JSON.
func (s shell) value(lookups, expression string) string {
	s.t.Helper()
	s.write("lookups.tf", fmt.Sprintf("%s\noutput \"value\" { value = %s }", lookups, expression))
	s.succeeds("apply", "-auto-approve")
	return strings.TrimSpace(s.succeeds("output", "-json", "value"))
}

// apply writes the configuration, and applies it.
func (s shell) apply(config string) string {
	s.t.Helper()
	s.write("main.tf", config)
	return s.succeeds("apply", "-auto-approve")
}

// plan writes the configuration, and returns its plan.
func (s shell) plan(config string) string {
	s.t.Helper()
	s.write("main.tf", config)
	return s.succeeds("plan")
}

// refuses expects a command to fail with those phrases, and to leave the cloud as it is.
func (s shell) refuses(command string, phrases ...string) string {
	s.t.Helper()
	before := s.things()
	out, err := s.try(strings.Fields(command)...)
	if err == nil || !says(phrases...).MatchString(out) {
		s.t.Fatalf("terraform %s should have failed with %q:\n%s", command, phrases, out)
	}
	s.equal("what the cloud has after "+command, s.things(), before)
	return out
}

// things lists the cloud's objects, without the descriptions, in which the lock beats.
func (s shell) things() []simcloud.Object {
	objects := s.Objects()
	for i := range objects {
		objects[i].Description = ""
	}
	return objects
}

func (s shell) didNotSay(out string, phrases ...string) {
	s.t.Helper()
	for _, phrase := range phrases {
		if says(phrase).MatchString(out) {
			s.t.Errorf("Terraform said %q:\n%s", phrase, out)
		}
	}
}

// servers has the ID for each name that contains the text.
func (s shell) servers(text string) map[string]string {
	ids := map[string]string{}
	for _, server := range s.Servers() {
		if strings.Contains(server.Name, text) {
			ids[server.Name] = server.ID
		}
	}
	return ids
}

func (s shell) hand() *simtest.Hand { return simtest.ByHand(s.t, s.Cloud) }

// failBoots makes the boots of the nodes whose names end so go that way.
func (s shell) failBoots(suffix string, outcome simnode.Outcome) {
	s.SetOutcome(func(name string) simnode.Outcome {
		if strings.HasSuffix(name, suffix) {
			return outcome
		}
		return simnode.Outcome{}
	})
}

// kill runs an apply, and ends it at the first call that matches, as a power cut would: nothing more
// reaches the cloud or the state. It reports whether that call came.
func (s shell) kill(argument string, at func(simcloud.Call) bool) bool {
	s.t.Helper()
	state := filepath.Join(s.Dir, "terraform.tfstate")
	before, _ := os.ReadFile(state) // there is none before the first apply
	var dead atomic.Bool
	defer s.SetReachable(true)
	defer s.Inject(simcloud.Fault{Status: http.StatusGone, Match: func(simcloud.Call) bool { return dead.Load() }})()
	command := s.Command(s.t.Context(), "apply", argument)
	started := make(chan struct{})
	defer s.Inject(simcloud.Fault{LoseReply: true, Status: http.StatusGone, Match: func(c simcloud.Call) bool {
		if at(c) && !dead.Swap(true) {
			<-started
			s.SetReachable(false)
			_ = command.Process.Signal(os.Interrupt) // so that it takes the provider with it
		}
		return dead.Load()
	}})()
	if err := command.Start(); err != nil {
		s.t.Fatal(err)
	}
	close(started)
	if _ = command.Wait(); dead.Load() {
		s.write("terraform.tfstate", string(before))
	}
	return dead.Load()
}

func on(method, suffix string) func(simcloud.Call) bool {
	return func(c simcloud.Call) bool { return c.Method == method && strings.HasSuffix(c.Path, suffix) }
}

type plannedResource struct {
	Address string
	Change  struct {
		Actions       []string
		Before, After struct {
			Changes, Disruptions []string
			Nodes                []map[string]any
		}
	}
}

// savedPlan reads the plan in the file "saved".
func (s shell) savedPlan() []plannedResource {
	var plan struct {
		Resources []plannedResource `json:"resource_changes"`
	}
	if err := json.Unmarshal(simtest.Must(s.Command(s.t.Context(), "show", "-json", "saved").Output())(s.t), &plan); err != nil {
		s.t.Fatal(err)
	}
	return plan.Resources
}
