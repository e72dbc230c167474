package manifest

import (
	"fmt"

	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// maxProblems, of errors and of warnings each, keeps an error repeated in every endpoint readable.
const maxProblems = 20

// Origin is how messages name an object or a field, such as `document 2 (Service "web")`.
type Origin string

const wholeManifest Origin = "the manifest"

func (o Origin) at(field string, args ...any) Origin {
	return o + ", " + Origin(fmt.Sprintf(field, args...))
}

// report collects problems, each beginning with where it lies.
type report struct {
	problems         spec.Problems
	errors, warnings int
}

func (r *report) failed() bool { return r.errors > 0 }

func (r *report) errorf(at Origin, summary, format string, args ...any) {
	r.errors++
	r.add(r.problems.Errorf, r.errors, at, summary, format, args)
}

func (r *report) warnf(at Origin, summary, format string, args ...any) {
	r.warnings++
	r.add(r.problems.Warnf, r.warnings, at, summary, format, args)
}

func (*report) add(to func(spec.Path, string, string, ...any), count int, at Origin, summary, format string, args []any) {
	switch path := (spec.Path{"manifest"}); {
	case count <= maxProblems:
		to(path, summary, "In %s: %s", at, fmt.Sprintf(format, args...))
	case count == maxProblems+1:
		to(path, "More problems in the manifest", "Only the first %d are shown; the next is in %s. Fix these to see the rest.", maxProblems, at)
	}
}
