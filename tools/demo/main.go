// Command demo plans, applies and destroys examples/cluster with the real
// Terraform: on the simulated cloud, or on the one that OS_CLOUD names.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	// Terraform gets an interrupt too, and needs the cloud until it has wound down.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if cloud := os.Getenv("OS_CLOUD"); cloud != "" {
		err = onRealCloud(ctx, cloud)
	} else {
		err = onSimulatedCloud(ctx)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func heading(text string) {
	fmt.Printf("\n==> %s\n", text)
}
