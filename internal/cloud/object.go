package cloud

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Object is what Neutron's and Octavia's objects have in common.
type Object struct {
	ID       string   `json:"id"`
	Name     string   `json:"name,omitempty"`
	OwnerTag OwnerTag `json:"description,omitzero"`
	Tags     []string `json:"tags,omitempty"`
}

// Owned is any object that can carry an ownership tag.
type Owned interface {
	identified
	Ownership() OwnerTag
}

// Ownership implements Owned.
func (o Object) Ownership() OwnerTag { return o.OwnerTag }

// SetOwnerTag changes the ownership tag in memory.
func (o *Object) SetOwnerTag(ownerTag OwnerTag) { o.OwnerTag = ownerTag }

// Tagged reports whether the object has its owner's tag.
func (o Object) Tagged() bool { return slices.Contains(o.Tags, o.OwnerTag.Tag()) }

// Collection is a kind of object, as its URL names it.
type Collection string

// Neutron's collections, two of Nova's and one of Octavia's.
const (
	Servers        Collection = "servers"
	ServerGroups   Collection = "os-server-groups"
	Networks       Collection = "networks"
	Subnets        Collection = "subnets"
	SubnetPools    Collection = "subnetpools"
	Routers        Collection = "routers"
	Ports          Collection = "ports"
	SecurityGroups Collection = "security-groups"
	FloatingIPs    Collection = "floatingips"
	LoadBalancers  Collection = "loadbalancers"
)

// key is what a body calls one object of the collection.
func (in Collection) key() string {
	return strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(string(in), "os-"), "s"), "-", "_")
}

// Tag gives a Neutron object its owner's tag, which no create call can. The tag
// is for people and their filters; the provider goes by the ownership tag.
func (c *Client) Tag(ctx context.Context, in Collection, o Object) error {
	path := fmt.Sprintf("%s/%s/tags/%s", in, o.ID, o.OwnerTag.Tag())
	return c.neutron.send(ctx, request{doing: "tagging " + o.OwnerTag.Role, method: http.MethodPut, path: path}, nil)
}

// RestoreOwnerTag writes an object's ownership tag again.
func (c *Client) RestoreOwnerTag(ctx context.Context, in Collection, o Object) error {
	doing, path := fmt.Sprintf("tagging %s/%s", in, o.ID), string(in)+"/"+o.ID
	if in != Servers {
		_, err := update[Named](ctx, c.neutron, doing, path, in.key(), object{"description": o.OwnerTag})
		return err
	}
	if _, err := update[object](ctx, c.nova, doing, path+"/metadata/"+ownerTagKey, "meta", object{ownerTagKey: o.OwnerTag}); err != nil {
		return err
	}
	return c.nova.send(ctx, request{doing: doing, method: http.MethodPut, path: path + "/tags/" + o.OwnerTag.Tag()}, nil)
}

// Delete removes a Neutron object.
func (c *Client) Delete(ctx context.Context, in Collection, o Object) error {
	err := c.neutron.remove(ctx, fmt.Sprintf("deleting %s/%s (%s)", in, o.ID, cmp.Or(o.OwnerTag.Role, o.Name, "unnamed")), string(in)+"/"+o.ID)
	if err == nil {
		c.deleted.Store(o.ID, true)
	}
	return err
}

// confirmTries is how often a list is asked for that leaves out what exists.
const confirmTries = 3

// Confirmed returns a list that is not believed against what is known: an object that it
// lacks is gone only if the cloud says so when asked for that object.
func Confirmed[T identified](ctx context.Context, c *Client, in Collection, known []T, list func(context.Context) ([]T, error)) ([]T, error) {
	s := c.neutron
	if in == ServerGroups {
		s = c.nova
	}
tries:
	for try := 1; ; try++ {
		all, err := list(ctx)
		if err != nil {
			return nil, err
		}
		listed := make(map[string]bool, len(all))
		for _, o := range all {
			listed[o.Identity().ID] = true
		}
		for _, o := range slices.DeleteFunc(slices.Clone(known), func(o T) bool { return listed[o.Identity().ID] }) {
			id := o.Identity().ID
			if _, deleted := c.deleted.Load(id); deleted || id == "" {
				continue
			}
			found, err := get[T](ctx, s, "reading "+string(in)+"/"+id, string(in)+"/"+id, in.key())
			switch {
			case ignoreNotFound(err) != nil:
				return nil, err
			case err != nil:
			case try < confirmTries:
				continue tries // it may leave out objects of others too
			default:
				all = append(all, found)
			}
		}
		return all, nil
	}
}
