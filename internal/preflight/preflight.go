// Package preflight finds out, without writing, what a cloud offers of that which clusters and services
// need. A plan reports each lack that concerns it, and the data source bay_cloud shows them all.
package preflight

import (
	"context"
	"slices"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Site is a project in a region, and perhaps a subnet that exists there.
type Site struct {
	*cloud.Client
	Subnet  cloud.Subnet
	Network cloud.Network
}

// On returns the site with a subnet.
func (s Site) On(ctx context.Context, subnet cloud.Subnet) (_ Site, err error) {
	s.Subnet = subnet
	s.Network, err = s.FindNetwork(ctx, subnet.NetworkID)
	return s, err
}

// Feature is something that not every cloud has.
type Feature struct {
	// Name is the feature's key in bay_cloud.
	Name string
	// summary and lack describe its absence, and lack also how it is to be had. {region} and {subnet} stand for those.
	summary, lack string
	// within is a feature without which this one cannot be asked about.
	within *Feature
	has    func(context.Context, Site) (bool, error)
}

// Finding says whether a site has a feature.
type Finding struct {
	Available bool
	// Summary and Detail are empty if it has.
	Summary, Detail string
}

// Find looks for the feature.
func (f *Feature) Find(ctx context.Context, site Site) (Finding, error) {
	if f.within != nil {
		if outer, err := f.within.Find(ctx, site); err != nil || !outer.Available {
			return outer, err
		}
	}
	if has, err := f.has(ctx, site); has || err != nil {
		return Finding{Available: true}, err
	}
	return Finding{Summary: f.summary, Detail: strings.NewReplacer("{region}", site.Region, "{subnet}", site.Subnet.ID).Replace(f.lack)}, nil
}

// Need is a feature that an argument asks for.
type Need struct {
	*Feature
	At spec.Path
	// Otherwise says how to do without it, if there is a way.
	Otherwise string
	// Soft means that its lack is only a warning.
	Soft bool
}

// Beyond returns the needs for features that none of those that are met has.
func Beyond(needs, met []Need) []Need {
	return slices.DeleteFunc(needs, func(need Need) bool {
		return slices.ContainsFunc(met, func(other Need) bool { return other.Feature == need.Feature })
	})
}

// Check returns a problem for each lack, however many needs it concerns.
func Check(ctx context.Context, site Site, needs ...Need) (problems spec.Problems, err error) {
	reported := map[Finding]bool{}
	for _, need := range needs {
		finding, err := need.Find(ctx, site)
		if err != nil {
			return problems, err
		}
		if !finding.Available && !reported[finding] {
			reported[finding] = true
			problems = append(problems, spec.Problem{
				Path: need.At, Summary: finding.Summary, Detail: strings.TrimSpace(finding.Detail + " " + need.Otherwise), Warning: need.Soft,
			})
		}
	}
	return problems, nil
}
