package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// Import finds a cluster by its name or ID, and returns its record and the
// arguments of its last apply. It writes nothing.
func (m Manager) Import(ctx context.Context, reference string) (*Record, json.RawMessage, error) {
	anchors, err := m.anchors(ctx)
	if err != nil {
		return nil, nil, err
	}
	anchors = slices.DeleteFunc(anchors, func(g cloud.SecurityGroup) bool { return g.Mark.Name != reference && g.Mark.ID != reference })
	if len(anchors) != 1 {
		return nil, nil, fmt.Errorf("region %s of the project has %s of this provider's with the name or ID %q; give that of exactly one",
			m.Cloud.Region, count(len(anchors), "cluster"), reference)
	}
	anchor := anchors[0].Mark
	if !anchor.Served {
		return nil, nil, errors.New("its creation was never finished, so it holds nothing to keep; apply without importing, which takes it over")
	}
	servers, err := m.Cloud.ListServers(ctx, anchor.Owner)
	if err != nil {
		return nil, nil, err
	}
	newest, err := newestNote(anchor.Owner, servers)
	if err != nil {
		return nil, nil, err
	}
	record := &newest.Record
	if record.Format > RecordFormat {
		return nil, nil, errors.New("a later release of the provider has last changed it; upgrade the provider")
	}
	record.Holder, record.Seen = anchor.Holder, &Inventory{}
	return record, newest.Arguments, m.observe(ctx, record)
}

func newestNote(owner cloud.Owner, servers []cloud.Server) (newest note, err error) {
	failures := []error{errors.New("no master has the note from which its state is made again; restore the state from a backup")}
	for _, server := range servers {
		if server.Metadata[noteKey] == "" {
			continue
		}
		if n, err := readNote(server); err != nil {
			failures = append(failures, err)
		} else if n.Record.Owner == owner && n.At.After(newest.At) {
			newest = n
		}
	}
	if newest.At.IsZero() {
		return newest, errors.Join(failures...)
	}
	return newest, nil
}
