package model

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// Clash is a range of pods or Services that an existing router has no room for, with the label that sets it.
type Clash struct{ Label, Message string }

// Clashes passes over what a cluster of this name has, as that is replaced or cleared first.
func (s Spec) Clashes(taken []cloud.TakenRange) (clashes []Clash) {
	ofCluster := func(r cloud.TakenRange) bool {
		return slices.Contains([]string{Kind, cloud.AgentKind}, r.OwnerTag.Kind)
	}
	for _, wanted := range s.Settings.PodAndServiceRanges() {
		other, found := lo.Find(taken, func(r cloud.TakenRange) bool {
			ours := (ofCluster(r) && r.OwnerTag.Name == s.Settings.Name) || r.ID == s.ExistingSubnet.ID || r.ID == s.ExistingSubnet.IPv6.ID
			return !ours && r.CIDR.Overlaps(wanted.CIDR)
		})
		if !found {
			continue
		}
		whose, otherwise := "subnet "+lo.CoalesceOrEmpty(other.Name, other.ID), ""
		if ofCluster(other) {
			whose, otherwise = "cluster "+other.OwnerTag.Name, ", or destroy that cluster first"
		}
		clashes = append(clashes, Clash{wanted.Label, fmt.Sprintf("The %s %s overlaps %s of %s, on the same router. Choose another with the label %s%s.",
			wanted.Of, wanted.CIDR, other.CIDR, whose, wanted.Label, otherwise)})
	}
	return clashes
}
