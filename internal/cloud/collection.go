package cloud

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
)

// Collection is a kind of object, as its URL names it.
type Collection string

// Those of Neutron, Nova, Octavia and Glance.
const (
	Networks       Collection = "networks"
	Subnets        Collection = "subnets"
	SubnetPools    Collection = "subnetpools"
	Routers        Collection = "routers"
	Ports          Collection = "ports"
	SecurityGroups Collection = "security-groups"
	FloatingIPs    Collection = "floatingips"
	Servers        Collection = "servers"
	ServerGroups   Collection = "os-server-groups"
	LoadBalancers  Collection = "lbaas/loadbalancers"
	Listeners      Collection = "lbaas/listeners"
	Pools          Collection = "lbaas/pools"
	Monitors       Collection = "lbaas/healthmonitors"
	Policies       Collection = "lbaas/l7policies"
	Trunks         Collection = "trunks"
	Images         Collection = "images"
)

// key is what a body calls one object of the collection.
func (in Collection) key() string {
	return strings.TrimSuffix(strings.Replace(in.listKey(), "policies", "policy", 1), "s")
}

func (in Collection) listKey() string {
	return strings.ReplaceAll(strings.TrimPrefix(path.Base(string(in)), "os-"), "-", "_")
}

func (c *Client) serviceOf(in Collection) service {
	switch in {
	case Servers, ServerGroups:
		return c.nova
	case LoadBalancers, Listeners, Pools, Monitors, Policies:
		return c.octavia
	case Images:
		return c.glance
	default:
		return c.neutron
	}
}

// List lists the project's objects of a collection.
func List[T any](ctx context.Context, c *Client, in Collection) ([]T, error) {
	if in == ServerGroups {
		return listWhere[T](ctx, c, in, nil) // Nova shows only the project's, and has no such filter
	}
	return listWhere[T](ctx, c, in, c.inProject())
}

func listWhere[T any](ctx context.Context, c *Client, in Collection, query url.Values) ([]T, error) {
	return list[T](ctx, c.serviceOf(in), string(in), in.listKey(), query)
}

func getIn[T any](ctx context.Context, c *Client, in Collection, id string) (T, error) {
	return get[T](ctx, c.serviceOf(in), "reading "+strings.ReplaceAll(in.key(), "_", " ")+" "+id, string(in)+"/"+id, in.key())
}

func createIn[T any](ctx context.Context, c *Client, in Collection, what string, fields object) (T, error) {
	return create[T](ctx, c.serviceOf(in), "creating "+what, string(in), in.key(), fields)
}

func updateIn[T any](ctx context.Context, c *Client, in Collection, id, doing string, fields object) (T, error) {
	return update[T](ctx, c.serviceOf(in), doing, string(in)+"/"+id, in.key(), fields)
}

// Tag gives a Neutron object its owner's tag, which older releases refuse or drop in a create call.
// The tag is for people and their filters; the provider goes by the ownership tag.
func (c *Client) Tag(ctx context.Context, in Collection, o Object) error {
	at := fmt.Sprintf("%s/%s/tags/%s", in, o.ID, o.OwnerTag.Tag())
	return c.neutron.send(ctx, request{doing: "tagging " + o.OwnerTag.Role, method: http.MethodPut, path: at}, nil)
}

// RestoreOwnerTag writes an object's ownership tag again.
func (c *Client) RestoreOwnerTag(ctx context.Context, in Collection, o Object) error {
	doing, at := fmt.Sprintf("tagging %s/%s", in, o.ID), string(in)+"/"+o.ID
	if in != Servers {
		_, err := updateIn[Named](ctx, c, in, o.ID, doing, object{"description": o.OwnerTag})
		return err
	}
	if _, err := update[object](ctx, c.nova, doing, at+"/metadata/"+ownerTagKey, "meta", object{ownerTagKey: o.OwnerTag}); err != nil {
		return err
	}
	return c.nova.send(ctx, request{doing: doing, method: http.MethodPut, path: at + "/tags/" + o.OwnerTag.Tag()}, nil)
}

// Delete removes an object that goes with one call.
func (c *Client) Delete(ctx context.Context, in Collection, o Object) error {
	err := c.serviceOf(in).remove(ctx, fmt.Sprintf("deleting %s/%s (%s)", in, o.ID, cmp.Or(o.OwnerTag.Role, o.Name, "unnamed")), string(in)+"/"+o.ID)
	if err == nil {
		c.deleted.Store(o.ID, true)
	}
	return err
}
