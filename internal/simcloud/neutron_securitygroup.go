package simcloud

import (
	"slices"
	"strings"
)

const defaultGroupName = "default"

type securityGroup struct {
	standardAttrs
	Stateful bool    `json:"stateful"`
	Rules    []*rule `json:"security_group_rules"`
}

type securityGroupCreate struct {
	creation
	Stateful *bool `json:"stateful"`
}

func (c *Cloud) serveSecurityGroups(s *service) {
	c.groups = collection[*securityGroup]{
		kind: "security_group", sample: &securityGroup{},
		notFoundKind: "SecurityGroupNotFound", notFound: "Security group %s does not exist",
		inUse: c.groupInUse, release: c.releaseGroup,
	}
	c.groups.serve(s)
	serveCreate(s, &c.groups, c.buildGroup, anyBulk)
	serveUpdate(s, &c.groups, func(_ *request, g *securityGroup, in texts) error {
		if g.automatic && in.Name != nil {
			return conflict("SecurityGroupCannotUpdateDefault", "Updating default security group not allowed.")
		}
		return nil
	})
}

func (c *Cloud) buildGroup(r *request, in securityGroupCreate) (*securityGroup, error) {
	g := &securityGroup{standardAttrs: in.attrs(r), Stateful: !c.cfg.StatelessGroups}
	if strings.EqualFold(g.Name, defaultGroupName) {
		return nil, conflict("SecurityGroupDefaultAlreadyExists", "Default security group already exists.")
	}
	if c.overQuota(c.rules.kind, len(c.rules.ownedBy(r.project))+len(etherTypes)) {
		return nil, conflict("OverQuota", "Quota exceeded for resources: ['%s'].", c.rules.kind)
	}
	assign(&g.Stateful, in.Stateful)
	c.addInitialRules(g, egress, "")
	return g, nil
}

func (c *Cloud) addDefaultGroup(project string) {
	g := &securityGroup{standardAttrs: newAttrs(project, defaultGroupName, "Default security group"), Stateful: true}
	g.automatic = true
	c.addInitialRules(g, egress, "")
	c.addInitialRules(g, ingress, g.ID)
	c.groups.add(g)
}

func (c *Cloud) defaultGroup(project string) *securityGroup {
	g, _ := c.groups.first(func(g *securityGroup) bool { return g.automatic && g.ProjectID == project })
	return g
}

func (c *Cloud) addInitialRules(g *securityGroup, direction, remoteGroup string) {
	for _, etherType := range etherTypes {
		ru := &rule{
			standardAttrs: newAttrs(g.ProjectID, "", ""),
			traffic:       traffic{GroupID: g.ID, Direction: direction, EtherType: etherType, RemoteGroup: nullable(remoteGroup)},
			group:         g,
		}
		ru.automatic = g.automatic
		c.rules.add(ru)
		g.Rules = append(g.Rules, ru)
	}
}

func (c *Cloud) groupInUse(g *securityGroup) error {
	if c.ports.has(func(p *port) bool { return slices.Contains(p.SecurityGroups, g.ID) }) {
		return conflict("SecurityGroupInUse", "Security Group %s in use.", g.ID)
	}
	if g.automatic {
		return conflict("SecurityGroupCannotRemoveDefault", "Insufficient rights for removing default security group.")
	}
	return nil
}

// releaseGroup also removes the rules of other groups that name g as their remote.
func (c *Cloud) releaseGroup(g *securityGroup) {
	for _, ru := range c.rules.where(func(ru *rule) bool { return ru.group == g || string(ru.RemoteGroup) == g.ID }) {
		c.rules.discard(ru)
	}
}
