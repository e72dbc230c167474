package simcloud

import (
	"net/http"
	"slices"
	"strconv"
)

const antiAffinity = "anti-affinity"

type serverGroup struct {
	resource
	policy, userID string
}

func (c *Cloud) serveServerGroups(s *service) {
	s.handle("GET /v2.1/os-server-groups", http.StatusOK, c.listServerGroups)
	s.handle("POST /v2.1/os-server-groups", http.StatusOK, c.createServerGroup)
	s.handle("GET /v2.1/os-server-groups/{id}", http.StatusOK, func(r *request) (any, error) {
		g, err := c.findServerGroup(r, r.id(), http.StatusNotFound)
		if err != nil {
			return nil, err
		}
		return object{"server_group": c.serverGroupView(r, g)}, nil
	})
	// A group with members can be deleted.
	s.handle("DELETE /v2.1/os-server-groups/{id}", http.StatusNoContent, func(r *request) (any, error) {
		g, err := c.findServerGroup(r, r.id(), http.StatusNotFound)
		if err == nil {
			c.serverGroups.remove(g.ID)
		}
		return nil, err
	})
}

func (c *Cloud) findServerGroup(r *request, id string, ifMissing int) (*serverGroup, error) {
	g, ok := c.serverGroups.get(id)
	if !ok || g.ProjectID != r.project {
		return nil, refuse(ifMissing, "Instance group %s could not be found.", id)
	}
	return g, nil
}

func (c *Cloud) groupMembers(g *serverGroup) []*server {
	return c.servers.where(func(s *server) bool { return s.group == g })
}

func (c *Cloud) serverGroupView(r *request, g *serverGroup) object {
	view := object{
		"id": g.ID, "name": g.Name, "project_id": g.ProjectID, "user_id": g.userID,
		"members": mapped(c.groupMembers(g), func(s *server) string { return s.ID }),
	}
	if r.microversion >= novaSinglePolicy {
		view["policy"], view["rules"] = g.policy, object{}
	} else {
		view["policies"], view["metadata"] = []string{g.policy}, object{}
	}
	return view
}

// listServerGroups ignores PageSize: this list has no links to follow.
func (c *Cloud) listServerGroups(r *request) (any, error) {
	groups := c.serverGroups.ownedBy(r.project)
	if offset, err := strconv.Atoi(r.URL.Query().Get("offset")); err == nil && offset > 0 {
		groups = groups[min(offset, len(groups)):]
	}
	if limit, err := strconv.Atoi(r.URL.Query().Get("limit")); err == nil && limit > 0 {
		groups = groups[:min(limit, len(groups))]
	}
	return object{"server_groups": mapped(groups, func(g *serverGroup) object { return c.serverGroupView(r, g) })}, nil
}

func (c *Cloud) createServerGroup(r *request) (any, error) {
	var in struct {
		Name     string   `json:"name"`
		Policies []string `json:"policies"`
		Policy   string   `json:"policy"`
	}
	if err := unwrap(r.body, "server_group", &in, unexpectedProperty); err != nil {
		return nil, err
	}
	switch single := r.microversion >= novaSinglePolicy; {
	case single && in.Policies != nil:
		return nil, unexpectedProperty("policies")
	case !single && in.Policy != "":
		return nil, unexpectedProperty("policy")
	case !single && len(in.Policies) == 1:
		in.Policy = in.Policies[0]
	}
	valid := []string{antiAffinity, "affinity"}
	if r.microversion >= novaSoftPolicies {
		valid = append(valid, "soft-anti-affinity", "soft-affinity")
	}
	if !slices.Contains(valid, in.Policy) {
		return nil, invalidField("policy", in.Policy, "is not one of the policies")
	}
	if err := checkNovaName(in.Name); err != nil {
		return nil, err
	}
	if c.overQuota("server_groups", len(c.serverGroups.ownedBy(r.project))+1) {
		return nil, refuse(http.StatusForbidden, "Quota exceeded, too many server groups.")
	}
	g := &serverGroup{resource: newResource(r.project, in.Name, "", nil), policy: in.Policy, userID: r.user.id}
	c.serverGroups.add(g)
	return object{"server_group": c.serverGroupView(r, g)}, nil
}

// hasHostFor reports whether the scheduler could place one more member of g, which may be nil.
func (c *Cloud) hasHostFor(g *serverGroup) bool {
	if g == nil || g.policy != antiAffinity {
		return true
	}
	placed := c.servers.where(func(s *server) bool { return s.group == g && s.placed() })
	return len(placed) < c.cfg.Hosts
}
