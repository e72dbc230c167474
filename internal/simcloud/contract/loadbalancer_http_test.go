package contract

import (
	"net/http"
	"testing"
)

func TestPolicies(t *testing.T) {
	c := connect(t)
	b := c.emptyBalancer(t, c.subnet(t, "10.253.0.0/24", false).ID)
	listener := b.add(t, "listeners", object{"loadbalancer_id": b.id, "protocol": "HTTP", "protocol_port": 80, "insert_headers": object{"X-Forwarded-For": "true"}})
	pool := b.pool(t, "HTTP")
	first := b.add(t, "l7policies", object{"listener_id": listener.id(), "action": "REDIRECT_TO_POOL", "redirect_pool_id": pool.id()})
	second := b.add(t, "l7policies", object{"listener_id": listener.id(), "action": "REDIRECT_PREFIX", "redirect_prefix": "https://a.example.com", "redirect_http_code": 308, "position": 1})
	b.has(t, first, object{"position": 2})
	b.set(t, first, object{"position": 1})
	b.has(t, second, object{"position": 2})

	rule := object{"type": "PATH", "compare_type": "REGEX", "value": "^/a[.]b(/|$)"}
	b.applied(t, errOf(b.send(http.MethodPost, first+"/rules", rule)))
	var rules struct{ Rules []object }
	check(t, get(b.octavia, "lbaas/"+string(first)+"/rules", &rules))
	equal(t, "the rules", each(rules.Rules, func(r object) string { return r["value"].(string) }), []string{"^/a[.]b(/|$)"})
	refused(t, errOf(b.send(http.MethodDelete, pool, nil)), http.StatusConflict, "in use")
	b.remove(t, first)
	b.has(t, second, object{"position": 1})
	b.remove(t, pool)

	refused(t, errOf(b.send(http.MethodPost, "listeners", object{"loadbalancer_id": b.id, "protocol": "TERMINATED_HTTPS", "protocol_port": 443})), http.StatusBadRequest)
}
