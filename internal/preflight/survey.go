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
	// Unchecked has the failures of services that not every cluster needs. Their features count as available.
	Unchecked []error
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
	report := Report{Findings: map[string]Finding{}}
	// One failure stands for a whole service, whose every call would take as long to fail.
	down := map[*Feature]bool{}
	for _, f := range features {
		finding, err := Finding{Available: true}, error(nil)
		if !down[f.root()] {
			finding, err = f.Find(ctx, site)
		}
		if err != nil && (f.root() == f || ctx.Err() != nil) {
			return Report{}, err
		} else if err != nil {
			down[f.root()], report.Unchecked = true, append(report.Unchecked, err)
		}
		report.Findings[f.Name] = finding
	}
	var providers []cloud.Named
	if report.Findings[LoadBalancers.Name].Available && !down[LoadBalancers.root()] {
		var err error
		if providers, err = client.BalancerProviders(ctx); err != nil {
			report.Unchecked = append(report.Unchecked, err)
		}
	}
	networks, networksErr := client.ExternalNetworks(ctx)
	subnets, subnetsErr := client.SubnetsOf(ctx, "")
	report.Providers, report.ExternalNetworks = sortedIDs(providers), sortedIDs(networks)
	report.DNSServers = lo.Uniq(lo.FlatMap(subnets, func(s cloud.Subnet, _ int) []string { return s.DNSServers }))
	slices.Sort(report.DNSServers)
	return report, errors.Join(networksErr, subnetsErr)
}

// root is the catalog's entry for a feature of an optional service, and otherwise the feature itself.
func (f *Feature) root() *Feature {
	if f.within == nil {
		return f
	}
	return f.within.root()
}

func sortedIDs(all []cloud.Named) []string {
	ids := lo.Map(all, func(n cloud.Named, _ int) string { return n.ID })
	slices.Sort(ids)
	return ids
}
