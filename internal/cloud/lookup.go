package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/google/uuid"
)

const maxSuggestions = 12

// LookupError means that a name or ID does not lead to exactly one object.
type LookupError struct {
	Kind, Reference string
	// Matches has the IDs of an ambiguous name.
	Matches []string
	// Known has the names that there are, where they are few.
	Known []string
	// Reason, if set, is the whole message.
	Reason string
}

func (e *LookupError) Error() string {
	if e.Reason != "" {
		return e.Reason
	}
	if len(e.Matches) > 0 {
		return fmt.Sprintf("The %s name %q is ambiguous: it matches %s. Use the ID of the one you mean.", e.Kind, e.Reference, strings.Join(e.Matches, ", "))
	}
	text := fmt.Sprintf("The project sees no %s named %q, and none with that ID.", e.Kind, e.Reference)
	if e.Mock() {
		return text + " It is taken for a mock output, which can be planned with and not applied. Apply what it stands for, and plan again."
	}
	if n := len(e.Known); n > 0 && n <= maxSuggestions {
		return text + " Choose from: " + strings.Join(e.Known, ", ") + "."
	}
	return text + " Check the spelling and the region."
}

// Mock reports whether the reference leads nowhere because it stands in for an object that is yet to be made.
func (e *LookupError) Mock() bool {
	return len(e.Matches) == 0 && (strings.HasPrefix(e.Reference, "mock") || e.Reference == uuid.Nil.String())
}

// Unresolved reports whether a look-up came to no single object.
func Unresolved(err error) bool {
	_, ok := errors.AsType[*LookupError](err)
	return ok
}

// Named is an object of which only the identity matters.
type Named struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

type identified interface{ Identity() Named }

// Identity returns the ID and the name.
func (n Named) Identity() Named { return n }

// Identity returns the ID and the name.
func (o Object) Identity() Named { return Named{ID: o.ID, Name: o.Name} }

// search is for kinds too numerous to list whole.
func search[T identified](ctx context.Context, c *Client, in Collection, kind, reference string, query url.Values) (T, error) {
	var found []T
	var err error
	if uuid.Validate(reference) == nil {
		query.Set("id", reference)
		found, err = listWhere[T](ctx, c, in, query)
		query.Del("id")
	}
	if err == nil && len(found) == 0 {
		query.Set("name", reference)
		found, err = listWhere[T](ctx, c, in, query)
	}
	if err != nil {
		var none T
		return none, err
	}
	return Pick(kind, reference, found)
}

// Pick returns the one candidate with that ID or, failing that, name.
func Pick[T identified](kind, reference string, candidates []T) (T, error) {
	var match T
	failure := &LookupError{Kind: kind, Reference: reference}
	for _, candidate := range candidates {
		named := candidate.Identity()
		if named.ID == reference {
			return candidate, nil
		}
		if named.Name == reference {
			match, failure.Matches = candidate, append(failure.Matches, named.ID)
		}
		failure.Known = append(failure.Known, named.Name)
	}
	if len(failure.Matches) == 1 {
		return match, nil
	}
	slices.Sort(failure.Known)
	var none T
	return none, failure
}
