package cloud

import (
	"context"
	"net/http"
	"net/url"

	"github.com/google/uuid"
)

// FindImage returns the active image with that ID or name.
func (c *Client) FindImage(ctx context.Context, reference string) (Named, error) {
	// Lists leave out hidden and community images, which Nova boots all the same.
	if uuid.Validate(reference) == nil {
		var image struct {
			Named
			Status string
		}
		err := c.glance.send(ctx, request{doing: "reading image " + reference, method: http.MethodGet, path: "images/" + reference}, &image)
		if ignoreNotFound(err) != nil || image.Status == "active" {
			return image.Named, err
		}
	}
	return search[Named](ctx, c.glance, "active image", "images", "images", reference, url.Values{"status": {"active"}})
}
