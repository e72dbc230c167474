package acceptance

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func hasTrait(name string) bool {
	return slices.Contains(strings.Split(os.Getenv("BAY_TEST_TRAITS"), ","), name)
}

func needTrait(t *testing.T, name string) {
	t.Helper()
	if !hasTrait(name) {
		t.Skip("BAY_TEST_TRAITS lacks " + name)
	}
}

// onOVN reports whether the cloud's default Octavia provider is ovn.
func onOVN() bool { return hasTrait("ovn") || hasTrait("only-ovn") }
