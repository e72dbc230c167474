package cloud

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
)

// What a cloud can do does not change during a run, so a client asks for each of these facts once.

// The microversions of Nova that the provider uses.
const (
	// NovaVersion is the first that takes tags in the create call.
	NovaVersion = "2.52"
	// VolumeTypeVersion is the first in which a block device mapping takes a volume type.
	VolumeTypeVersion = "2.67"
)

func remember[T any](c *Client, fact string, ask func() (T, error)) (T, error) {
	if known, ok := c.facts.Load(fact); ok {
		return known.(T), nil
	}
	answer, err := ask()
	if err == nil {
		c.facts.Store(fact, answer)
	}
	return answer, err
}

// Extensions returns the aliases of Neutron's extensions, or none if it does not tell.
func (c *Client) Extensions(ctx context.Context) ([]string, error) {
	return remember(c, "extensions", func() ([]string, error) {
		all, err := list[struct{ Alias string }](ctx, c.neutron, "extensions", "extensions", nil)
		if Refused(err) {
			return nil, nil
		}
		return lo.Map(all, func(e struct{ Alias string }, _ int) string { return e.Alias }), err
	})
}

// HasMicroversion tries a call, since Nova's list of versions is not at one path on every cloud.
func (c *Client) HasMicroversion(ctx context.Context, version string) (bool, error) {
	return remember(c, "microversion "+version, func() (bool, error) {
		_, err := listZones(ctx, c.nova.at(version))
		if Refused(err) {
			return !HasStatus(err, http.StatusNotAcceptable), nil
		}
		return err == nil, err
	})
}

// HasBalancerVersion reports whether Octavia has version 2.minor of its API. Where it does not tell, it says yes.
func (c *Client) HasBalancerVersion(ctx context.Context, minor int) (bool, error) {
	minors, err := remember(c, "Octavia's versions", func() ([]int, error) {
		root := *c.octavia.client
		root.ResourceBase = root.Endpoint
		all, err := get[[]Named](ctx, service{name: c.octavia.name, client: &root}, "listing versions", "", "versions")
		if Refused(err) {
			return nil, nil
		}
		return lo.FilterMap(all, func(version Named, _ int) (int, bool) {
			minor, err := strconv.Atoi(strings.TrimPrefix(version.ID, "v2."))
			return minor, err == nil
		}), err
	})
	return len(minors) == 0 || slices.Max(minors) >= minor, err
}

// BalancerProviders lists Octavia's providers.
func (c *Client) BalancerProviders(ctx context.Context) ([]Named, error) {
	return remember(c, "providers", func() ([]Named, error) {
		return namedByName(list[Named](ctx, c.octavia, "lbaas/providers", "providers", nil))
	})
}

// Roles returns those that the sign-in has in the project.
func (c *Client) Roles() []string { return c.session.Roles }
