package simcloud

import (
	"fmt"
	"net/http"
)

type image struct {
	resource
	visibility string
}

func (i *image) view() object {
	return object{
		"id": i.ID, "name": i.Name, "owner": i.ProjectID, "tags": i.Tags, "status": "active", "visibility": i.visibility,
		"disk_format": "raw", "container_format": "bare", "size": 1024, "min_disk": 0, "min_ram": 0,
	}
}

func glanceError(e *apiError) any {
	title := http.StatusText(e.status)
	return object{"message": e.message, "code": fmt.Sprintf("%d %s", e.status, title), "title": title}
}

func (c *Cloud) serveGlance(mux *http.ServeMux) {
	s := c.newService(mux, "image", glanceError)
	s.handleVersions("", http.StatusMultipleChoices, object{"versions": []object{s.version("v2.15", "CURRENT", "/v2/")}})
	s.handle("GET /v2/images", http.StatusOK, c.listImages)
	s.handle("GET /v2/images/{id}", http.StatusOK, c.showImage)
}

// AddImage adds a public image. Its name need not be unique.
func (c *Cloud) AddImage(name string) (id string) { return c.addImage(name, "public") }

// AddCommunityImage adds one of another project, which is listed only on request.
func (c *Cloud) AddCommunityImage(name string) (id string) { return c.addImage(name, "community") }

func (c *Cloud) addImage(name, visibility string) (id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := &image{newResource(operatorProject, name, "", nil), visibility}
	c.images.add(i)
	return i.ID
}

// RemoveImage deletes an image. Servers made from it keep running.
func (c *Cloud) RemoveImage(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.images.remove(id)
}

func (c *Cloud) listImages(r *request) (any, error) {
	query := r.URL.Query()
	found, next := page(c, r, c.images.rows, func(i *image) bool {
		view := i.view()
		for _, key := range []string{"id", "name", "status"} {
			if query.Has(key) && query.Get(key) != view[key] {
				return false
			}
		}
		return (i.visibility == "community") == (query.Get("visibility") == "community")
	})
	body := object{"images": mapped(found, (*image).view)}
	if next != "" {
		body["next"] = "/v2/images?" + next // Glance's links are relative to its endpoint.
	}
	return body, nil
}

func (c *Cloud) showImage(r *request) (any, error) {
	i, ok := c.images.get(r.id())
	if !ok {
		return nil, refuse(http.StatusNotFound, "No image found with ID %s", r.id())
	}
	return i.view(), nil
}
