package simcloud_test

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
)

const networksPath = "/network/v2.0/networks"

func TestStartRefusesBadConfig(t *testing.T) {
	for phrase, cfg := range map[string]simcloud.Config{
		`"f5"`:     {OctaviaProviders: []string{"f5"}},
		`"ports"`:  {Quotas: map[string]int{"ports": 1}},
		"negative": {PageSize: -1},
	} {
		if _, err := simcloud.Start(cfg); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want an error with %s", err, phrase)
		}
	}
}

func TestObjectsListsWhatProjectsOwn(t *testing.T) {
	m := start(t, simcloud.Config{})
	equal(t, "a fresh cloud", m.owned(), nil)
	networkID, _ := m.subnet()
	group := m.create("security_group", object{"name": "sg"})
	equal(t, "after creating", m.owned(), []string{"network net", "port", "security_group sg", "security_group_rule", "security_group_rule", "subnet sub"})
	m.ok("DELETE", networksPath+"/"+networkID, nil)
	m.ok("DELETE", "/network/v2.0/security-groups/"+group, nil)
	equal(t, "after deleting", m.owned(), nil)
}

func TestUsersShareAProjectButNotKeyPairs(t *testing.T) {
	m := start(t, simcloud.Config{})
	path := networksPath + "/" + m.create("network", object{})
	colleague := signIn(t, m.Cloud, m.AddUser("colleague", simcloud.DefaultProject))
	outsider := signIn(t, m.Cloud, m.AddUser("outsider", "other"))

	colleague.ok("GET", path, nil)
	m.refused(outsider.call("DELETE", path, nil), http.StatusNotFound, "NetworkNotFound")
	m.ok("GET", "/compute/v2.1/os-keypairs/ops", nil)
	m.refused(colleague.call("GET", "/compute/v2.1/os-keypairs/ops", nil), http.StatusNotFound, "Keypair ops")
}

func TestSignInIsChecked(t *testing.T) {
	m := start(t, simcloud.Config{})
	m.AddUser("outsider", "other")
	for name, value := range map[string]string{"OS_PASSWORD": "wrong", "OS_PROJECT_NAME": "other", "OS_USER_DOMAIN_NAME": ""} {
		env := m.Env()
		env[name] = value
		m.refused(m.call("POST", "/identity/v3/auth/tokens", login(env)), http.StatusUnauthorized, "requires authentication")
	}

	m.ExpireTokens()
	m.refused(m.call("GET", networksPath, nil), http.StatusUnauthorized, "requires authentication")
	signIn(t, m.Cloud, m.Env()).ok("GET", networksPath, nil)
}

func TestListsArePaged(t *testing.T) {
	m := start(t, simcloud.Config{PageSize: 2})
	seen := map[string]bool{}
	for path := "/compute/v2.1/flavors/detail"; path != ""; {
		page := m.ok("GET", path, nil)
		equal(t, "third on a page", page.at("flavors.2.name"), "")
		seen[page.at("flavors.0.name")], seen[page.at("flavors.1.name")] = true, true
		path = strings.TrimPrefix(page.at("flavors_links.0.href"), m.url)
	}
	delete(seen, "")
	equal(t, "flavors", len(seen), 5)
}

func TestNeutronQuotaCanChange(t *testing.T) {
	m := start(t, simcloud.Config{Quotas: map[string]int{"network": 1}})
	m.create("network", object{})
	m.refused(m.call("POST", networksPath, object{"network": object{}}), http.StatusConflict, "OverQuota")
	m.SetQuota("network", -1)
	m.create("network", object{})
}

func TestFloatingAddressesAreOnLoopback(t *testing.T) {
	m := start(t, simcloud.Config{})
	public := m.ok("GET", networksPath+"?name=public", nil).at("networks.0.id")
	for id, want := range map[string]string{public: "127.64.0.0/16", m.AddExternalNetwork("second"): "127.65.0.0/16"} {
		ip := m.ok("POST", "/network/v2.0/floatingips", object{"floatingip": object{"floating_network_id": id}})
		equal(t, "in "+want, netip.MustParsePrefix(want).Contains(netip.MustParseAddr(ip.at("floatingip.floating_ip_address"))), true)
	}
}

func TestImagesComeAndGo(t *testing.T) {
	m := start(t, simcloud.Config{})
	id := m.AddImage("new")
	equal(t, "listed", m.ok("GET", "/image/v2/images?name=new", nil).at("images.0.id"), id)
	m.RemoveImage(id)
	m.refused(m.call("GET", "/image/v2/images/"+id, nil), http.StatusNotFound, id)
}

func TestUnservedCallsDoNotLookLikeMissingObjects(t *testing.T) {
	m := start(t, simcloud.Config{})
	m.refused(m.call("GET", "/network/v2.0/segments", nil), http.StatusNotImplemented, "does not serve")
}
