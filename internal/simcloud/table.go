package simcloud

import (
	"cmp"
	"slices"

	"github.com/google/uuid"
)

// resource is what the objects of every service have in common.
type resource struct {
	ID          string   `json:"id"`
	Name        string   `json:"name"`
	Description string   `json:"description"`
	ProjectID   string   `json:"project_id"`
	Tags        []string `json:"tags"`

	// automatic marks what a project has without asking, which is no leak.
	automatic bool
}

func newResource(project, name, description string, tags []string) resource {
	return resource{ID: uuid.NewString(), Name: name, Description: description, ProjectID: project, Tags: orEmpty(tags)}
}

func (r *resource) base() *resource { return r }

type row interface{ base() *resource }

// table holds objects in the order of their random IDs, so that a client cannot
// come to rely on seeing them in the order of creation.
type table[T row] struct{ rows []T }

func (t *table[T]) search(id string) (int, bool) {
	return slices.BinarySearchFunc(t.rows, id, func(r T, id string) int { return cmp.Compare(r.base().ID, id) })
}

func (t *table[T]) add(rows ...T) {
	for _, r := range rows {
		i, _ := t.search(r.base().ID)
		t.rows = slices.Insert(t.rows, i, r)
	}
}

func (t *table[T]) remove(id string) {
	if i, ok := t.search(id); ok {
		t.rows = slices.Delete(t.rows, i, i+1)
	}
}

func (t *table[T]) get(id string) (r T, ok bool) {
	i, ok := t.search(id)
	if ok {
		r = t.rows[i]
	}
	return r, ok
}

func (t *table[T]) first(match func(T) bool) (r T, ok bool) {
	i := slices.IndexFunc(t.rows, match)
	if i >= 0 {
		r = t.rows[i]
	}
	return r, i >= 0
}

func (t *table[T]) has(match func(T) bool) bool {
	return slices.ContainsFunc(t.rows, match)
}

// where returns a copy, so the caller may remove rows while ranging over it.
func (t *table[T]) where(match func(T) bool) []T {
	found := []T{}
	for _, r := range t.rows {
		if match(r) {
			found = append(found, r)
		}
	}
	return found
}

func (t *table[T]) ownedBy(project string) []T {
	return t.where(func(r T) bool { return r.base().ProjectID == project })
}

func (t *table[T]) objects(kind string) []Object {
	var objects []Object
	for _, r := range t.rows {
		if b := r.base(); b.ProjectID != operatorProject && !b.automatic {
			objects = append(objects, Object{Kind: kind, ID: b.ID, Name: b.Name, Description: b.Description})
		}
	}
	return objects
}

// orEmpty makes a nil slice encode as [] and not as null.
func orEmpty[T any](s []T) []T {
	if s == nil {
		return []T{}
	}
	return s
}

func without[T comparable](s []T, item T) []T {
	return slices.DeleteFunc(s, func(v T) bool { return v == item })
}

func mapped[T, U any](s []T, f func(T) U) []U {
	out := make([]U, len(s))
	for i, v := range s {
		out[i] = f(v)
	}
	return out
}

// assign applies an optional field of a request.
func assign[T any](dst, src *T) {
	if src != nil {
		*dst = *src
	}
}
