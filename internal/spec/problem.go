package spec

import (
	"fmt"
	"slices"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

// Path leads to an argument through attribute names, map keys and list indexes.
type Path []string

func (p Path) String() string { return strings.Join(p, ".") }

// At returns the path further in.
func (p Path) At(steps ...string) Path { return slices.Concat(p, steps) }

// Problem is an error or a warning about a configuration.
type Problem struct {
	Path    Path
	Summary string
	// Detail names the cause and the remedy.
	Detail  string
	Warning bool
	// Mock marks a reference that stands in for an object which is yet to be made. It stops only an apply.
	Mock bool
}

// Problems collects the problems of one configuration.
type Problems []Problem

// Errorf adds a problem that stops the run.
func (p *Problems) Errorf(at Path, summary, format string, args ...any) {
	*p = append(*p, Problem{Path: at, Summary: summary, Detail: fmt.Sprintf(format, args...)})
}

// Warnf adds a problem that does not stop the run.
func (p *Problems) Warnf(at Path, summary, format string, args ...any) {
	*p = append(*p, Problem{Path: at, Summary: summary, Detail: fmt.Sprintf(format, args...), Warning: true})
}

// Require adds a value that is known to be empty.
func (p *Problems) Require(at Path, value string, unknown Unknowns) {
	if value == "" && unknown.Known(at) {
		p.Errorf(at, "Missing value", "%s is empty. Give it a value.", at)
	}
}

// UnknownKey adds a key that its object does not have.
func (p *Problems) UnknownKey(at Path, known []string) {
	nearest, _ := label.Nearest(at[len(at)-1], known)
	p.Errorf(at, "Unsupported key", "%s is not a known key. The nearest is %s. Choose from: %s.", at, nearest, strings.Join(known, ", "))
}

// Unresolved adds a reference that leads to no single object.
func (p *Problems) Unresolved(at Path, detail string, mock bool) {
	*p = append(*p, Problem{Path: at, Summary: "Cannot resolve " + at.String(), Detail: detail, Mock: mock})
}

// OnlyMocks reports whether mock references, and nothing else, stop the run.
func (p *Problems) OnlyMocks() bool {
	return p.HasError() && !slices.ContainsFunc(*p, func(problem Problem) bool { return !problem.Warning && !problem.Mock })
}

// HasError reports whether any problem stops the run.
func (p *Problems) HasError() bool {
	return slices.ContainsFunc(*p, func(problem Problem) bool { return !problem.Warning })
}

// AsWarnings returns the same problems, of which none stops the run.
func (p *Problems) AsWarnings() Problems {
	warnings := slices.Clone(*p)
	for i := range warnings {
		warnings[i].Warning = true
	}
	return warnings
}

// Unknowns lists the arguments whose values Terraform does not know yet. They
// look unset in the data, and checks that need them wait.
type Unknowns []Path

// Known reports whether all at, above and below each path is known.
func (u Unknowns) Known(paths ...Path) bool {
	for _, unknown := range u {
		for _, path := range paths {
			if n := min(len(path), len(unknown)); slices.Equal(path[:n], unknown[:n]) {
				return false
			}
		}
	}
	return true
}
