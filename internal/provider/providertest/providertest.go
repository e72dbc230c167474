// Package providertest lets Terraform start a test binary as the provider, with the simulated cloud's short waits.
package providertest

import (
	"context"
	"log"
	"os"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"

	"terraform.local/local/terraform-provider-bay/internal/provider"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

// Main runs a package's tests, unless it is Terraform that has started the program.
func Main(m *testing.M) {
	if os.Getenv("TF_PLUGIN_MAGIC_COOKIE") == "" {
		simtest.Main(m)
	} else if err := providerserver.Serve(context.Background(), provider.New("test", simtest.Tick), providerserver.ServeOpts{Address: provider.Address}); err != nil {
		log.Fatal(err)
	}
}
