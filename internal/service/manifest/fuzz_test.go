package manifest_test

import (
	"os"
	"path/filepath"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/service"
	"terraform.local/local/terraform-provider-bay/internal/service/manifest"
)

func FuzzManifestIsRefusedWithAReasonOrWithinTheLimits(f *testing.F) {
	samples, _ := filepath.Glob("testdata/*.*")
	for _, name := range samples {
		text, err := os.ReadFile(name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(text))
	}
	f.Add("a: &a [*a]\n---\n{kind: List, items: [{kind: Service}]}")
	f.Fuzz(func(t *testing.T, text string) {
		s, problems := manifest.Parse(text, nil, false)
		for _, p := range problems {
			if p.Summary == "" || p.Detail == "" || len(p.Path) == 0 {
				t.Fatalf("the problem %v does not say what or where", p)
			}
		}
		if !problems.HasError() && (len(s.Ports) > service.MaxPorts || !manifest.Same(text, text)) {
			t.Fatalf("%v is accepted", s)
		}
	})
}
