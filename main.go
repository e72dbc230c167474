// Command terraform-provider-bay is a Terraform provider for container clusters
// on OpenStack.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"

	"terraform.local/local/terraform-provider-bay/internal/provider"
)

// version is set by the linker in a release.
var version = "dev"

func main() {
	debug := flag.Bool("debug", false, "wait for a debugger, and print how Terraform can attach")
	showVersion := flag.Bool("version", false, "print the version")
	flag.Parse()
	if *showVersion {
		fmt.Println(version)
		return
	}

	options := providerserver.ServeOpts{Address: provider.Address, Debug: *debug}
	if err := providerserver.Serve(context.Background(), provider.New(version, time.Second), options); err != nil {
		log.Fatal(err)
	}
}
