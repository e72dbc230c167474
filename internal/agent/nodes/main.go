//go:build linux

// Command bay-nodes is the node controller. It runs on a cluster's masters, and scales and heals its workers
// between applies. docs/guides/autoscaling-design.md says how.
package main

import (
	"errors"
	"log"
	"os"
	"syscall"

	_ "golang.org/x/crypto/x509roots/fallback" // the image has no other files than programs
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"terraform.local/local/terraform-provider-bay/internal/agent/scaler"
	"terraform.local/local/terraform-provider-bay/internal/cluster"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("bay-nodes: ")
	if len(os.Args) != 2 {
		log.Fatal("give the file with the cluster's state")
	}
	err := scaler.Run(signals.SetupSignalHandler(), os.Args[1])
	if errors.Is(err, cluster.ErrApplied) {
		// Nothing that was decided before may be acted on, and Karpenter cannot be started twice in one process.
		log.Print("starting afresh, as ", err)
		err = syscall.Exec("/proc/self/exe", os.Args, os.Environ())
	}
	if err != nil {
		log.Fatal(err)
	}
}
