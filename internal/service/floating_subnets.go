package service

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// SubnetFilter is how cloud-provider-openstack's annotations choose among an external network's subnets.
type SubnetFilter struct {
	ID string `json:"id,omitempty"`
	// Name is a glob, or after ~ a regular expression. Tags has commas, and needs all of them after &. A leading ! negates either.
	Name string `json:"name,omitempty"`
	Tags string `json:"tags,omitempty"`
}

func (f SubnetFilter) matches(s cloud.Subnet) (bool, error) {
	pattern, notNamed := strings.CutPrefix(f.Name, "!")
	named, err := path.Match(cmp.Or(pattern, "*"), s.Name)
	if expression, is := strings.CutPrefix(pattern, "~"); is {
		named, err = regexp.MatchString("^(?:"+expression+")$", s.Name)
	}
	list, notTagged := strings.CutPrefix(f.Tags, "!")
	list, all := strings.CutPrefix(list, "&")
	tags := lo.Map(strings.Split(list, ","), func(tag string, _ int) string { return strings.TrimSpace(tag) })
	tagged := list == "" || lo.Ternary(all, lo.Every(s.Tags, tags), lo.Some(s.Tags, tags))
	return s.CIDR.Addr().Is4() && named != notNamed && tagged != notTagged, err
}

// floatingSubnets takes an ID as it is, since a project may not see an external network's subnets.
func (r *resolver) floatingSubnets(ctx context.Context, networkID string) (ids []string) {
	filter, was := r.service.FloatingSubnets, r.record.Applied
	switch {
	case filter == SubnetFilter{} || networkID == "":
		return nil
	case filter.ID != "":
		return []string{filter.ID}
	case filter == r.record.References.FloatingSubnets && networkID == was.ExternalNetworkID:
		return was.FloatingSubnetIDs
	}
	all, err := r.cloud.AllSubnetsOf(ctx, networkID)
	if !r.found("manifest", err) {
		return nil
	}
	for _, subnet := range all {
		if matches, err := filter.matches(subnet); err != nil {
			r.Errorf(spec.Path{"manifest"}, "Invalid annotation", "floating-subnet is no pattern: %s.", err)
			return nil
		} else if matches {
			ids = append(ids, subnet.ID)
		}
	}
	if slices.Sort(ids); len(ids) == 0 {
		r.Errorf(spec.Path{"manifest"}, "No such floating subnet", "Of the %d subnets that the project sees on the external network, none matches floating-subnet and floating-subnet-tags. "+
			"Correct those, or name one in floating-subnet-id.", len(all))
	}
	return ids
}
