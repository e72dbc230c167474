// Package label describes Magnum-style labels: options that arrive as a map of
// strings. One declaration drives a label's validation, its effect on a running
// cluster and its line in the manual.
package label

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/samber/lo"
)

// Effect is what changing a label does to a cluster that exists.
type Effect string

// The effects, in the words of the manual.
const (
	InPlace    Effect = "in place"
	NewMasters Effect = "new masters"
	NewWorkers Effect = "new workers"
	NewNodes   Effect = "new nodes"
	NewCluster Effect = "new cluster"
)

// Label is one known option.
type Label struct {
	Name    string
	Type    Type
	Default string
	// Withdrawn is a former default that does harm. A cluster that has settled on it gets Default.
	Withdrawn string
	// Check, if set, vets a value that has the right type.
	Check func(string) error
	// Engine, Driver and Addon name the engine, network driver and add-on that the label belongs to, if any.
	Engine, Driver, Addon string
	Effect                Effect
	// PerGroup lets a node group have a value of its own.
	PerGroup bool
	// Guards is set if the label limits access, beside the allow-lists. A misspelling of it is an error.
	Guards bool
	Help   string
	// Refusal marks a Magnum label that cannot be honoured, and says what to do
	// instead. A value that switches the feature off is still accepted.
	Refusal string
}

// DefaultOr returns the default that a cluster has settled on, unless it has none or that is withdrawn.
func (l Label) DefaultOr(settled string) string {
	if settled == "" || settled == l.Withdrawn {
		return l.Default
	}
	return settled
}

// LimitsAccess reports whether a cluster can be more open without the label than its user thinks.
func (l Label) LimitsAccess() bool { return l.Guards || l.Type == CIDRs }

// IsFor reports whether the label means something to an engine.
func (l Label) IsFor(engine string) bool { return l.Engine == "" || l.Engine == engine }

// Parse checks a value and returns its canonical spelling, so that two ways of
// writing one value never look like a change. An empty value means the default,
// except that an empty allow-list admits nobody.
func (l Label) Parse(value string) (string, error) {
	switch trimmed := strings.TrimSpace(value); {
	case l.Type == Flags && strings.HasSuffix(trimmed, `\`): // the last flag's value ends in an escaped space
	case l.Type == YAML && trimmed != "": // its first line may be indented like the rest
	default:
		value = trimmed
	}
	if l.Refusal != "" {
		if slices.Contains([]string{"", "false", "0"}, strings.ToLower(value)) {
			return "", nil
		}
		return "", fmt.Errorf("this label cannot be honoured: %s", l.Refusal)
	}
	if value == "" && l.Type != CIDRs {
		return "", nil
	}
	canonical, err := l.Type.parse(value)
	if err == nil && l.Check != nil {
		err = l.Check(canonical)
	}
	return canonical, err
}

// Table is a set of labels, in the order of the manual.
type Table []Label

// OfEngine returns the labels as those of one engine alone.
func (t Table) OfEngine(engine string) Table {
	t = slices.Clone(t)
	for i := range t {
		t[i].Engine = engine
	}
	return t
}

// Find returns the label of that name.
func (t Table) Find(name string) (Label, bool) {
	return lo.Find(t, func(l Label) bool { return l.Name == name })
}

// Names lists the labels' names.
func (t Table) Names() []string {
	return lo.Map(t, func(l Label, _ int) string { return l.Name })
}

// Defaults returns the value of every label that has one when left out.
func (t Table) Defaults() Values {
	defaults := Values{}
	for _, l := range t {
		if l.Default != "" {
			defaults[l.Name] = l.Default
		}
	}
	return defaults
}

// slipLetters is how many letters of a name there are for each that a slip of the pen may change.
const slipLetters = 6

var separators = strings.NewReplacer("_", "", "-", "")

// Nearest returns the known name that is most like the given one, and whether that is near enough to be what was meant.
func Nearest(name string, known []string) (nearest string, meant bool) {
	plain := func(text string) string { return separators.Replace(strings.ToLower(text)) }
	distance := func(other string) int { return levenshtein.Distance(plain(name), plain(other), nil) }
	nearest = slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	return nearest, distance(nearest) <= min(1+len(nearest)/slipLetters, 4)
}
