package provider

import (
	"cmp"
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"terraform.local/local/terraform-provider-bay/internal/cluster/certs"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	authorityHelp = "The `authority` of a `bay_cluster`."
	ownKeysHelp   = "The cluster's keys, if it has `key_storage = \"none\"`."
)

var authorityInputs = attributes{
	"authority": schema.StringAttribute{Required: true, WriteOnly: true, Sensitive: true, MarkdownDescription: authorityHelp},
	"keys_wo":   keysSchema(ownKeysHelp),
}

// authorityArguments are those of whatever acts for a cluster.
type authorityArguments struct {
	Authority string        `json:"authority"`
	Keys      *keyArguments `json:"keys_wo"`
}

func (a authorityArguments) authority(unknown spec.Unknowns, problems *spec.Problems) (authority certs.Authority, supplied engine.CAs) {
	if at := (spec.Path{"authority"}); unknown.Known(at) {
		if err := decodeRecord([]byte(a.Authority), certs.AuthorityFormat, &authority); err != nil || authority.Keys.ID() == "" {
			problems.Errorf(at, "Invalid value", "This is not the authority of a cluster, or it is from a later release of the provider. Write `authority = bay_cluster.<name>.authority`.")
		}
	}
	return authority, a.Keys.read("keys_wo", unknown, problems)
}

// needKubernetes refuses the authority of another engine's cluster.
func (a authorityArguments) needKubernetes(unknown spec.Unknowns, problems *spec.Problems, instead string) {
	if authority, _ := a.authority(unknown, problems); cmp.Or(authority.Engine, spec.Kubernetes) != spec.Kubernetes {
		problems.Errorf(spec.Path{"authority"}, "Not a Kubernetes cluster", "Cluster %s runs %s. %s", authority.Owner.Name, authority.Engine, instead)
	}
}

// unlock returns the cluster's keys, once the arguments have been validated with all values known.
func (a authorityArguments) unlock(ctx context.Context, c *connection, diags *diag.Diagnostics) (certs.Authority, engine.Keys) {
	authority, supplied := a.authority(nil, new(spec.Problems))
	if diags.HasError() {
		return authority, engine.Keys{}
	}
	keys, err := authority.Unlock(ctx, supplied, c.client)
	failed(diags, "Cannot get the keys of cluster "+authority.Owner.Name, err)
	return authority, keys
}
