package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/converge"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// A Create can fail, or be killed, after the API has come up. The next one then finishes that
// cluster. For that the first master has a note from the start, and Barbican a copy of the keys.

// Create builds a cluster. Once anything may have been made, it returns a record
// even with an error, so that the cluster can be destroyed or finished.
func (m Manager) Create(ctx context.Context, want Desired) (*Record, error) {
	keys, err := view{want: want}.firstKeys(m.now())
	if err != nil {
		return nil, err
	}
	record := &Record{
		Format:        RecordFormat,
		Owner:         cloud.Owner{Kind: Kind, Name: want.Settings.Name, ID: uuid.NewString()},
		ProjectID:     m.Cloud.ProjectID,
		Region:        m.Cloud.Region,
		Holder:        rand.Text(),
		Creating:      true,
		Keys:          keys,
		LabelDefaults: spec.NewDefaults(want.Settings.Labels[spec.KubeTag]),
		Applied:       want,
		Seen:          &Inventory{},
	}
	if wrote, err := m.claim(ctx, record); err != nil {
		if !wrote {
			record = nil
		}
		return record, err
	}
	if record.Served {
		return record, m.Resume(ctx, record, want, nil)
	}
	m.escrow(ctx, record)
	m.check = func(Plan) error { return nil } // the plan has shown a new cluster, and so whatever that takes
	return record, m.Apply(ctx, record, want)
}

// Resume is Create for a cluster that has served and was never finished. It takes no
// working node away but by those disruptions, which its plan has shown.
func (m Manager) Resume(ctx context.Context, record *Record, want Desired, shown []string) error {
	if err := record.checkResumable(want); err != nil {
		return err
	}
	record.Applied.Brought = want.Brought
	if err := m.Retry(ctx, func(ctx context.Context) error { return m.Refresh(ctx, record) }); err != nil {
		return err
	}
	// It may be what the last apply was ended for, and it has nothing to lose.
	v := record.view()
	for _, node := range where(v.present(), func(n spec.Node) bool { return !n.Master() && v.booting(n) }) {
		record.setBoot(v.server(node).ID, bootFailedEarly)
	}
	m.check = func(plan Plan) error {
		if more := record.view().againstWorkingNodes(plan).Beyond(shown); len(more) > 0 {
			return fmt.Errorf("the cluster has served, so it is kept, and finishing it needs a new plan. The apply would also:%s", bullets(more.Lines()))
		}
		return nil
	}
	return m.Apply(ctx, record, want)
}

// againstWorkingNodes returns the changes of a plan that replace or remove a node which may run pods.
func (v view) againstWorkingNodes(plan Plan) converge.Changes {
	c, guarded := newComparison(v.record, v.want), map[string]bool{}
	for _, node := range where(v.present(), v.mayRunPods) {
		guarded[c.replacement(node, "").What], guarded[c.removal(node).What] = true, true
	}
	return plan.Changes().Where(func(change converge.Change) bool { return guarded[change.What] })
}

func (r *Record) checkResumable(want Desired) error {
	var edits []string
	for _, edit := range r.IdentityChanges(r.Region, spec.Cluster{}, nil, want) {
		edits = append(edits, edit.Words)
	}
	if len(edits) == 0 {
		return nil
	}
	return fmt.Errorf("an unfinished cluster of this name has served, so it is kept, and it cannot change %s. "+
		"Undo that edit, or destroy the cluster first; if it is in no state, import it for that", strings.Join(edits, ", "))
}

// worthKeeping returns the record of an abandoned cluster that has served, or nil if it is known not to have.
func (m Manager) worthKeeping(ctx context.Context, anchor cloud.Mark, want Desired) (*Record, error) {
	// An observation finds a server by its port too, and so does not hang on one list.
	remains := &Record{Owner: anchor.Owner, Holder: anchor.Holder, ProjectID: m.Cloud.ProjectID, Region: m.Cloud.Region, Applied: want, Seen: &Inventory{}}
	if err := m.observe(ctx, remains); err != nil {
		return nil, err
	}
	var masters []cloud.Server
	for _, master := range remains.view().presentMasters() {
		if id := remains.view().server(master).ID; id != "" {
			server, err := m.Cloud.GetServer(ctx, id) // with its note
			if err != nil {
				return nil, err
			}
			masters = append(masters, server)
		}
	}
	record, _, err := m.fromNote(ctx, anchor, masters)
	if errors.Is(err, errNoNote) {
		return nil, m.checkNeverServed(ctx, masters, want)
	} else if err != nil {
		return nil, err
	}
	record.Applied.Brought = want.Brought
	if err := m.Refresh(ctx, record); err != nil {
		return nil, err
	} else if !record.Served {
		return nil, m.checkNeverServed(ctx, masters, want)
	}
	if !record.view().keys().CanSign() {
		return nil, fmt.Errorf("an unfinished cluster of this name has served, so it was not touched, and its keys went with the apply that began it.%s "+
			"Import it by its ID, %s. Then destroy it, or give it the keys from a master's disk in keys_wo", record.Seen.SecretsError, anchor.ID)
	}
	return record, record.checkResumable(want)
}

// checkNeverServed needs each master to be one that no apply has seen ACTIVE, or to say that it has got no further than a failed init.
func (m Manager) checkNeverServed(ctx context.Context, masters []cloud.Server, want Desired) error {
	for _, server := range masters {
		if server.ID == "" || server.Metadata[boot.KeyName] != "" {
			continue
		}
		console, err := m.Cloud.Console(ctx, server)
		if report := boot.ReadConsole(console); err != nil || report.Step == "" || want.servedBy(report) {
			return errors.Join(fmt.Errorf("an unfinished cluster of this name may have served, so it was not touched, and it cannot be finished from here. "+
				"If %s is still booting, apply again later. If the cluster holds nothing that you need, delete its masters' servers, and apply again", server.Name), err)
		}
	}
	return nil
}

func (d Desired) servedBy(report boot.Report) bool {
	return report.Done || (d.engine().MayHaveServed(report.Step) && (report.Step != boot.InitStep || !report.Failed))
}

// settleServed finds out whether an unfinished cluster has an etcd to lose.
func (m Manager) settleServed(ctx context.Context, record *Record) {
	v := record.view()
	masters := where(v.presentMasters(), func(n spec.Node) bool { return v.server(n).ID != "" })
	hasServed := func(master spec.Node) bool {
		server := v.server(master)
		if server.Status == cloud.ServerBuilding || (server.Status == cloud.ServerFailed && server.Metadata[boot.KeyName] != "") {
			return false
		}
		console, err := m.Cloud.Console(ctx, server)
		if err != nil {
			return !record.Boots[server.ID].failed() // when in doubt, it has
		}
		return v.want.servedBy(boot.ReadConsole(console))
	}
	switch {
	case record.Created():
	case len(masters) == 0:
		record.Served = v.seen.SecurityGroups.Get(roleMasters).Mark.Served
	case !record.Served && (v.seen.Cluster != nil || slices.ContainsFunc(masters, hasServed)):
		record.Served, record.Creating, record.Midway = true, true, true
	}
}

// noteFirstMaster leaves the note as soon as there is a master to hold it.
func (r *run) noteFirstMaster(ctx context.Context, node spec.Node) {
	r.mu.Lock()
	record := *r.record
	r.mu.Unlock()
	if !record.Served && node.Master() && node.Index == 0 {
		r.leaveNote(ctx, &record, r.Arguments, []spec.Node{node})
	}
}

// finish ends a Create that has nothing left to do.
func (m Manager) finish(ctx context.Context, record *Record) error {
	if record.Served && record.Seen.Cluster == nil && len(record.Applied.Settings.Addons()) > 0 && !record.promised.skipsAddons {
		m.skipAddons(record, record.Applied)
	}
	if stuck := explain(Compare(record, record.Applied).obstacles); len(stuck) > 0 {
		return fmt.Errorf("the cluster has served, so it is kept, but it cannot be finished. %s\n\nTo start afresh, destroy it", strings.Join(stuck, "\n\n"))
	}
	err := m.remark(ctx, record.Seen.SecurityGroups.Get(roleMasters).ID, record.Holder, func(mark *cloud.Mark) error { mark.Served = true; return nil })
	if err != nil {
		return err
	}
	record.Served, record.Creating = true, true
	if err := m.endEscrow(ctx, record); err != nil {
		return err
	}
	record.Creating, record.Midway, record.Previous = false, false, nil
	m.LeaveNote(ctx, record, m.Arguments)
	return nil
}
