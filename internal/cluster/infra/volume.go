package infra

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
)

const (
	volumeClusterKey = "cinder.csi.openstack.org/cluster"
	// detachPolls gives Cinder the time to learn that a volume's server is gone.
	detachPolls = 30
	// survivorPolls is how long a volume may stay available before Nova is taken to have given up on it.
	survivorPolls = 3
)

func madeVolumes(ctx context.Context, e *task.Env) ([]cloud.Volume, error) {
	all, err := e.Cloud.ListVolumes(ctx)
	return slices.DeleteFunc(all, func(v cloud.Volume) bool { return v.Metadata[volumeClusterKey] != e.State.Owner.ID }), err
}

func clearVolumes(ctx context.Context, e *task.Env) error {
	if !e.Cloud.HasVolumes() {
		return nil
	}
	nameSurvivors(ctx, e, e.InFlight.NodeVolumes)
	if e.DeleteVolumes {
		return deleteVolumes(ctx, e)
	}
	if volumes, err := madeVolumes(ctx, e); err != nil {
		e.Warn("The cluster may have left volumes", "They are kept, and cannot be named after "+err.Error())
	} else if len(volumes) > 0 {
		e.Warn("The cluster's volumes are kept", fmt.Sprintf("It has made them for its claims:%s\n\nEach has %s=%s in its metadata. Delete those whose data is not wanted.",
			phrase.Bullets(describeVolumes(volumes)), volumeClusterKey, e.State.Owner.ID))
	}
	return nil
}

func deleteVolumes(ctx context.Context, e *task.Env) error {
	refusals, polls := map[string]error{}, 0
	return e.Poll(ctx, func() (string, error) {
		volumes, err := madeVolumes(ctx, e)
		if err != nil {
			return "", err
		}
		polls++
		var failures []error
		for _, v := range volumes {
			switch {
			case v.Status == cloud.VolumeDeleting: // even after a refusal, which may be that of a second try
			case refusals[v.ID] != nil:
				failures = append(failures, refusals[v.ID])
			case polls > detachPolls:
				failures = append(failures, fmt.Errorf("volume %s (%s) is still %s, so a server outside the cluster may be using it. To keep it, turn delete_volumes off; otherwise detach it or have its state reset. Then destroy again", v.ID, v.Name, v.Status))
			case v.Status == cloud.VolumeAvailable || v.Status == cloud.VolumeFailed:
				refusals[v.ID] = deleted(e, volume, v.ID, e.Cloud.DeleteVolume(ctx, v))
			}
		}
		if len(failures) == len(volumes) {
			return "", errors.Join(failures...)
		}
		return phrase.Pending(len(volumes), "volume", "to be deleted"), nil
	})
}

func describeVolumes(volumes []cloud.Volume) []string {
	return lo.Map(volumes, func(v cloud.Volume, _ int) string { return fmt.Sprintf("%s (%s, %d GiB)", v.ID, v.Name, v.SizeGiB) })
}

// NodeVolumes returns, by ID, the roles of the volumes that are to go with their servers.
func NodeVolumes(c *model.Cluster) map[string]string {
	roles := map[string]string{}
	for _, server := range c.Observed.Servers.All() {
		for _, volume := range server.Volumes {
			if volume.GoesWithServer {
				roles[volume.ID] = server.Ownership().Role
			}
		}
	}
	return roles
}

// nameSurvivors warns of those that have outlived their servers, and tags them. Nova tries once to delete each, and tells nobody.
func nameSurvivors(ctx context.Context, e *task.Env, roles map[string]string) {
	if len(roles) == 0 {
		return
	}
	var left []cloud.Volume
	polls := 0
	err := e.Poll(ctx, func() (_ string, err error) {
		left, err = e.Cloud.ListVolumes(ctx)
		left = slices.DeleteFunc(left, func(v cloud.Volume) bool { return roles[v.ID] == "" || v.Status == cloud.VolumeDeleting })
		if polls++; polls > survivorPolls {
			return "", err
		}
		return phrase.Pending(len(left), "volume", "to go with their servers"), err
	})
	if err != nil {
		e.Warn("Nodes may have left volumes", "They cannot be looked for after "+err.Error())
		return
	}
	for _, v := range left {
		_ = e.Cloud.TagVolume(ctx, v, e.TagFor(roles[v.ID])) // the warning names it in any case
		e.Warn("Volume "+v.ID+" has outlived "+model.NodeName(cloud.Object{OwnerTag: e.TagFor(roles[v.ID])}), fmt.Sprintf(
			"It has %d GiB, and its status is %s. Cinder does not delete a volume that has snapshots. Delete those, and then the volume, if they are not wanted.", v.SizeGiB, v.Status))
	}
}
