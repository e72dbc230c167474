package provider_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/knownvalue"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/statecheck"
	"github.com/hashicorp/terraform-plugin-testing/terraform"
	"github.com/hashicorp/terraform-plugin-testing/tfjsonpath"

	"terraform.local/local/terraform-provider-bay/internal/provider"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simnode"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

const prod = "bay_cluster.prod"

var bothProviders = []string{"amphora", "ovn"}

// world runs the real terraform binary against a simulated cloud.
type world struct {
	*simnode.World
	t *testing.T
}

func newWorld(t *testing.T) world {
	t.Parallel()
	return world{World: simtest.Start(t, simcloud.Config{OctaviaProviders: bothProviders}), t: t}
}

// run also expects an empty plan after each step, and an empty cloud after the last.
func (w world) run(steps ...resource.TestStep) {
	w.t.Helper()
	w.runLeaving(nil, steps...)
}

func (w world) runLeaving(existing []simcloud.Object, steps ...resource.TestStep) {
	w.t.Helper()
	for i := range steps {
		steps[i].Config += fmt.Sprintf("\nterraform {\nrequired_providers { bay = { source = %q } }\n}", provider.Address)
	}
	resource.UnitTest(w.t, resource.TestCase{
		ProtoV6ProviderFactories: map[string]func() (tfprotov6.ProviderServer, error){
			"bay": providerserver.NewProtocol6WithError(provider.New("test", simtest.Tick)()),
		},
		Steps: steps,
		CheckDestroy: func(*terraform.State) error {
			if left := w.Objects(); !slices.Equal(left, existing) {
				return fmt.Errorf("destroy left %v", left)
			}
			return nil
		},
	})
}

func (w world) provider() string {
	o := simtest.Options(w.Env())
	return fmt.Sprintf(`
		provider "bay" {
			auth_url            = %q
			user_name           = %q
			password            = %q
			tenant_name         = %q
			user_domain_name    = %q
			project_domain_name = %q
		}`, o.AuthURL, o.UserName, o.Password, o.ProjectName, o.UserDomainName, o.ProjectDomainName)
}

// config returns a template and a cluster with further arguments for each.
func (w world) config(template, cluster string) string {
	return w.provider() + fmt.Sprintf(`
		resource "bay_cluster_template" "k8s" {
			name          = "k8s"
			coe           = "kubernetes"
			image         = "node"
			master_flavor = "m1.medium"
			%s
		}
		resource "bay_cluster" "prod" {
			name          = "prod"
			template      = bay_cluster_template.k8s.spec
			api_proxy_url = %q
			%s
		}
		`, template, w.ProxyURL(), cluster)
}

// says matches a diagnostic with the phrases in order, however Terraform wraps it.
func says(phrases ...string) *regexp.Regexp {
	for i, phrase := range phrases {
		phrases[i] = strings.ReplaceAll(regexp.QuoteMeta(phrase), " ", `\s+`)
	}
	return regexp.MustCompile("(?s)" + strings.Join(phrases, ".*"))
}

func is(attribute string, want knownvalue.Check) statecheck.StateCheck {
	return statecheck.ExpectKnownValue(prod, tfjsonpath.New(attribute), want)
}

func planned(attribute string, want knownvalue.Check) plancheck.PlanCheck {
	return plancheck.ExpectKnownValue(prod, tfjsonpath.New(attribute), want)
}

func before(action plancheck.ResourceActionType, checks ...plancheck.PlanCheck) resource.ConfigPlanChecks {
	return resource.ConfigPlanChecks{PreApply: append(checks, plancheck.ExpectResourceAction(prod, action))}
}

func texts(want ...string) knownvalue.Check {
	checks := make([]knownvalue.Check, len(want))
	for i, text := range want {
		checks[i] = knownvalue.StringExact(text)
	}
	return knownvalue.ListExact(checks)
}
