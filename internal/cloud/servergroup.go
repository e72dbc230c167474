package cloud

import (
	"context"
	"errors"
	"net/http"
	"strings"
)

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

// RefusedForGroup reports whether a quota or a policy on server groups is why Nova has refused. Only its words tell.
func RefusedForGroup(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Status == http.StatusForbidden && strings.Contains(e.Message, "group")
}

// CreateServerGroup makes a server group.
func (c *Client) CreateServerGroup(ctx context.Context, ownerTag OwnerTag, policy string) (ServerGroup, error) {
	return createIn[ServerGroup](ctx, c, ServerGroups, "the server group", object{"name": ownerTag, "policies": []string{policy}})
}
