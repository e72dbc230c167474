package cluster

import (
	"slices"
	"strings"
)

// expiry is in the words of every renewal.
const expiry = "will expire on"

// isUpkeep reports whether a change is one that time brings, and no damage.
func isUpkeep(words string) bool { return strings.Contains(words, expiry) }

// withoutRepair makes sure that nothing is mended. An edit cannot be made around
// damage that it may depend on, so it is refused.
func (p *Plan) withoutRepair(unedited Plan) {
	standing, all := unedited.Changes(), p.Changes()
	repairs := slices.DeleteFunc(slices.Clone(all), func(words string) bool { return !slices.Contains(standing, words) || isUpkeep(words) })
	switch {
	case len(repairs) == 0:
	case slices.ContainsFunc(all, func(words string) bool { return !slices.Contains(standing, words) }):
		p.Refusals = append(p.Refusals, "With repair = false, the provider makes no edit while it would also have to:"+bullets(repairs)+"\n\nSet repair = true, or mend that yourself.")
	default:
		p.changes, p.newNodes, p.movements, p.Forecast = nil, nil, nil, Forecast{}
		p.Faults = append(p.Faults, "With repair = true, the provider would:"+bullets(all))
	}
}
