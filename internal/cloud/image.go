package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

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
	image, err := search[Named](ctx, c, Images, "active image", reference, url.Values{"status": {"active"}})
	if lookup, ok := errors.AsType[*LookupError](err); ok && len(lookup.Matches) == 0 && !lookup.Mock() {
		lookup.Reason = c.communityImages(ctx, reference)
	}
	return image, err
}

// communityImages says which have that name, if any. None is ever picked, as any project can publish one.
func (c *Client) communityImages(ctx context.Context, name string) string {
	type image struct{ ID, Name, Owner string }
	// The look-up has failed whatever this says.
	images, _ := listWhere[image](ctx, c, Images, url.Values{"status": {"active"}, "visibility": {"community"}, "name": {name}})
	var found []string
	for _, i := range images {
		if i.Name == name {
			found = append(found, i.ID+" of project "+i.Owner)
		}
	}
	if len(found) == 0 {
		return ""
	}
	return fmt.Sprintf("Only a community image, which any project can publish, is named %q: %s. If you trust its owner, give its ID.", name, strings.Join(found, ", "))
}
