package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"terraform.local/local/terraform-provider-bay/tools/workspace"
)

// example is a copy of examples/cluster with its variables set.
type example struct {
	*workspace.Workspace
}

func newExample(ctx context.Context, dir string, variables map[string]any) (example, error) {
	heading("Building the provider")
	w, err := workspace.New(ctx, dir)
	if err != nil {
		return example{}, err
	}
	return example{w}, errors.Join(w.CopyExample("cluster"), w.SetVariables(variables))
}

// run shows a Terraform command and its output.
func (e example) run(ctx context.Context, args ...string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	line := filepath.Base(e.Terraform) + " " + strings.Join(args, " ")
	heading(line)
	// Every command warns that the provider is a local build.
	options := []string{args[0], "-compact-warnings"}
	if info, err := os.Stdout.Stat(); err != nil || info.Mode()&os.ModeCharDevice == 0 {
		options = append(options, "-no-color")
	}
	cmd := e.Command(ctx, append(options, args[1:]...)...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", line, err)
	}
	return nil
}

func (e example) plan(ctx context.Context) error {
	return e.run(ctx, "plan", "-out=create.tfplan")
}

// apply builds what was planned, and checks that nothing is then left to do.
func (e example) apply(ctx context.Context) error {
	if err := e.run(ctx, "apply", "create.tfplan"); err != nil {
		return err
	}
	if err := e.run(ctx, "plan", "-detailed-exitcode"); err != nil {
		return fmt.Errorf("the second plan should have been empty: %w", err)
	}
	return nil
}

func (e example) destroy(ctx context.Context) error {
	return e.run(ctx, "destroy", "-auto-approve")
}

// describe returns the cluster's outputs as a table.
func (e example) describe(ctx context.Context) (string, error) {
	text, err := workspace.Output(e.Command(ctx, "output", "-json"))
	if err != nil {
		return "", err
	}
	var outputs struct {
		API    struct{ Value string } `json:"api_address"`
		Health struct{ Value string } `json:"health_status"`
		Nodes  struct{ Value []map[string]string }
	}
	if err := json.Unmarshal([]byte(text), &outputs); err != nil {
		return "", fmt.Errorf("reading the outputs: %w", err)
	}
	rows := []string{"NODE\tGROUP\tADDRESS\tSERVER"}
	for _, node := range outputs.Nodes.Value {
		rows = append(rows, strings.Join([]string{node["name"], node["group"], node["private_address"], node["server_id"]}, "\t"))
	}
	return fmt.Sprintf("The cluster is %s, with its API at %s.\n\n%s", outputs.Health.Value, outputs.API.Value, table(rows)), nil
}

// table aligns rows whose cells have tabs between them.
func table(rows []string) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(w, "  "+row)
	}
	_ = w.Flush() // A Builder takes every write.
	return text.String()
}
