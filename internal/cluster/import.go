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
	servers, err := m.Cloud.ListServers(ctx, anchors[0].Mark.Owner)
	if err != nil {
		return nil, nil, err
	}
	return m.fromNote(ctx, anchors[0].Mark, servers)
}

// errNoNote is for the remains of a Create that ended before its first master was up.
var errNoNote = errors.New("its creation was never finished, and has left no note; apply without importing")

func (m Manager) fromNote(ctx context.Context, anchor cloud.Mark, servers []cloud.Server) (*Record, json.RawMessage, error) {
	newest, err := newestNote(anchor.Owner, servers)
	if err != nil && !anchor.Served {
		return nil, nil, errNoNote
	} else if err != nil {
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
