package watcher

import (
	"context"
	"fmt"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

const lastTag = 4094

// addToTrunk takes the tags in a round, as a pod may still listen on one whose port has gone.
func (w *watcher) addToTrunk(ctx context.Context, s stock, portIDs []string) error {
	trunk, all := s.trunk, lo.RangeFrom(1, lastTag)
	taken := append(lo.Map(trunk.SubPorts, func(s cloud.SubPort, _ int) int { return s.VLAN }), s.tags...)
	free := lo.Without(append(all[s.latestTag:], all[:s.latestTag]...), taken...)
	if len(free) < len(portIDs) {
		return fmt.Errorf("trunk %s has no VLAN left; remove the sub-ports that are not pods'", trunk.Name)
	}
	w.Log(ctx, fmt.Sprintf("Adding %d ports to trunk %s", len(portIDs), trunk.Name))
	return w.cloud.AddSubPorts(ctx, trunk, lo.Map(portIDs, func(id string, i int) cloud.SubPort { return cloud.SubPort{PortID: id, VLAN: free[i]} }))
}

// takeOffOtherTrunks lists them all, as a port does not say which carries it.
func (w *watcher) takeOffOtherTrunks(ctx context.Context, portID string) error {
	trunks, err := cloud.List[cloud.Trunk](ctx, w.cloud, cloud.Trunks)
	if from, found := lo.Find(trunks, func(t cloud.Trunk) bool { return t.OwnerTag.Owner == w.Cluster && t.Carries(portID) }); found {
		w.Log(ctx, "Taking port "+portID+" off trunk "+from.Name)
		return w.cloud.RemoveSubPorts(ctx, from, portID)
	}
	return err
}
