package simcloud

import (
	"encoding/json"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/samber/lo"
)

type link struct {
	Rel  string `json:"rel"`
	Href string `json:"href"`
}

// page returns the matching rows after the request's marker, and the query for
// the next page. As on a real cloud, a full page has a next one even if that
// turns out to be empty.
func page[T row](c *Cloud, r *request, rows []T, match func(T) bool) (found []T, next string) {
	query := r.URL.Query()
	size := c.cfg.PageSize
	if limit, err := strconv.Atoi(query.Get("limit")); err == nil && limit > 0 {
		size = min(size, limit)
	}
	found = []T{}
	for _, item := range rows {
		id := item.base().ID
		if id <= query.Get("marker") || !match(item) {
			continue
		}
		if found = append(found, item); len(found) == size {
			query.Set("marker", id)
			query.Set("limit", strconv.Itoa(size))
			return found, query.Encode()
		}
	}
	return found, ""
}

// listing is a page as every service but Glance shows it.
func (c *Cloud) listing(r *request, plural string, items any, next string) object {
	body := object{plural: items}
	if next != "" {
		body[plural+"_links"] = []link{{Rel: "next", Href: c.url + r.URL.Path + "?" + next}}
	}
	return body
}

func everything[T any](T) bool { return true }

// listOptions are the query parameters that do not name a field.
var listOptions = []string{"limit", "marker", "fields", "sort", "sort_key", "sort_dir", "tags"}

// fieldsOf returns an object as a client sees it, which is what filters apply to.
func fieldsOf(v any) object {
	var fields object
	data, err := json.Marshal(v)
	if err == nil {
		err = json.Unmarshal(data, &fields)
	}
	if err != nil {
		panic(fmt.Sprintf("simcloud: %T is not a JSON object: %v", v, err))
	}
	return fields
}

// unknownFilter finds a query parameter that names no field of sample.
func unknownFilter(query url.Values, sample any) (string, bool) {
	fields := fieldsOf(sample)
	for key := range query {
		if _, ok := fields[key]; !ok && !slices.Contains(listOptions, key) {
			return key, true
		}
	}
	return "", false
}

// matchesQuery applies Neutron's and Octavia's rule: every field must match,
// and a repeated field may match any of its values.
func matchesQuery(query url.Values, item row) bool {
	if !matchesTags(query, item.base().Tags) {
		return false
	}
	for key, wanted := range query {
		if slices.Contains(listOptions, key) {
			continue
		}
		if value := fieldOf(item, key); !slices.ContainsFunc(wanted, func(want string) bool { return matchesValue(value, want) }) {
			return false
		}
	}
	return true
}

// textFields has, for each type of row, the index of each text by its name in JSON.
var textFields sync.Map

// fieldOf is fieldsOf for one field. A text is read directly, as a list may filter many thousands of rows.
func fieldOf(item row, name string) any {
	value := reflect.ValueOf(item).Elem()
	indexes, known := textFields.Load(value.Type())
	if !known {
		indexes = lo.FilterSliceToMap(reflect.VisibleFields(value.Type()), func(f reflect.StructField) (string, []int, bool) {
			return f.Tag.Get("json"), f.Index, f.Type == reflect.TypeFor[string]()
		})
		textFields.Store(value.Type(), indexes)
	}
	if index, isText := indexes.(map[string][]int)[name]; isText {
		return value.FieldByIndex(index).String()
	}
	return fieldsOf(item)[name]
}

func matchesValue(value any, want string) bool {
	switch v := value.(type) {
	case string:
		return v == want
	case bool:
		return strings.EqualFold(want, strconv.FormatBool(v))
	case []any:
		return slices.ContainsFunc(v, func(element any) bool { return matchesValue(element, want) })
	case object: // As in fixed_ips=subnet_id=ID.
		key, rest, _ := strings.Cut(want, "=")
		return matchesValue(v[key], rest)
	default:
		return fmt.Sprint(v) == want
	}
}

func matchesTags(query url.Values, tags []string) bool {
	if query.Has("tags-any") && !lo.Some(tags, strings.Split(query.Get("tags-any"), ",")) {
		return false
	}
	for _, list := range query["tags"] {
		for tag := range strings.SplitSeq(list, ",") {
			if !slices.Contains(tags, tag) {
				return false
			}
		}
	}
	return true
}
