package provider_test

import "testing"

const dataBlock = `
	node_group {
		name        = "data"
		node_count  = 2
		server_tags = ["a"]
		file {
			path    = "/etc/a"
			content = "b"
		}
		volume {
			mount_path = "/srv"
			size       = 1
		}
		rollout { max_surge = 0 }
	}`

func TestAGroupIsTheSameAsABlockAndAsAnItem(t *testing.T) {
	s := newShell(t)
	s.apply(s.config("", `node_groups = { data = {
		node_count = 2, server_tags = ["a"], files = [{ path = "/etc/a", content = "b" }], volumes = [{ mount_path = "/srv", size = 1 }], rollout = { max_surge = 0 }
	} }`))
	servers := s.servers("")
	s.apply(s.config("", dataBlock))
	s.succeeds("plan", "-detailed-exitcode")
	s.succeeds("state", "rm", prod)
	s.succeeds("import", prod, "prod")
	s.didNotSay(s.succeeds("apply", "-auto-approve"), "+ node_group {", "+ volume {", "replace worker")
	s.succeeds("plan", "-detailed-exitcode")
	s.equal("servers", s.servers(""), servers)

	s.write("main.tf", s.config("", dataBlock+"\nnode_groups = { data = {} }"))
	s.refuses("plan", "another group named data")
}

func TestABlockMayHaveValuesThatAreNotKnownYet(t *testing.T) {
	s := newShell(t)
	config := func(generation int) string {
		return s.config("", `
			node_group {
				name   = "a"
				flavor = `+lateValue+`
			}
			dynamic "node_group" {
				for_each = `+lateValue+` == "" ? [] : ["b"]
				content { name = node_group.value }
			}`) + late(generation, `"m1.large"`)
	}
	s.apply(config(1))
	servers := s.servers("")
	s.apply(config(2))
	s.equal("servers", []any{len(servers), s.servers("")}, []any{4, servers})
}

func TestTheOIDCKubeconfigFollowsItsLabels(t *testing.T) {
	s := newShell(t)
	s.apply(s.config("", ""))
	const issuer = `oidc_issuer_url = "https://login.example", oidc_client_id = "k8s"`
	s.said(s.apply(s.config("", "labels = { "+issuer+" }")), "replace master", "--oidc-client-id=k8s")
	s.apply(s.config("", "labels = { "+issuer+", oidc_extra_scopes = "+lateValue+" }") + late(1, `"email"`))
	s.said(s.value("", prod+".oidc_kubeconfig"), "--oidc-issuer-url=https://login.example", "--oidc-extra-scope=email")
	s.succeeds("plan", "-detailed-exitcode")
}
