package cloud

import "context"

// ServerGroup is a Nova server group. Its name is its ownership tag, as it has no other
// field for one.
type ServerGroup struct {
	ID       string   `json:"id"`
	OwnerTag OwnerTag `json:"name"`
	Members  []string `json:"members,omitempty"`
}

// Ownership implements Owned.
func (g ServerGroup) Ownership() OwnerTag { return g.OwnerTag }

// Identity implements Owned.
func (g ServerGroup) Identity() Named { return Named{ID: g.ID} }

// ListServerGroups lists the project's server groups.
func (c *Client) ListServerGroups(ctx context.Context) ([]ServerGroup, error) {
	return list[ServerGroup](ctx, c.nova, "os-server-groups", "server_groups", nil)
}

// CreateServerGroup makes a server group.
func (c *Client) CreateServerGroup(ctx context.Context, ownerTag OwnerTag, policy string) (ServerGroup, error) {
	return create[ServerGroup](ctx, c.nova, "creating the server group", "os-server-groups", "server_group", object{"name": ownerTag, "policies": []string{policy}})
}

// DeleteServerGroup removes a server group.
func (c *Client) DeleteServerGroup(ctx context.Context, g ServerGroup) error {
	return c.nova.remove(ctx, "deleting server group "+g.ID, "os-server-groups/"+g.ID)
}
