package model

import "strings"

// AllowList names the members of a JSON object that may be published, each with the list for its own
// members, or with nil to allow it whole. The name "*" stands for every key of a map.
type AllowList map[string]AllowList

// Allow returns a list that allows those members whole. Their names are separated by spaces.
func Allow(names string) AllowList {
	list := AllowList{}
	for name := range strings.FieldsSeq(names) {
		list[name] = nil
	}
	return list
}

// And allows parts of one more member.
func (a AllowList) And(name string, parts AllowList) AllowList {
	a[name] = parts
	return a
}

// Filter returns what the list allows of decoded JSON. Of an array, it filters each item.
func (a AllowList) Filter(value any) any {
	switch whole := value.(type) {
	case []any:
		items := make([]any, len(whole))
		for i, item := range whole {
			items[i] = a.Filter(item)
		}
		return items
	case map[string]any:
		if a == nil {
			return whole
		}
		members := map[string]any{}
		for name, member := range whole {
			if parts, listed := a[name]; listed {
				members[name] = parts.Filter(member)
			} else if parts, listed := a["*"]; listed {
				members[name] = parts.Filter(member)
			}
		}
		return members
	}
	return value
}
