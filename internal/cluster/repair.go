package cluster

import (
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/converge"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// withoutRepair makes sure that nothing is mended. An edit cannot be made around
// damage that it may depend on, so it is refused. Upkeep goes ahead.
func (p *Plan) withoutRepair(unedited Plan) {
	standing, all := unedited.Changes(), p.Changes()
	// By name, as an edit can change the reason that is given for a repair.
	damage := standing.Where(func(c converge.Change) bool { return !c.Upkeep }).Names()
	repairs := all.Where(func(c converge.Change) bool { return slices.Contains(damage, c.What) }).Lines()
	switch {
	case len(repairs) == 0:
	case slices.ContainsFunc(all, func(c converge.Change) bool { return !slices.Contains(standing, c) }):
		p.Refusals = append(p.Refusals, "With repair = false, the provider makes no edit while it would also have to:"+bullets(repairs)+"\n\nSet repair = true, or mend that yourself.")
	default:
		p.holdsRepairs, p.departing = true, nil
		p.changes = slices.DeleteFunc(p.changes, func(c change) bool {
			return len(c.lines) == 0 || c.key == keyAnnounced || slices.ContainsFunc(c.lines, func(line converge.Change) bool { return !line.Upkeep })
		})
		if !p.planned(keyKeys) {
			p.Forecast = Forecast{}
		}
		if !p.planned(keyStep) {
			p.newNodes, p.movements, p.successors = nil, nil, nil
		}
		p.newNodes = where(p.newNodes, spec.Node.Master)
		p.Faults = append(p.Faults, "With repair = true, the provider would:"+bullets(repairs))
	}
}
