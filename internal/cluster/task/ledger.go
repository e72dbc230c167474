package task

import (
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// Ledger has what a plan takes of the project's quotas and what it gives back, in the
// order in which that happens. What it needs is the most that it ever holds.
type Ledger struct {
	entries []entry
	// Grouped counts the servers that are in the masters' server group now.
	Grouped int
	// PortsElsewhere counts the ports that take no address of the nodes' subnets.
	PortsElsewhere int
}

type entry struct {
	amounts cloud.Amounts
	// flavorID, if set, adds a server of that flavor, whose size a plan does not know.
	flavorID string
	sign     int
}

// Take records something new.
func (l *Ledger) Take(amounts cloud.Amounts) { l.Server(amounts, "", 1) }

// TakeElsewhere is Take for what is on another network than the nodes'.
func (l *Ledger) TakeElsewhere(amounts cloud.Amounts) {
	l.Take(amounts)
	l.PortsElsewhere += amounts[cloud.PortQuota]
}

// Give records something that goes.
func (l *Ledger) Give(amounts cloud.Amounts) { l.Server(amounts, "", -1) }

// Server records one of that flavor with what it has beside it: taken with a sign of 1, and given with -1.
func (l *Ledger) Server(beside cloud.Amounts, flavorID string, sign int) {
	l.entries = append(l.entries, entry{beside, flavorID, sign})
}

// GiveFirst records something that goes before all else.
func (l *Ledger) GiveFirst(amounts cloud.Amounts) {
	l.entries = slices.Concat([]entry{{amounts: amounts, sign: -1}}, l.entries)
}

// Need returns, for each quota that anything is taken of, the most that is then held beyond what the cluster has now.
func (l *Ledger) Need(flavors []cloud.Flavor) cloud.Amounts {
	held, peak := cloud.Amounts{}, cloud.Amounts{}
	for _, e := range l.entries {
		moved := cloud.Amounts{}
		moved.Add(e.amounts, e.sign)
		if e.flavorID != "" {
			flavor, _ := cloud.Pick("flavor", e.flavorID, flavors) // one that is gone counts as a server of no size
			moved.Add(flavor.Amounts(), e.sign)
		}
		held.Add(moved, 1)
		for quota := range moved.Growth() {
			if most, taken := peak[quota]; !taken || held[quota] > most {
				peak[quota] = held[quota]
			}
		}
	}
	if _, taken := peak[cloud.GroupMemberQuota]; taken {
		peak[cloud.GroupMemberQuota] += l.Grouped
	}
	return peak
}
