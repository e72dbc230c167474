package provider_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
)

func TestQuotaWarnsInThePlanAndStopsTheApply(t *testing.T) {
	s := newShell(t)
	s.write("main.tf", s.config("", "node_count = 3"))
	s.SetQuota("cores", 4)
	s.Inject(simcloud.Fault{Match: func(c simcloud.Call) bool { return strings.Contains(c.Path, "lbaas/quotas") }, Status: http.StatusForbidden})
	const short = "Nova's cores: 5 needed, 0 in use, and the limit is 4"
	if plan := s.succeeds("plan"); !says("Warning: Not enough quota", short).MatchString(plan) || !says("Warning: Cannot check the quota", "Octavia answered 403").MatchString(plan) {
		t.Errorf("the plan lacks a warning:\n%s", plan)
	}
	s.applyFails("Error: Cannot create cluster prod", "Nothing was changed", short)
	if made := s.Objects(); len(made) > 0 {
		t.Errorf("it has made %v", made)
	}

	s.SetQuota("cores", 5)
	s.succeeds("apply", "-auto-approve")
	s.write("main.tf", s.config("apiserver_port = 8443", "node_count = 4\nallow_replace = true"))
	s.refuses("plan", "cannot be replaced", "cores: 1 needed, 5 in use")
	s.write("main.tf", s.config("", "node_count = 3"))
	s.succeeds("taint", prod)
	if plan := s.succeeds("plan"); strings.Contains(plan, "Not enough quota") {
		t.Errorf("the tainted cluster counts against its successor:\n%s", plan)
	}
}

func TestCreateBeforeDestroyNeedsANewNameAndTouchesNothingWithout(t *testing.T) {
	s := newShell(t)
	config := s.config("", "allow_replace = true\nlifecycle { create_before_destroy = true }")
	s.write("main.tf", config)
	s.succeeds("apply", "-auto-approve")
	before := s.Objects()
	s.succeeds("taint", prod)
	s.applyFails("already has a cluster", "create_before_destroy needs a new name")
	if !slices.Equal(s.Objects(), before) {
		t.Errorf("the cloud has changed to %v", s.Objects())
	}
	s.write("main.tf", strings.Replace(config, `= "prod"`, `= "next"`, 1))
	s.succeeds("apply", "-auto-approve")
	if after := s.Objects(); len(after) != len(before) || slices.ContainsFunc(after, func(o simcloud.Object) bool { return slices.Contains(before, o) }) {
		t.Errorf("the new cluster should be all there is: %v", after)
	}
}

func TestCredentialsForAnotherProjectNeitherForgetNorDestroy(t *testing.T) {
	s := newShell(t)
	s.write("main.tf", strings.Replace(s.config("", ""), s.provider(), "", 1))
	s.succeeds("apply", "-auto-approve")
	state := s.read("terraform.tfstate")
	s.Set(s.AddUser("eve", "other"))
	s.applyFails("but the provider is signed in to project", "use credentials for the former")
	if out, err := s.try("destroy", "-auto-approve", "-refresh=false", "-target", prod); err == nil || !says("use credentials for the former").MatchString(out) {
		t.Errorf("the destroy should have failed:\n%s", out)
	}
	if key := privateKey.FindString(state); key == "" || !strings.Contains(s.read("terraform.tfstate"), key) {
		t.Error("the state has lost the keys")
	}
}

func TestMockReferencesPlanAndNeverApply(t *testing.T) {
	s := newShell(t)
	config := s.config("", "allow_replace = true") + serviceOnProd
	s.write("main.tf", config)
	s.succeeds("apply", "-auto-approve")
	built := s.Objects()
	for _, edit := range [][2]string{
		{`"node"`, `"mock-image"`},
		{`allow_replace = true`, "allow_replace = true\nfixed_subnet = \"mock\""},
		{`bay_cluster.prod.subnet_id`, `"00000000-0000-0000-0000-000000000000"`},
	} {
		s.write("main.tf", strings.Replace(config, edit[0], edit[1], 1))
		s.said(s.succeeds("plan", "-out=mock.tfplan"), "0 to destroy", "taken for a mock output")
		out, err := s.try("apply", "mock.tfplan")
		s.said(out, "Error", "taken for a mock output")
		s.equal("the apply's success, and the objects", []any{err == nil, s.Objects()}, []any{false, built})
		if out, err := s.try("plan", "-replace", prod, "-replace", webService); err == nil {
			t.Errorf("a replacement was planned with %s:\n%s", edit[1], out)
		}
	}
	s.write("main.tf", strings.Replace(config, `"node"`, `"nod"`, 1))
	if out, err := s.try("plan"); err == nil {
		t.Errorf("a misspelt image was planned:\n%s", out)
	}
}
