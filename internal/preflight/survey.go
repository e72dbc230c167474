package preflight

import (
	"context"
	"errors"
	"slices"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// Report is all that can be found out. Its lists are sorted, and never nil.
type Report struct {
	// Findings has one for each feature, by its name.
	Findings                                map[string]Finding
	Providers, ExternalNetworks, DNSServers []string
}

// Survey looks for every feature. Those of a subnet need its name or ID.
func Survey(ctx context.Context, client *cloud.Client, subnet string) (Report, error) {
	site, features := Site{Client: client}, cloudFeatures
	if subnet != "" {
		found, err := client.FindSubnet(ctx, "", subnet)
		if err == nil {
			site, err = site.On(ctx, found)
		}
		if err != nil {
			return Report{}, err
		}
		features = Features
	}
	findings := map[string]Finding{}
	for _, f := range features {
		var err error
		if findings[f.Name], err = f.Find(ctx, site); err != nil {
			return Report{}, err
		}
	}
	var providers []cloud.Named
	var providersErr error
	if findings[LoadBalancers.Name].Available {
		providers, providersErr = client.BalancerProviders(ctx)
	}
	networks, networksErr := client.ExternalNetworks(ctx)
	subnets, subnetsErr := client.SubnetsOf(ctx, "")
	servers := lo.Uniq(lo.FlatMap(subnets, func(s cloud.Subnet, _ int) []string { return s.DNSServers }))
	slices.Sort(servers)
	return Report{findings, sortedIDs(providers), sortedIDs(networks), servers}, errors.Join(providersErr, networksErr, subnetsErr)
}

func sortedIDs(all []cloud.Named) []string {
	ids := lo.Map(all, func(n cloud.Named, _ int) string { return n.ID })
	slices.Sort(ids)
	return ids
}
