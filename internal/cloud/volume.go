package cloud

import (
	"context"
	"net/http"
)

// Volume is a Cinder volume.
type Volume struct {
	Named
	Status   string            `json:"status"`
	SizeGiB  int               `json:"size"`
	Metadata map[string]string `json:"metadata"`
}

// The states of a volume that the provider acts on.
const (
	VolumeAvailable = "available"
	VolumeFailed    = "error"
	VolumeDeleting  = "deleting"
)

// ListVolumes lists the project's volumes.
func (c *Client) ListVolumes(ctx context.Context) ([]Volume, error) {
	return list[Volume](ctx, c.cinder, "volumes/detail", "volumes", nil)
}

// DeleteVolume starts to delete a volume. Cinder refuses one that is attached or has snapshots.
func (c *Client) DeleteVolume(ctx context.Context, v Volume) error {
	return c.cinder.remove(ctx, "deleting volume "+v.ID+" ("+v.Name+")", "volumes/"+v.ID)
}

// TagVolume writes an ownership tag into a volume's metadata. Nova, which makes a server's volumes, takes none for them.
func (c *Client) TagVolume(ctx context.Context, v Volume, ownerTag OwnerTag) error {
	return c.cinder.send(ctx, request{
		doing: "tagging volume " + v.ID, method: http.MethodPost, repeatable: true,
		path: "volumes/" + v.ID + "/metadata", body: object{"metadata": object{ownerTagKey: ownerTag}},
	}, nil)
}

// VolumeTypes lists Cinder's volume types.
func (c *Client) VolumeTypes(ctx context.Context) ([]Named, error) {
	return list[Named](ctx, c.cinder, "types", "volume_types", nil)
}

// VolumeZones lists Cinder's availability zones.
func (c *Client) VolumeZones(ctx context.Context) ([]Named, error) { return listZones(ctx, c.cinder) }
