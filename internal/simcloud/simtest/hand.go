package simtest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
)

// The paths under which Hand finds collections.
const (
	Nova    = "/compute/v2.1/"
	Neutron = "/network/v2.0/"
	Octavia = "/load-balancer/v2.0/lbaas/"
)

// Fields is a JSON object.
type Fields = map[string]any

// Hand is a person who works on the cloud behind the provider's back, and with none of its code.
type Hand struct {
	t          *testing.T
	cloud      *simcloud.Cloud
	url, token string
}

// ByHand signs in to the default project.
func ByHand(t *testing.T, cloud *simcloud.Cloud) *Hand {
	t.Helper()
	env := cloud.Env()
	h := &Hand{t: t, cloud: cloud, url: strings.TrimSuffix(env["OS_AUTH_URL"], "/identity/v3")}
	user := Fields{"name": env["OS_USERNAME"], "password": env["OS_PASSWORD"], "domain": Fields{"name": env["OS_USER_DOMAIN_NAME"]}}
	project := Fields{"name": env["OS_PROJECT_NAME"], "domain": Fields{"name": env["OS_PROJECT_DOMAIN_NAME"]}}
	header, _ := h.send(http.MethodPost, "/identity/v3/auth/tokens",
		Fields{"auth": Fields{"identity": Fields{"password": Fields{"user": user}}, "scope": Fields{"project": project}}})
	h.token = header.Get("X-Subject-Token")
	return h
}

func (h *Hand) send(method, path string, body Fields) (http.Header, Fields) {
	h.t.Helper()
	var text []byte
	if body != nil {
		text = Must(json.Marshal(body))(h.t)
	}
	request := Must(http.NewRequestWithContext(h.t.Context(), method, h.url+path, bytes.NewReader(text)))(h.t)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Auth-Token", h.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		h.t.Fatal(err)
	}
	defer response.Body.Close()
	var reply Fields
	text = Must(io.ReadAll(response.Body))(h.t)
	if response.StatusCode >= http.StatusBadRequest || (len(text) > 0 && json.Unmarshal(text, &reply) != nil) {
		h.t.Fatalf("%s %s: %s: %s", method, path, response.Status, text)
	}
	return response.Header, reply
}

// write returns once Octavia has finished with the change.
func (h *Hand) write(method, path string, body Fields) Fields {
	h.t.Helper()
	_, reply := h.send(method, path, body)
	pending := func(lb Fields) bool { return strings.HasPrefix(lb["provisioning_status"].(string), "PENDING") }
	for strings.HasPrefix(path, Octavia) && slices.ContainsFunc(h.List(Octavia+"loadbalancers"), pending) {
		time.Sleep(Tick)
	}
	return reply
}

// kindAt names the objects at a path's last step but skip.
func kindAt(path string, skip int) string {
	steps := strings.Split(path, "/")
	return strings.ReplaceAll(strings.TrimSuffix(steps[len(steps)-1-skip], "s"), "-", "_")
}

// List returns all pages of a collection.
func (h *Hand) List(collection string) []Fields {
	h.t.Helper()
	var all []Fields
	for query, key := "", kindAt(collection, 0)+"s"; ; {
		_, reply := h.send(http.MethodGet, collection+query, nil)
		for _, item := range reply[key].([]any) {
			all = append(all, item.(Fields))
		}
		links, _ := reply[key+"_links"].([]any)
		if !slices.ContainsFunc(links, func(link any) bool { return link.(Fields)["rel"] == "next" }) {
			return all
		}
		query = "?marker=" + all[len(all)-1]["id"].(string)
	}
}

// Create adds an object to a collection, and returns it.
func (h *Hand) Create(collection string, fields Fields) Fields {
	h.t.Helper()
	kind := kindAt(collection, 0)
	return h.write(http.MethodPost, collection, Fields{kind: fields})[kind].(Fields)
}

// Edit changes the object at a path.
func (h *Hand) Edit(path string, fields Fields) {
	h.t.Helper()
	h.write(http.MethodPut, path, Fields{kindAt(path, 1): fields})
}

// SetMetadata sets an item of a server's.
func (h *Hand) SetMetadata(serverID, key, value string) {
	h.t.Helper()
	h.write(http.MethodPost, Nova+"servers/"+serverID+"/metadata", Fields{"metadata": Fields{key: value}})
}

// Delete removes the object at a path.
func (h *Hand) Delete(path string) {
	h.t.Helper()
	h.write(http.MethodDelete, path, nil)
}

// ID returns that of the first object of a kind with that name.
func (h *Hand) ID(kind, name string) string {
	h.t.Helper()
	for _, o := range h.cloud.Objects() {
		if o.Kind == kind && o.Name == name {
			return o.ID
		}
	}
	h.t.Fatalf("there is no %s %s", kind, name)
	return ""
}

// Part returns the path of one of Octavia's objects.
func (h *Hand) Part(kind, name string) string {
	h.t.Helper()
	return Octavia + kind + "s/" + h.ID(kind, name)
}

// Subnet makes a network with a subnet, and returns the subnet. With routed, a router joins it to "public".
func (h *Hand) Subnet(name, cidr string, routed bool) Fields {
	h.t.Helper()
	version := 4
	if netip.MustParsePrefix(cidr).Addr().Is6() {
		version = 6
	}
	network := h.Create(Neutron+"networks", Fields{"name": name})
	subnet := h.Create(Neutron+"subnets", Fields{"name": name, "network_id": network["id"], "cidr": cidr, "ip_version": version})
	if routed {
		h.Create(Neutron+"routers", Fields{"name": name, "external_gateway_info": Fields{"network_id": h.public()}})
		h.Attach(name, subnet)
	}
	return subnet
}

// Attach gives the router of that name an interface on a subnet.
func (h *Hand) Attach(router string, subnet Fields) {
	h.t.Helper()
	h.write(http.MethodPut, Neutron+"routers/"+h.ID("router", router)+"/add_router_interface", Fields{"subnet_id": subnet["id"]})
}

// FloatingIP allocates one on "public", and returns its address.
func (h *Hand) FloatingIP() string {
	h.t.Helper()
	return h.Create(Neutron+"floatingips", Fields{"floating_network_id": h.public()})["floating_ip_address"].(string)
}

func (h *Hand) public() any {
	networks := h.List(Neutron + "networks")
	return networks[slices.IndexFunc(networks, func(n Fields) bool { return n["name"] == "public" })]["id"]
}
