package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/machine"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// errNeverFinished is for the remains of a Create that ended before its first master was up.
var errNeverFinished = errors.New("its creation was never finished, and has left no import metadata; apply without importing")

// Import finds a cluster by its name or ID, and returns it with the arguments of its last apply. It writes nothing.
func (m Manager) Import(ctx context.Context, reference string) (*model.Cluster, json.RawMessage, error) {
	locks, err := m.lockGroups(ctx, func(g cloud.SecurityGroup) bool { return g.OwnerTag.Name == reference || g.OwnerTag.ID == reference })
	if err != nil {
		return nil, nil, err
	}
	if len(locks) != 1 {
		return nil, nil, fmt.Errorf("region %s of the project has %s of this provider's with the name or ID %q; give that of exactly one",
			m.Cloud.Region, phrase.Count(len(locks), "cluster"), reference)
	}
	servers, err := m.Cloud.ListServers(ctx, locks[0].OwnerTag.Owner)
	if err != nil {
		return nil, nil, err
	}
	return m.importFrom(ctx, locks[0].OwnerTag, servers)
}

func (m Manager) importFrom(ctx context.Context, lock cloud.OwnerTag, servers []cloud.Server) (*model.Cluster, json.RawMessage, error) {
	newest, err := model.NewestImportMetadata(lock.Owner, servers)
	switch {
	case err != nil && !lock.Created:
		return nil, nil, errNeverFinished
	case err != nil:
		return nil, nil, err
	case newest.State.Format > model.StateFormat:
		return nil, nil, errors.New("a later release of the provider has last changed it; upgrade the provider")
	}
	newest.State.Holder = lock.Holder
	c := model.New(newest.State)
	return c, newest.Arguments, m.observe(ctx, c)
}

// WriteImportMetadata leaves on the masters what Import needs. It only warns if it fails.
func (m Manager) WriteImportMetadata(ctx context.Context, c *model.Cluster, arguments json.RawMessage) {
	m.Arguments = arguments
	if masters := c.Present().Masters().Where(func(n spec.Node) bool { return c.Server(n).Status == cloud.ServerActive || c.Stopped(n) }); len(masters) > 0 {
		machine.WriteImportMetadata(ctx, m.Env(ctx, c), masters...)
	}
}

// Entry is one of the project's clusters.
type Entry struct {
	cloud.Owner
	// Created is false while its Create is at work, and if that was given up.
	Created bool
	// State is that of its last apply, without keys. Only Directory fills it in, and only if a master has it.
	State *model.State
}

// List returns the project's clusters by name, whichever state holds them.
func (m Manager) List(ctx context.Context) (entries []Entry, err error) {
	locks, err := m.lockGroups(ctx, func(cloud.SecurityGroup) bool { return true })
	for _, lock := range locks {
		entries = append(entries, Entry{Owner: lock.OwnerTag.Owner, Created: lock.OwnerTag.Created})
	}
	slices.SortFunc(entries, func(a, b Entry) int { return a.Compare(b.Owner) })
	return entries, err
}

// Directory is List with each cluster's State.
func (m Manager) Directory(ctx context.Context) ([]Entry, error) {
	entries, err := m.List(ctx)
	if err != nil {
		return nil, err
	}
	var calls errgroup.Group
	for i, entry := range entries {
		calls.Go(func() error {
			servers, err := m.Cloud.ListServers(ctx, entry.Owner)
			if newest, unread := model.NewestImportMetadata(entry.Owner, servers); unread == nil && entry.Created {
				entries[i].State = &newest.State
			}
			return err
		})
	}
	return entries, calls.Wait()
}

// Namesake returns the project's cluster of that name, or the zero Entry.
func (m Manager) Namesake(ctx context.Context, name string) (Entry, error) {
	entries, err := m.List(ctx)
	return lo.FindOrElse(entries, Entry{}, func(e Entry) bool { return e.Name == name }), err
}
