package simcloud

import (
	"cmp"
	"math"
	"net/http"
	"path"
	"regexp"
	"slices"
)

const policyLabel = "L7Policy"

type policy struct {
	part
	Action       string   `json:"action"`
	ListenerID   string   `json:"listener_id"`
	Position     int      `json:"position"`
	PoolID       nullable `json:"redirect_pool_id"`
	Prefix       nullable `json:"redirect_prefix"`
	RedirectCode *int     `json:"redirect_http_code"`

	listener *listener
	rules    []policyRule
}

type policyRule struct {
	Type       string `json:"type"`
	Comparison string `json:"compare_type"`
	Value      string `json:"value"`
	Invert     bool   `json:"invert"`
}

type policySettings struct {
	partSettings
	Action       string `json:"action"`
	Position     *int   `json:"position"`
	PoolID       string `json:"redirect_pool_id"`
	Prefix       string `json:"redirect_prefix"`
	RedirectCode int    `json:"redirect_http_code"`
}

// policyCreate is a policy within a populated create.
type policyCreate struct {
	policySettings
	Pool  struct{ Name string } `json:"redirect_pool"`
	Rules []policyRule          `json:"rules"`
}

func (c *Cloud) servePolicies(s *service) {
	const at = " /v2.0/lbaas/l7policies"
	s.handle("GET"+at, http.StatusOK, func(r *request) (any, error) {
		return listParts(c, r, "l7policie", c.policies.ownedBy(r.project), &policy{})
	})
	s.handle("GET"+at+"/{id}", http.StatusOK, func(r *request) (any, error) {
		p, err := findPart(r, &c.policies, policyLabel, r.id())
		return object{"l7policy": p}, err
	})
	s.handle("GET"+at+"/{id}/rules", http.StatusOK, func(r *request) (any, error) {
		p, err := findPart(r, &c.policies, policyLabel, r.id())
		if err != nil {
			return nil, err
		}
		return object{"rules": orEmpty(p.rules)}, nil
	})
	s.handle("POST"+at, http.StatusCreated, c.createPolicy)
	s.handle("POST"+at+"/{id}/rules", http.StatusCreated, c.createPolicyRule)
	s.handle("PUT"+at+"/{id}", http.StatusOK, c.updatePolicy)
	s.handle("DELETE"+at+"/{id}", http.StatusNoContent, deletePart(c, &c.policies, policyLabel))
}

func (l *listener) newPolicy(in policySettings, pools []*pool) (*policy, error) {
	if l.Protocol != "HTTP" && l.Protocol != terminatedHTTPS {
		return nil, badRequest("Validation failure: L7Policy is not supported by %s listener protocol", l.Protocol)
	}
	p := &policy{part: in.newPart(l.ProjectID, l.lb), ListenerID: l.ID, listener: l}
	in.Position = cmp.Or(in.Position, new(math.MaxInt32))
	return p, cmp.Or(checkEnum("action", in.Action, "REDIRECT_TO_POOL", "REDIRECT_PREFIX"), p.set(in, pools))
}

// set changes nothing if it fails.
func (p *policy) set(in policySettings, pools []*pool) error {
	i := slices.IndexFunc(pools, func(other *pool) bool { return other.ID == in.PoolID })
	switch {
	case in.PoolID != "" && i < 0:
		return refuse(http.StatusNotFound, "%s %s not found.", poolLabel, in.PoolID)
	case in.PoolID != "":
		if err := p.listener.checkPoolProtocol(pools[i].Protocol); err != nil {
			return err
		}
		p.Action, p.PoolID, p.Prefix, p.RedirectCode = "REDIRECT_TO_POOL", nullable(in.PoolID), "", nil
	case in.Prefix != "":
		p.Action, p.PoolID, p.Prefix, p.RedirectCode = "REDIRECT_PREFIX", "", nullable(in.Prefix), new(cmp.Or(in.RedirectCode, http.StatusFound))
	case p.Action == "":
		return badRequest("Invalid L7 Policy arguments: redirect_pool_id or redirect_pool must not be None")
	}
	if in.configure(&p.part); in.Position != nil {
		others := without(p.listener.policies, p)
		p.listener.order(slices.Insert(others, min(*in.Position-1, len(others)), p))
	}
	return nil
}

func (l *listener) order(policies []*policy) {
	l.policies, l.PolicyRefs = policies, []idRef{}
	for i, p := range policies {
		p.Position, l.PolicyRefs = i+1, append(l.PolicyRefs, idRef{p.ID})
	}
}

func (p *policy) addRule(in policyRule) error {
	if _, err := regexp.Compile(in.Value); err != nil || len(in.Value) > maxTextLength {
		return badRequest("Error parsing L7Rule: %v", err)
	}
	p.rules = append(p.rules, in)
	return cmp.Or(checkEnum("type", in.Type, "HOST_NAME", "PATH"), checkEnum("compare_type", in.Comparison, "REGEX", "EQUAL_TO", "STARTS_WITH"))
}

func (t *tree) addPolicy(l *listener, in policyCreate) error {
	if i := slices.IndexFunc(t.pools, func(p *pool) bool { return p.Name == in.Pool.Name }); i >= 0 {
		in.PoolID = t.pools[i].ID
	}
	p, err := l.newPolicy(in.policySettings, t.pools)
	for _, rule := range in.Rules {
		if err == nil {
			err = p.addRule(rule)
		}
	}
	t.policies = append(t.policies, p)
	return err
}

func (c *Cloud) createPolicy(r *request) (any, error) {
	var in struct {
		policySettings
		ListenerID string `json:"listener_id"`
	}
	if err := unwrap(r.body, "l7policy", &in, unknownAttribute); err != nil {
		return nil, err
	}
	l, err := findMutable(r, &c.listeners, listenerLabel, in.ListenerID)
	if err != nil {
		return nil, err
	}
	p, err := l.newPolicy(in.policySettings, partsOf(&c.pools, l.lb))
	if err != nil {
		return nil, err
	}
	c.policies.add(p)
	c.change(&p.part, pendingCreate)
	return object{"l7policy": p}, nil
}

func (c *Cloud) updatePolicy(r *request) (any, error) {
	var in policySettings
	if err := unwrap(r.body, "l7policy", &in, unknownAttribute); err != nil {
		return nil, err
	}
	p, err := findMutable(r, &c.policies, policyLabel, r.id())
	if err == nil {
		err = p.set(in, partsOf(&c.pools, p.lb))
	}
	if err != nil {
		return nil, err
	}
	c.change(&p.part, pendingUpdate)
	return object{"l7policy": p}, nil
}

func (c *Cloud) createPolicyRule(r *request) (any, error) {
	var in policyRule
	if err := unwrap(r.body, "rule", &in, unknownAttribute); err != nil {
		return nil, err
	}
	p, err := findMutable(r, &c.policies, policyLabel, r.id())
	if err == nil {
		err = p.addRule(in)
	}
	if err != nil {
		return nil, err
	}
	c.change(&p.part, pendingUpdate)
	return object{"rule": in}, nil
}

// checkCertificates reads all that a listener is to have, so an update fails while one of those is gone.
func (c *Cloud) checkCertificates(l *listener) error {
	refs := without(append([]string{string(l.Certificate)}, l.MoreCertificates...), "")
	if (l.Protocol == terminatedHTTPS) != (len(refs) > 0) {
		return badRequest("Validation failure: Certificate container references are for %s protocol listeners, which need one.", terminatedHTTPS)
	}
	for _, ref := range refs {
		if s, found := c.secrets.get(path.Base(ref)); !found || s.ProjectID != l.ProjectID {
			return badRequest("Could not retrieve certificate: ['%s']", ref)
		}
	}
	return nil
}
