package simcloud

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

type neutronRow interface {
	row
	attrs() *standardAttrs
}

// collection is one kind of Neutron object, with the behaviour that all kinds share.
type collection[T neutronRow] struct {
	table[T]
	// kind is the key in bodies and quotas, such as "security_group".
	kind string
	// sample is a zero object, whose fields are the valid filters.
	sample T
	// notFoundKind and notFound are the type and the format of the 404.
	notFoundKind, notFound string
	// shared, if set, shows a project some objects that it does not own.
	shared func(project string, item T) bool
	// inUse, if set, can refuse a delete.
	inUse func(T) error
	// release, if set, undoes an object's effects on others as it is removed.
	release func(T)
}

func (col *collection[T]) path() string {
	return "/v2.0/" + strings.ReplaceAll(col.kind, "_", "-") + "s"
}

func (col *collection[T]) visible(project string, item T) bool {
	return item.base().ProjectID == project || (col.shared != nil && col.shared(project, item))
}

func (col *collection[T]) find(r *request, id string) (T, error) {
	item, ok := col.get(id)
	if !ok || !col.visible(r.project, item) {
		return item, refuseAs(http.StatusNotFound, col.notFoundKind, col.notFound, id)
	}
	return item, nil
}

// target returns the object that a request is to change.
func (col *collection[T]) target(r *request, action string) (T, error) {
	item, err := col.find(r, r.id())
	if err != nil {
		return item, err
	}
	a := item.attrs()
	if a.ProjectID != r.project {
		return item, disallowed(action + "_" + col.kind)
	}
	if want, ok := strings.CutPrefix(r.Header.Get("If-Match"), "revision_number="); ok && want != strconv.Itoa(a.Revision) {
		return item, refuseAs(http.StatusPreconditionFailed, "RevisionNumberConstraintFailed",
			"Constrained to %s, but current revision is %d", want, a.Revision)
	}
	return item, nil
}

func (col *collection[T]) discard(item T) {
	col.remove(item.base().ID)
	if col.release != nil {
		col.release(item)
	}
}

// serve adds the routes to list, show, delete and tag.
func (col *collection[T]) serve(s *service) {
	s.handle("GET "+col.path(), http.StatusOK, func(r *request) (any, error) {
		query := r.URL.Query()
		if key, ok := unknownFilter(query, col.sample); ok {
			return nil, badRequest("['%s'] is invalid attribute for filtering", key)
		}
		found, next := page(s.cloud, r, col.rows, func(item T) bool {
			return col.visible(r.project, item) && matchesQuery(query, item)
		})
		return s.cloud.listing(r, col.kind+"s", found, next), nil
	})
	s.handle("GET "+col.path()+"/{id}", http.StatusOK, func(r *request) (any, error) {
		item, err := col.find(r, r.id())
		return object{col.kind: item}, err
	})
	s.handle("DELETE "+col.path()+"/{id}", http.StatusNoContent, col.delete)
	s.handle("PUT "+col.path()+"/{id}/tags/{tag}", http.StatusCreated, col.addTag)
}

func (col *collection[T]) delete(r *request) (any, error) {
	item, err := col.target(r, "delete")
	if err == nil && col.inUse != nil {
		err = col.inUse(item)
	}
	if err == nil {
		col.discard(item)
	}
	return nil, err
}

func (col *collection[T]) addTag(r *request) (any, error) {
	item, err := col.target(r, "update")
	if err != nil {
		return nil, err
	}
	a, tag := item.attrs(), r.PathValue("tag")
	switch {
	case slices.Contains(a.Tags, tag):
	case utf8.RuneCountInString(tag) > maxTextLength:
		return nil, invalidInput("'%s' exceeds maximum length of %d", tag, maxTextLength)
	case len(a.Tags) == maxTags:
		return nil, invalidInput("The number of tags exceed the per-resource limit of %d", maxTags)
	default:
		a.Tags = append(a.Tags, tag)
		a.revise()
	}
	return nil, nil
}

type createRequest interface{ common() creation }

// serveCreate adds the route that makes one object or, all or nothing, several.
// build makes an object and leaves storing it to the caller. checkBulk sees a
// bulk request first; if it is nil, the collection takes none.
func serveCreate[T neutronRow, In createRequest](s *service, col *collection[T], build func(*request, In) (T, error), checkBulk func([]In) error) {
	s.handle("POST "+col.path(), http.StatusCreated, func(r *request) (any, error) {
		bulk := hasKey(r.body, col.kind+"s")
		inputs, err := decodeCreate(r, col.kind, bulk, checkBulk)
		if err != nil {
			return nil, err
		}
		if s.cloud.overQuota(col.kind, len(col.ownedBy(r.project))+len(inputs)) {
			return nil, conflict("OverQuota", "Quota exceeded for resources: ['%s'].", col.kind)
		}
		var made []T
		for _, in := range inputs {
			item, err := build(r, in)
			if err != nil {
				for _, item := range made {
					col.discard(item)
				}
				return nil, err
			}
			col.add(item)
			made = append(made, item)
		}
		if bulk {
			return object{col.kind + "s": made}, nil
		}
		return object{col.kind: made[0]}, nil
	})
}

func anyBulk[In any]([]In) error { return nil }

func decodeCreate[In createRequest](r *request, kind string, bulk bool, checkBulk func([]In) error) ([]In, error) {
	inputs := make([]In, 1)
	switch {
	case !bulk:
		if err := unwrap(r.body, kind, &inputs[0], unrecognizedAttribute); err != nil {
			return nil, err
		}
	case checkBulk == nil:
		return nil, badRequest("Bulk operation not supported")
	default:
		if err := unwrap(r.body, kind+"s", &inputs, unrecognizedAttribute); err != nil {
			return nil, err
		}
		if len(inputs) == 0 {
			return nil, badRequest("Resources required")
		}
		if err := checkBulk(inputs); err != nil {
			return nil, err
		}
	}
	for _, in := range inputs {
		common := in.common()
		if err := common.check(); err != nil {
			return nil, err
		}
		for _, owner := range []string{common.ProjectID, common.TenantID} {
			if owner != "" && owner != r.project {
				return nil, badRequest("Specifying 'project_id' or 'tenant_id' other than the authenticated project in request requires admin privileges")
			}
		}
	}
	return inputs, nil
}

type updateRequest interface {
	check() error
	apply(*resource)
}

// serveUpdate adds the route that changes an object. update handles all but the
// name and description, and must change nothing if it fails.
func serveUpdate[T neutronRow, In updateRequest](s *service, col *collection[T], update func(*request, T, In) error) {
	s.handle("PUT "+col.path()+"/{id}", http.StatusOK, func(r *request) (any, error) {
		var in In
		if err := unwrap(r.body, col.kind, &in, unrecognizedAttribute); err != nil {
			return nil, err
		}
		if err := in.check(); err != nil {
			return nil, err
		}
		item, err := col.target(r, "update")
		if err != nil {
			return nil, err
		}
		before := fmt.Sprint(fieldsOf(item))
		if err := update(r, item, in); err != nil {
			return nil, err
		}
		if in.apply(item.base()); fmt.Sprint(fieldsOf(item)) != before {
			item.attrs().revise()
		}
		return object{col.kind: item}, nil
	})
}
