package cloud

import (
	"context"
	"slices"
)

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
