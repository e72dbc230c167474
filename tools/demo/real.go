package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"terraform.local/local/terraform-provider-bay/tools/workspace"
)

func onRealCloud(ctx context.Context, cloud string) error {
	// A name of its own, so that the demo cannot take over anyone's cluster.
	name := "demo-" + strings.ToLower(rand.Text()[:6])
	variables, err := realVariables(name)
	if err != nil {
		return err
	}
	// Not a temporary directory: the state must last as long as the cluster does.
	checkout, err := workspace.Checkout(ctx)
	if err != nil {
		return err
	}
	dir := filepath.Join(checkout, ".demo", name)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}

	keep := os.Getenv("KEEP") == "1"
	fate := "It is destroyed at the end; KEEP=1 would keep it."
	if keep {
		fate = "It is kept, as KEEP=1."
	}
	fmt.Printf(`This demo builds a REAL cluster, %s, on the cloud %q: three servers from the image %q,
a network, a router, security groups, a load balancer and a floating IP.
%s Its state is in %s.
`, name, cloud, variables["image"], fate, dir)

	e, err := newExample(ctx, dir, variables)
	if err == nil {
		err = e.plan(ctx)
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}

	terraform := fmt.Sprintf("OS_CLOUD=%s TF_CLI_CONFIG_FILE=%s %s -chdir=%s", quote(cloud), quote(e.CLIConfig), quote(e.Terraform), quote(dir))
	fmt.Printf("\nShould this run be cut short, remove what it made with:\n  %s destroy\n", terraform)

	var cluster string
	if err = e.apply(ctx); err == nil {
		cluster, err = e.describe(ctx)
	}
	destroyed := false
	if !keep && ctx.Err() == nil {
		destroyErr := e.destroy(ctx)
		destroyed, err = destroyErr == nil, errors.Join(err, destroyErr)
	}
	if cluster != "" {
		heading("What was built")
		fmt.Print(cluster)
	}
	if destroyed {
		fmt.Println("\nThe cluster has been destroyed.")
		return errors.Join(err, os.RemoveAll(dir))
	}
	fmt.Printf("\nWhat was made is still in the cloud. To use it, and to remove it:\n  %[1]s output -raw kubeconfig\n  %[1]s destroy\n", terraform)
	return errors.Join(err, context.Cause(ctx))
}

// realVariables reads the variables that also describe a cloud to the acceptance tests.
func realVariables(name string) (map[string]any, error) {
	variables := map[string]any{"name": name}
	for _, variable := range []string{"image", "flavor", "master_flavor", "external_network"} {
		if value := os.Getenv("BAY_TEST_" + strings.ToUpper(variable)); value != "" {
			variables[variable] = value
		}
	}
	if variables["image"] == nil {
		return nil, errors.New(`OS_CLOUD is set, so the demo would build a real cluster, but it has no image for the nodes.
Set BAY_TEST_IMAGE to an image that has kubeadm, or to a stock Debian or Ubuntu cloud image.
Optional: BAY_TEST_FLAVOR, BAY_TEST_MASTER_FLAVOR, BAY_TEST_EXTERNAL_NETWORK, BAY_TEST_LABELS (JSON).
For the simulated cloud, unset OS_CLOUD`)
	}
	if text := os.Getenv("BAY_TEST_LABELS"); text != "" {
		var labels map[string]any
		if err := json.Unmarshal([]byte(text), &labels); err != nil {
			return nil, fmt.Errorf(`BAY_TEST_LABELS must be a JSON object such as {"kube_tag":"v1.36.8"}: %w`, err)
		}
		variables["labels"] = labels
	}
	return variables, nil
}

// quote makes text one word for a shell.
func quote(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
