package acceptance

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-testing/config"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/terraform"

	"terraform.local/local/terraform-provider-bay/internal/provider"
)

const (
	clusterAddress     = "bay_cluster.test"
	certificateAddress = "bay_cluster_certificate.test"
)

type vars = map[string]any

// scenario is the life of one cluster. Every apply must be followed by an empty
// plan, and the destroy must leave nothing behind.
type scenario struct {
	t          *testing.T
	name       string
	file       string
	variables  map[string]any
	labels     map[string]string
	probeImage string
	cloud      *project
	footprint  *footprint
}

// newScenario prepares to apply a file of testdata.
func newScenario(t *testing.T, file string) *scenario {
	t.Helper()
	if os.Getenv(resource.EnvTfAcc) == "" {
		t.Skip(resource.EnvTfAcc + " is unset")
	}
	s := &scenario{t: t, name: uniqueName(), file: file, labels: map[string]string{}, probeImage: need(t, "BAY_TEST_PROBE_IMAGE")}
	s.addLabelsFrom("BAY_TEST_LABELS")
	s.variables = map[string]any{
		"name":             s.name,
		"image":            need(t, "BAY_TEST_IMAGE"),
		"flavor":           need(t, "BAY_TEST_FLAVOR"),
		"master_flavor":    need(t, "BAY_TEST_MASTER_FLAVOR"),
		"external_network": need(t, "BAY_TEST_EXTERNAL_NETWORK"),
		"labels":           s.labels,
	}
	s.cloud = signIn(t)
	s.footprint = newFootprint(s.cloud, s.name)
	return s
}

func uniqueName() string { return "acc-" + strings.ToLower(rand.Text()[:8]) }

// need returns a variable of the environment, or skips the test.
func need(t *testing.T, name string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		t.Skip(name + " is unset")
	}
	return value
}

func (s *scenario) addLabelsFrom(variable string) {
	s.t.Helper()
	if err := json.Unmarshal([]byte(need(s.t, variable)), &s.labels); err != nil {
		s.t.Fatalf("%s is not a JSON object of strings: %v", variable, err)
	}
}

func (s *scenario) set(variables map[string]any) { maps.Copy(s.variables, variables) }

func (s *scenario) label(labels map[string]string) { maps.Copy(s.labels, labels) }

// create is the first apply, with the variables as they are now.
func (s *scenario) create(check func(*cluster)) resource.TestStep {
	return s.step(plancheck.ResourceActionCreate, func() {}, check)
}

// update is a later apply, which must change the cluster in place.
func (s *scenario) update(before func(), check func(*cluster)) resource.TestStep {
	return s.step(plancheck.ResourceActionUpdate, before, check)
}

func (s *scenario) step(action plancheck.ResourceActionType, before func(), check func(*cluster)) resource.TestStep {
	variables := config.Variables{}
	for name, value := range s.variables {
		variables[name] = json.RawMessage(must(json.Marshal(value))(s.t))
	}
	var began time.Time
	return resource.TestStep{
		Config:           testdata(s.t, "variables.tf") + testdata(s.t, s.file),
		ConfigVariables:  variables,
		ConfigPlanChecks: resource.ConfigPlanChecks{PreApply: []plancheck.PlanCheck{plancheck.ExpectResourceAction(clusterAddress, action)}},
		PreConfig: func() {
			before()
			began = time.Now()
		},
		Check: func(state *terraform.State) error {
			s.t.Logf("%s of %s: plan and apply took %.0f s", action, s.name, time.Since(began).Seconds())
			s.footprint.trace(s.t)
			check(newCluster(s, state.RootModule().Resources[clusterAddress].Primary.Attributes))
			return nil
		},
	}
}

func (s *scenario) run(steps ...resource.TestStep) {
	s.t.Helper()
	s.test(resource.TestCase{Steps: steps})
}

// runToFailure returns the error of a create that must fail, as one line.
func (s *scenario) runToFailure(beforeDestroy func()) string {
	s.t.Helper()
	var message string
	began := time.Now()
	s.test(resource.TestCase{
		Steps: []resource.TestStep{s.create(func(*cluster) { s.t.Error("the apply succeeded") })},
		ErrorCheck: func(err error) error {
			s.t.Logf("after %.0f s: %v", time.Since(began).Seconds(), err)
			message = oneLine(err.Error())
			s.footprint.trace(s.t)
			beforeDestroy()
			return nil
		},
	})
	return message
}

func (s *scenario) test(c resource.TestCase) {
	s.t.Helper()
	c.ProtoV6ProviderFactories = map[string]func() (tfprotov6.ProviderServer, error){
		"bay": providerserver.NewProtocol6WithError(provider.New("test", time.Second)()),
	}
	// OpenTofu refuses the address that terraform-plugin-testing would make up.
	s.t.Setenv("TF_ACC_PROVIDER_HOST", "terraform.local")
	s.t.Setenv("TF_ACC_PROVIDER_NAMESPACE", "local")
	s.footprint.begin(s.t)
	resource.Test(s.t, c)
	s.footprint.checkGone(s.t)
}

func testdata(t *testing.T, name string) string {
	t.Helper()
	return string(must(os.ReadFile(filepath.Join("testdata", name)))(t))
}

// oneLine undoes Terraform's wrapping of messages.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
