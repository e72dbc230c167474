package provider

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// A new argument that is on neither list would be lost by an import without a word.
func TestEveryArgumentIsImportedOrKnownToBeSecret(t *testing.T) {
	var private []string
	for prefix, fields := range map[string]attributes{"": clusterInputs, "template.": templateFields} {
		public := publicArguments
		if prefix != "" {
			public = public["template"]
		}
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			if _, listed := public[name]; !listed {
				private = append(private, prefix+name)
			}
		}
	}
	slices.Sort(private)
	want := []string{
		"api_proxy_url", "grafana", "proxy_credentials", "restore", "secret_files",
		"template.extra_ca_bundle", "template.files", "template.post_join_commands", "template.pre_join_commands",
	}
	if diff := cmp.Diff(want, private); diff != "" {
		t.Errorf("add a new argument to publicArguments, or here if it may hold a secret (-want +got):\n%s", diff)
	}
}
