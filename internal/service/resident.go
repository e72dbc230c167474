package service

import (
	"net/netip"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// Resident returns the record of a service that the agent in a cluster keeps up. Nothing stores
// such a record, nobody approves its changes, and its owner's ID stands in for a unique name.
// The floating IP that it last had, if any, counts as user-supplied unless it has the owner's ownership tag.
func (m Manager) Resident(owner cloud.Owner, floatingIP netip.Addr) *Record {
	record := m.newRecord(owner)
	record.ExistingIP = floatingIP
	return record
}

func (r *Record) resident() bool { return r.Owner.Kind == cloud.AgentKind }
