package addon_test

import (
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/addon"
)

func TestExtendedResourcesAreRefusedWithTheirCause(t *testing.T) {
	for value, want := range map[string]string{
		"nvidia.com/gpu": "with its amount", "gpu=1": "no extended resource", "cpu=64": "no extended resource",
		"nvidia.com/gpu=-1": "with its amount", "nvidia.com/a gpu=1": "no extended resource", "a.com/b=1,a.com/b=2": "twice",
	} {
		if _, err := addon.ExtendedResources(value); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", value, err, want)
		}
	}
}
