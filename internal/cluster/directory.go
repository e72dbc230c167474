package cluster

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// Entry is one of the project's clusters.
type Entry struct {
	cloud.Owner
	// Served is false while its Create is at work, and if that was given up.
	Served bool
	// Record is that of its last apply, without keys, or nil if no master has a note of it.
	Record *Record
}

// Directory lists the project's clusters by name, whichever state holds them.
func (m Manager) Directory(ctx context.Context) ([]Entry, error) {
	entries, err := m.entries(ctx)
	if err != nil {
		return nil, err
	}
	var calls errgroup.Group
	for i, entry := range entries {
		calls.Go(func() error {
			servers, err := m.Cloud.ListServers(ctx, entry.Owner)
			if newest, unread := newestNote(entry.Owner, servers); unread == nil && entry.Served {
				entries[i].Record = &newest.Record
			}
			return err
		})
	}
	return entries, calls.Wait()
}

// Importable lists the project's clusters that have served, by name.
func (m Manager) Importable(ctx context.Context) (owners []cloud.Owner, err error) {
	entries, err := m.entries(ctx)
	for _, entry := range entries {
		if entry.Served {
			owners = append(owners, entry.Owner)
		}
	}
	return owners, err
}

// Namesake returns the project's cluster of that name, or the zero Entry. Its Record is left out.
func (m Manager) Namesake(ctx context.Context, name string) (Entry, error) {
	entries, err := m.entries(ctx)
	if i := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == name }); i >= 0 {
		return entries[i], err
	}
	return Entry{}, err
}

func (m Manager) entries(ctx context.Context) (entries []Entry, err error) {
	anchors, err := m.anchors(ctx)
	for _, anchor := range anchors {
		entries = append(entries, Entry{Owner: anchor.Mark.Owner, Served: anchor.Mark.Served})
	}
	slices.SortFunc(entries, func(a, b Entry) int { return a.Compare(b.Owner) })
	return entries, err
}
