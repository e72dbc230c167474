package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

const (
	volumeClusterKey = "cinder.csi.openstack.org/cluster"
	// detachPolls gives Cinder the time to learn that a volume's server is gone.
	detachPolls = 30
	// survivorPolls is how long a volume may stay available before Nova is taken to have given up on it.
	survivorPolls = 3
)

func (r *run) madeVolumes(ctx context.Context) ([]cloud.Volume, error) {
	all, err := r.Cloud.ListVolumes(ctx)
	return slices.DeleteFunc(all, func(v cloud.Volume) bool { return v.Metadata[volumeClusterKey] != r.record.Owner.ID }), err
}

func (r *run) clearVolumes(ctx context.Context) error {
	if !r.Cloud.HasVolumes() {
		return nil
	}
	if r.DeleteVolumes {
		return r.deleteVolumes(ctx)
	}
	if volumes, err := r.madeVolumes(ctx); err != nil {
		r.Warn("The cluster may have left volumes", "They are kept, and cannot be named after "+err.Error())
	} else if len(volumes) > 0 {
		r.Warn("The cluster's volumes are kept", fmt.Sprintf("It has made them for its claims:%s\n\nEach has %s=%s in its metadata. Delete those whose data is not wanted.",
			bullets(describeVolumes(volumes)), volumeClusterKey, r.record.Owner.ID))
	}
	return nil
}

func (r *run) deleteVolumes(ctx context.Context) error {
	refusals, polls := map[string]error{}, 0
	return r.Poll(ctx, func() (string, error) {
		volumes, err := r.madeVolumes(ctx)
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
				refusals[v.ID] = r.Cloud.DeleteVolume(ctx, v)
			}
		}
		if len(failures) == len(volumes) {
			return "", errors.Join(failures...)
		}
		return wordsIf(len(volumes), "%s to be deleted", "volume"), nil
	})
}

func describeVolumes(volumes []cloud.Volume) []string {
	lines := make([]string, len(volumes))
	for i, v := range volumes {
		lines[i] = fmt.Sprintf("%s (%s, %d GiB)", v.ID, v.Name, v.SizeGiB)
	}
	return lines
}

// nodeVolumes returns, by ID, the roles of the volumes that are to go with their servers.
func (v view) nodeVolumes() map[string]string {
	roles := map[string]string{}
	for _, server := range v.seen.Servers.All() {
		for _, volume := range server.Volumes {
			if volume.GoesWithServer {
				roles[volume.ID] = server.OwnerMark().Role
			}
		}
	}
	return roles
}

// nameSurvivors warns of those that have outlived their servers, and marks them. Nova tries once to delete each, and tells nobody.
func (r *run) nameSurvivors(ctx context.Context, roles map[string]string) {
	if len(roles) == 0 || !r.Cloud.HasVolumes() {
		return
	}
	var left []cloud.Volume
	polls := 0
	err := r.Poll(ctx, func() (_ string, err error) {
		left, err = r.Cloud.ListVolumes(ctx)
		left = slices.DeleteFunc(left, func(v cloud.Volume) bool { return roles[v.ID] == "" || v.Status == cloud.VolumeDeleting })
		if polls++; polls > survivorPolls {
			return "", err
		}
		return wordsIf(len(left), "%s to go with their servers", "volume"), err
	})
	if err != nil {
		r.Warn("Nodes may have left volumes", "They cannot be looked for after "+err.Error())
		return
	}
	for _, v := range left {
		_ = r.Cloud.MarkVolume(ctx, v, r.mark(roles[v.ID])) // the warning names it in any case
		r.Warn("Volume "+v.ID+" has outlived "+nodeName(roles[v.ID]), fmt.Sprintf(
			"It has %d GiB, and its status is %s. Cinder does not delete a volume that has snapshots. Delete those, and then the volume, if they are not wanted.", v.SizeGiB, v.Status))
	}
}
