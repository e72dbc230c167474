// Command terraform-provider-bay is a Terraform provider for container clusters
// on OpenStack.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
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

	if err := quietFramework(); err != nil {
		log.Fatal(err)
	}
	options := providerserver.ServeOpts{Address: provider.Address, Debug: *debug}
	if err := providerserver.Serve(context.Background(), provider.New(version, time.Second), options); err != nil {
		log.Fatal(err)
	}
}

// quietFramework keeps the framework from logging what Terraform would drop. Left alone it traces
// every value in a state, in time that grows with the square of their number.
func quietFramework() error {
	const level = "TF_LOG_SDK_FRAMEWORK"
	return os.Setenv(level, cmp.Or(os.Getenv(level), os.Getenv("TF_LOG_SDK"), os.Getenv("TF_LOG_PROVIDER"), os.Getenv("TF_LOG"), "OFF"))
}
