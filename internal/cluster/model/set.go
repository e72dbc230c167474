package model

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// Set holds objects of one kind by role. Steps that run side by side hand each other their results through it.
//
// A create call can take effect long after it has failed and been made again. A role
// then has a duplicate, which must never be taken for the object in use.
type Set[T cloud.Owned] struct {
	mu     sync.RWMutex
	byRole map[string][]T
}

// Get returns the object in a role, or the zero value.
func (s *Set[T]) Get(role string) T {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return lo.FirstOrEmpty(s.byRole[role])
}

// Has reports whether there is an object in a role.
func (s *Set[T]) Has(role string) bool { return s.Get(role).Ownership().ID != "" }

// Len counts the roles that have an object.
func (s *Set[T]) Len() int { return len(s.Roles()) }

// Roles returns those that have an object, sorted.
func (s *Set[T]) Roles() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Sorted(maps.Keys(s.byRole))
}

// All returns every object, in the order of their roles.
func (s *Set[T]) All() []T {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return lo.FlatMap(slices.Sorted(maps.Keys(s.byRole)), func(role string, _ int) []T { return s.byRole[role] })
}

// Duplicates returns the objects that are not the first in their roles.
func (s *Set[T]) Duplicates() []T {
	return slices.DeleteFunc(s.All(), func(o T) bool { return s.Get(o.Ownership().Role).Identity().ID == o.Identity().ID })
}

// Keep stores what a call returned as the object of its role, unless the call failed.
func (s *Set[T]) Keep(object T, err error) error {
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byRole == nil {
		s.byRole = map[string][]T{}
	}
	s.byRole[object.Ownership().Role] = []T{object}
	return nil
}

// Forget drops objects that are gone.
func (s *Set[T]) Forget(gone ...T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, object := range gone {
		role := object.Ownership().Role
		left := slices.DeleteFunc(s.byRole[role], func(o T) bool { return o.Identity().ID == object.Identity().ID })
		if s.byRole[role] = left; len(left) == 0 {
			delete(s.byRole, role)
		}
	}
}

// Fill replaces all objects.
func (s *Set[T]) Fill(objects []T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byRole = lo.GroupBy(objects, func(object T) string { return object.Ownership().Role })
}

// Prefer orders each role's objects: by use, and otherwise as at the last observation.
func (s *Set[T]) Prefer(before *Set[T], inUse func(T) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for role, objects := range s.byRole {
		first := before.Get(role).Identity().ID
		slices.SortStableFunc(objects, func(a, b T) int {
			return cmp.Or(TrueFirst(inUse(a), inUse(b)), TrueFirst(a.Identity().ID == first, b.Identity().ID == first))
		})
	}
}

// MarshalJSON writes a list.
func (s *Set[T]) MarshalJSON() ([]byte, error) { return json.Marshal(s.All()) }

// UnmarshalJSON reads a list.
func (s *Set[T]) UnmarshalJSON(data []byte) error {
	var objects []T
	err := json.Unmarshal(data, &objects)
	s.Fill(objects)
	return err
}
