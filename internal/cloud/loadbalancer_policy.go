package cloud

import (
	"context"
	"slices"

	"github.com/samber/lo"
)

// The protocols of the listeners that read HTTP.
const (
	HTTP            = "HTTP"
	TerminatedHTTPS = "TERMINATED_HTTPS"
)

// permanentRedirect keeps a request's method and body.
const permanentRedirect = 308

// Policy is an L7 policy: what a listener does with the requests that match all of its rules. The first that matches counts.
type Policy struct {
	Part
	Description string `json:"description,omitempty"`
	Position    int    `json:"position,omitempty"`
	// A policy sends to a pool, which one that is wanted has by name, or redirects to the same path under Prefix.
	PoolID       string `json:"redirect_pool_id,omitempty"`
	PoolName     string `json:"pool_name,omitempty"`
	Prefix       string `json:"redirect_prefix,omitempty"`
	RedirectCode int    `json:"redirect_http_code,omitempty"`
	// Rules is filled in by ReadTree.
	Rules []PolicyRule `json:"all_rules,omitempty"`
}

// PolicyRule matches a request's HOST_NAME or PATH.
type PolicyRule struct {
	State
	Type       string `json:"type"`
	Comparison string `json:"compare_type"`
	Value      string `json:"value"`
	Invert     bool   `json:"invert,omitempty"`
}

// Redirect returns a policy's action.
func Redirect(prefix string) Policy { return Policy{Prefix: prefix, RedirectCode: permanentRedirect} }

// Settings returns all but the position and the rules. Octavia works the action out from them.
func (p Policy) Settings() Settings {
	s := Settings{"name": p.Name, "description": p.Description, "admin_state_up": p.Enabled()}
	if p.Prefix != "" {
		s["redirect_prefix"], s["redirect_http_code"] = p.Prefix, p.RedirectCode
	} else {
		s["redirect_pool_id"] = p.PoolID
	}
	return s
}

// MatchesAs reports whether the policy works, and for the same requests as the one wanted.
func (p Policy) MatchesAs(want Policy) bool {
	working := lo.FilterMap(p.Rules, func(r PolicyRule, _ int) (PolicyRule, bool) {
		works := r.Enabled() && r.Status != BalancerFailed
		r.State = State{}
		return r, works
	})
	return p.Status != BalancerFailed && len(working) == len(p.Rules) && lo.ElementsMatch(working, want.Rules)
}

func (s BalancerSpec) newPolicy(p Policy) object {
	return s.tagged(p.Settings(), object{"action": lo.Ternary(p.Prefix != "", "REDIRECT_PREFIX", "REDIRECT_TO_POOL")})
}

func (s BalancerSpec) wholePolicy(p Policy, _ int) object {
	fields := s.newPolicy(p)
	if fields["rules"] = p.Rules; p.PoolName != "" {
		fields["redirect_pool"] = object{"name": p.PoolName}
	}
	return fields
}

// CreatePolicy adds one without its rules, and returns its ID.
func (c *Client) CreatePolicy(ctx context.Context, s BalancerSpec, listenerID string, p Policy) (string, error) {
	fields := s.newPolicy(p)
	fields["listener_id"], fields["position"] = listenerID, p.Position
	made, err := createIn[Part](ctx, c, Policies, "policy "+p.Name, fields)
	return made.ID, err
}

// CreatePolicyRule adds a rule to a policy.
func (c *Client) CreatePolicyRule(ctx context.Context, policyID string, r PolicyRule) error {
	_, err := create[Part](ctx, c.octavia, "creating a rule of policy "+policyID, string(Policies)+"/"+policyID+"/rules", "rule", r)
	return err
}

// readPolicies fills in those of a listener, in their order.
func (c *Client) readPolicies(ctx context.Context, l *Listener) (err error) {
	if l.Policies, err = listParts(ctx, c, Policies, "listener_id", l.ID, l.PolicyRefs, func(p Policy) Part { return p.Part }); err != nil {
		return err
	}
	slices.SortFunc(l.Policies, func(a, b Policy) int { return a.Position - b.Position })
	for i, p := range l.Policies {
		if l.Policies[i].Rules, err = list[PolicyRule](ctx, c.octavia, string(Policies)+"/"+p.ID+"/rules", "rules", nil); err != nil {
			return err
		}
	}
	return nil
}
