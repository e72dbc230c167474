package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/uuid"
)

const maxSuggestions = 12

// LookupError means that a name or ID does not lead to exactly one object.
type LookupError struct {
	Kind, Reference string
	// Matches has the IDs of an ambiguous name.
	Matches []string
	// Known has the names that there are, where they are few.
	Known []string
	// Reason, if set, is the whole message.
	Reason string
}

func (e *LookupError) Error() string {
	if e.Reason != "" {
		return e.Reason
	}
	if len(e.Matches) > 0 {
		return fmt.Sprintf("The %s name %q is ambiguous: it matches %s. Use the ID of the one you mean.", e.Kind, e.Reference, strings.Join(e.Matches, ", "))
	}
	text := fmt.Sprintf("The project sees no %s named %q, and none with that ID.", e.Kind, e.Reference)
	if e.Mock() {
		return text + " It is taken for a mock output, which can be planned with and not applied. Apply what it stands for, and plan again."
	}
	if n := len(e.Known); n > 0 && n <= maxSuggestions {
		return text + " Choose from: " + strings.Join(e.Known, ", ") + "."
	}
	return text + " Check the spelling and the region."
}

// Mock reports whether the reference leads nowhere because it stands in for an object that is yet to be made.
func (e *LookupError) Mock() bool {
	return len(e.Matches) == 0 && (strings.HasPrefix(e.Reference, "mock") || e.Reference == uuid.Nil.String())
}

// Unresolved reports whether a look-up came to no single object.
func Unresolved(err error) bool {
	_, ok := errors.AsType[*LookupError](err)
	return ok
}

// Named is an object of which only the identity matters.
type Named struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

type identified interface{ Identity() Named }

// Identity returns the ID and the name.
func (n Named) Identity() Named { return n }

// Identity returns the ID and the name.
func (o Object) Identity() Named { return Named{ID: o.ID, Name: o.Name} }

// Flavor is a Nova flavor.
type Flavor struct {
	Named
	Size
	DiskGiB int `json:"disk"`
}

// Size is what Nova's quotas count of a flavor.
type Size struct {
	VCPUs     int `json:"vcpus"`
	MemoryMiB int `json:"ram"`
}

// Amounts is what a server of that size takes.
func (s Size) Amounts() Amounts {
	return Amounts{ServerQuota: 1, CoreQuota: s.VCPUs, MemoryQuota: s.MemoryMiB}
}

// FindImage returns the active image with that ID or name.
func (c *Client) FindImage(ctx context.Context, reference string) (Named, error) {
	// Lists leave out hidden and community images, which Nova boots all the same.
	if uuid.Validate(reference) == nil {
		var image struct {
			Named
			Status string
		}
		err := c.glance.send(ctx, request{doing: "reading image " + reference, method: http.MethodGet, path: "images/" + reference}, &image)
		if ignoreNotFound(err) != nil || image.Status == "active" {
			return image.Named, err
		}
	}
	return search[Named](ctx, c.glance, "active image", "images", "images", reference, url.Values{"status": {"active"}})
}

// FindNetwork returns the network with that ID or name.
func (c *Client) FindNetwork(ctx context.Context, reference string) (Network, error) {
	return search[Network](ctx, c.neutron, "network", "networks", "networks", reference, url.Values{})
}

// FindSubnet returns the IPv4 subnet with that ID or name, on a network if one is given.
func (c *Client) FindSubnet(ctx context.Context, networkID, reference string) (Subnet, error) {
	kind, query := "IPv4 subnet", url.Values{"ip_version": {"4"}}
	if networkID != "" {
		kind, query["network_id"] = "IPv4 subnet of that network", []string{networkID}
	}
	return search[Subnet](ctx, c.neutron, kind, "subnets", "subnets", reference, query)
}

// FindAnySubnet returns the subnet with that ID or name, of either address family.
func (c *Client) FindAnySubnet(ctx context.Context, reference string) (Subnet, error) {
	return search[Subnet](ctx, c.neutron, "subnet", "subnets", "subnets", reference, url.Values{})
}

// SubnetsOf lists a network's IPv4 subnets.
func (c *Client) SubnetsOf(ctx context.Context, networkID string) ([]Subnet, error) {
	return list[Subnet](ctx, c.neutron, "subnets", "subnets", url.Values{"network_id": {networkID}, "ip_version": {"4"}})
}

// FindSecurityGroup returns the security group with that ID or name.
func (c *Client) FindSecurityGroup(ctx context.Context, reference string) (Named, error) {
	query := url.Values{}
	if uuid.Validate(reference) != nil {
		query = c.inProject() // every project has a "default"
	}
	return search[Named](ctx, c.neutron, "security group", "security-groups", "security_groups", reference, query)
}

// ExternalNetworks lists the networks that routers and floating IPs can use.
func (c *Client) ExternalNetworks(ctx context.Context) ([]Named, error) {
	return list[Named](ctx, c.neutron, "networks", "networks", url.Values{"router:external": {"true"}})
}

// Flavors lists the flavors that the project may use.
func (c *Client) Flavors(ctx context.Context) ([]Flavor, error) {
	return list[Flavor](ctx, c.nova, "flavors/detail", "flavors", nil)
}

// VolumeTypes lists Cinder's volume types.
func (c *Client) VolumeTypes(ctx context.Context) ([]Named, error) {
	return list[Named](ctx, c.cinder, "types", "volume_types", nil)
}

// Zones lists Nova's availability zones. A zone's name is its ID.
func (c *Client) Zones(ctx context.Context) ([]Named, error) {
	found, err := list[struct{ ZoneName string }](ctx, c.nova, "os-availability-zone", "availabilityZoneInfo", nil)
	zones := make([]Named, len(found))
	for i, zone := range found {
		zones[i] = Named{ID: zone.ZoneName, Name: zone.ZoneName}
	}
	return zones, err
}

// PublicKey returns the key of one of the signed-in user's keypairs.
func (c *Client) PublicKey(ctx context.Context, name string) (string, error) {
	type keypair struct {
		PublicKey string `json:"public_key"`
	}
	found, err := get[keypair](ctx, c.nova, "reading keypair "+name, "os-keypairs/"+url.PathEscape(name), "keypair")
	if HasStatus(err, http.StatusNotFound) {
		return "", &LookupError{Kind: "keypair of the signed-in user", Reference: name}
	}
	return strings.TrimSpace(found.PublicKey), err
}

// search is for kinds too numerous to list whole.
func search[T identified](ctx context.Context, s service, kind, path, key, reference string, query url.Values) (T, error) {
	var found []T
	var err error
	if uuid.Validate(reference) == nil {
		query.Set("id", reference)
		found, err = list[T](ctx, s, path, key, query)
		query.Del("id")
	}
	if err == nil && len(found) == 0 {
		query.Set("name", reference)
		found, err = list[T](ctx, s, path, key, query)
	}
	if err != nil {
		var none T
		return none, err
	}
	return Pick(kind, reference, found)
}

// Pick returns the one candidate with that ID or, failing that, name.
func Pick[T identified](kind, reference string, candidates []T) (T, error) {
	var match T
	failure := &LookupError{Kind: kind, Reference: reference}
	for _, candidate := range candidates {
		named := candidate.Identity()
		if named.ID == reference {
			return candidate, nil
		}
		if named.Name == reference {
			match, failure.Matches = candidate, append(failure.Matches, named.ID)
		}
		failure.Known = append(failure.Known, named.Name)
	}
	if len(failure.Matches) == 1 {
		return match, nil
	}
	slices.Sort(failure.Known)
	var none T
	return none, failure
}
