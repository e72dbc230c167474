package cloud

import (
	"context"

	"github.com/samber/lo"
)

// confirmTries is how often a list is asked for that leaves out what exists.
const confirmTries = 3

// Confirmed is a List that is not believed against what is known: an object that it
// lacks is gone only if the cloud says so when asked for that object.
func Confirmed[T identified](ctx context.Context, c *Client, in Collection, known []T) ([]T, error) {
	return confirm(ctx, c, in, known, func(ctx context.Context) ([]T, error) { return List[T](ctx, c, in) })
}

// ConfirmedPorts is the same for ListPorts, of each of the networks.
func (c *Client) ConfirmedPorts(ctx context.Context, known []Port, networkIDs ...string) ([]Port, error) {
	return confirm(ctx, c, Ports, known, func(ctx context.Context) (all []Port, _ error) {
		for _, id := range networkIDs {
			ports, err := c.ListPorts(ctx, id)
			if err != nil {
				return nil, err
			}
			all = append(all, ports...)
		}
		return lo.UniqBy(all, func(p Port) string { return p.ID }), nil
	})
}

func confirm[T identified](ctx context.Context, c *Client, in Collection, known []T, list func(context.Context) ([]T, error)) ([]T, error) {
tries:
	for try := 1; ; try++ {
		all, err := list(ctx)
		if err != nil {
			return nil, err
		}
		listed := lo.SliceToMap(all, func(o T) (string, bool) { return o.Identity().ID, true })
		for _, o := range known {
			id := o.Identity().ID
			if _, deleted := c.deleted.Load(id); deleted || id == "" || listed[id] {
				continue
			}
			found, err := getIn[T](ctx, c, in, id)
			switch {
			case ignoreNotFound(err) != nil:
				return nil, err
			case err != nil:
			case try < confirmTries:
				ctx = Afresh(ctx)
				continue tries // it may leave out objects of others too
			default:
				all = append(all, found)
			}
		}
		return all, nil
	}
}
