package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"terraform.local/local/terraform-provider-bay/internal/provider"
	"terraform.local/local/terraform-provider-bay/tools/workspace"
)

const providerName = "bay"

// collapsed has, by resource, the attributes that only repeat another resource's
// arguments. tfplugindocs leaves out the fields of no type but "dynamic", so they
// are given that type, and are called objects again on the finished page.
var collapsed = map[string][]string{
	"bay_network_driver":   {"spec"},
	"bay_cluster_template": {"spec", "network_driver_spec"},
	"bay_cluster":          {"template"},
}

type object = map[string]any

// writeSchema saves the provider's schema under its short name, as tfplugindocs
// would not find it under its address.
func writeSchema(ctx context.Context, w *workspace.Workspace, file string) error {
	if err := os.WriteFile(filepath.Join(w.Dir, "main.tf"), []byte(workspace.Requirement), 0o600); err != nil {
		return err
	}
	text, err := workspace.Output(w.Command(ctx, "providers", "schema", "-json"))
	if err != nil {
		return err
	}
	var document object
	if err := json.Unmarshal([]byte(text), &document); err != nil {
		return fmt.Errorf("reading the schema: %w", err)
	}
	schema := descend(document, "provider_schemas", provider.Address)
	document["provider_schemas"] = object{providerName: schema}

	for resource, names := range collapsed {
		for _, name := range names {
			attribute := descend(schema, "resource_schemas", resource, "block", "attributes", name)
			if attribute == nil {
				return fmt.Errorf("the schema has no %s.%s", resource, name)
			}
			delete(attribute, "nested_type")
			attribute["type"] = "dynamic"
		}
	}

	data, err := json.Marshal(document)
	if err != nil {
		return err
	}
	return os.WriteFile(file, data, 0o600)
}

// descend returns the object at a path, or nil.
func descend(o object, path ...string) object {
	for _, key := range path {
		o, _ = o[key].(object)
	}
	return o
}
