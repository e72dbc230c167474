package cluster

import (
	"context"
	"slices"
	"sync"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// A description is there for anyone to edit. An object that was the cluster's at
// the last look and has lost its mark since is not gone: taking it for that would
// replace a healthy node. It counts as present, and gets its mark back.

const keyMarks = "marks"

// Defaced is one of the cluster's objects whose mark, or whose server tag, was removed.
type Defaced struct {
	In cloud.Collection `json:"in"`
	cloud.Object
	// TagOnly means that the mark itself is intact.
	TagOnly bool `json:"tag_only,omitempty"`
}

// sorter picks a cluster's objects out of lists.
type sorter struct {
	owner cloud.Owner

	mu      sync.Mutex
	defaced map[string]Defaced
}

func (s *sorter) addDefaced(d Defaced) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.defaced[d.ID] = d
}

type markable[T any] interface {
	*T
	SetMark(cloud.Mark)
}

// sortInto returns a sink for a list call that keeps the owner's objects: those
// with its mark, and those that were in the set before and now have none.
func sortInto[T cloud.Marked, P markable[T]](s *sorter, in cloud.Collection, before, into *set[T]) func([]T, error) error {
	return func(objects []T, err error) error {
		marks := map[string]cloud.Mark{}
		for _, o := range before.All() {
			marks[o.Identity().ID] = o.OwnerMark()
		}
		objects = slices.Clone(objects)
		for i, o := range objects {
			now, was := o.OwnerMark(), marks[o.Identity().ID]
			if was.ID != "" && (now.ID == "" || (now.Owner == was.Owner && now.Holder == "" && was.Holder != "")) {
				P(&objects[i]).SetMark(was)
				s.addDefaced(Defaced{In: in, Object: cloud.Object{ID: o.Identity().ID, Name: o.Identity().Name, Mark: was}})
			}
		}
		return ownedBy(s.owner, into)(objects, err)
	}
}

// ownedBy returns a sink for a list call that keeps what has the owner's mark. That
// is checked here, on each object, because a cloud may ignore a filter.
func ownedBy[T cloud.Marked](owner cloud.Owner, into *set[T]) func([]T, error) error {
	return func(objects []T, err error) error {
		into.fill(slices.DeleteFunc(slices.Clone(objects), func(o T) bool { return o.OwnerMark().Owner != owner }))
		return err
	}
}

func (c *comparison) marks() {
	for _, d := range c.seen.Defaced {
		c.add("restore the mark on "+d.String(), keyMarks, nil, func(ctx context.Context, r *run) error {
			return r.Cloud.RestoreMark(ctx, d.In, d.Object)
		})
	}
}

func (d Defaced) String() string { return string(d.In) + "/" + d.ID + " (" + d.Mark.Role + ")" }

// unmarked reports whether an object is not to be deleted, as it no longer says that it is ours.
func (i *Inventory) unmarked(id string) bool {
	return slices.ContainsFunc(i.Defaced, func(d Defaced) bool { return d.ID == id && !d.TagOnly })
}
