package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simnode"
)

func onSimulatedCloud(ctx context.Context) error {
	fmt.Println("This demo runs on a simulated OpenStack inside this process. It needs no account and boots no machine.")
	world, err := simnode.Start(simcloud.Config{})
	if err != nil {
		return err
	}
	defer world.Close()

	dir, err := os.MkdirTemp("", "bay-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	e, err := newExample(ctx, dir, map[string]any{"name": "demo", "image": "node", "api_proxy_url": world.ProxyURL()})
	if err != nil {
		return err
	}
	// Nothing of the caller's may lead the provider away from loopback.
	e.Unset(simcloud.LeadsElsewhere)
	e.Set(world.Env())

	if err := e.plan(ctx); err != nil {
		return err
	}
	if err := e.apply(ctx); err != nil {
		return err
	}
	cluster, err := e.describe(ctx)
	if err != nil {
		return err
	}
	built := world.Objects()
	if err := e.destroy(ctx); err != nil {
		return err
	}
	if left := world.Objects(); len(left) > 0 {
		return fmt.Errorf("destroy left objects in the cloud:\n%s", byKind(left))
	}

	heading("What was built")
	fmt.Printf("%s\n%s\n", cluster, byKind(built))
	fmt.Printf(`The second plan was empty. Destroy removed all %d objects, and nothing is left in the cloud.

No machine was booted. Terraform and the provider were real; OpenStack, the nodes and the
Kubernetes API were simulated. For a real cluster:

  OS_CLOUD=<entry of clouds.yaml> BAY_TEST_IMAGE=<image> make demo
`, len(built))
	return nil
}

// byKind returns a table of how many objects of each kind there are, and their names.
func byKind(objects []simcloud.Object) string {
	counts, names := map[string]int{}, map[string][]string{}
	for _, o := range objects {
		counts[o.Kind]++
		if o.Name != "" {
			names[o.Kind] = append(names[o.Kind], o.Name)
		}
	}
	rows := []string{"KIND\tCOUNT\tNAMES"}
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		rows = append(rows, fmt.Sprintf("%s\t%d\t%s", kind, counts[kind], strings.Join(names[kind], ", ")))
	}
	return table(rows)
}
