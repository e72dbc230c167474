package kubernetes

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"

	"terraform.local/local/terraform-provider-bay/internal/engine"
)

// Objects of any kind are known by their paths in the API.

const fieldManager = "terraform-provider-bay"

func decodeObjects(manifest []byte) (objects []*unstructured.Unstructured, err error) {
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifest)); ; {
		var fields object
		if err := decoder.Decode(&fields); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, fmt.Errorf("reading a manifest: %w", err)
		}
		if len(fields) > 0 {
			objects = append(objects, &unstructured.Unstructured{Object: fields})
		}
	}
}

// PathOf returns an object's path in the API. It needs no discovery, as every kind of an add-on's has a regular plural.
func PathOf(o *unstructured.Unstructured) string {
	resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
	root := "/apis/" + resource.Group
	if resource.Group == "" {
		root = "/api"
	}
	scope := ""
	if o.GetNamespace() != "" {
		scope = "namespaces/" + o.GetNamespace()
	}
	return path.Join(root, resource.Version, scope, resource.Resource, o.GetName())
}

// get returns nil for an object that is not there.
func (a *API) get(ctx context.Context, path string) (*unstructured.Unstructured, error) {
	found := &unstructured.Unstructured{}
	result := a.client.RESTClient().Get().AbsPath(path).SetHeader("Accept", "application/json").Do(ctx)
	text, _ := result.Raw()
	err := result.Error()
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err == nil {
		err = found.UnmarshalJSON(text)
	}
	return found, aboutObject("reading", path, err)
}

func (a *API) apply(ctx context.Context, o *unstructured.Unstructured) error {
	body, _ := o.MarshalJSON() // plain data cannot fail
	request := a.client.RESTClient().Patch(types.ApplyPatchType).AbsPath(PathOf(o)).Param("fieldManager", fieldManager).Param("force", "true")
	return aboutObject("applying", PathOf(o), request.Body(body).Do(ctx).Error())
}

func (a *API) delete(ctx context.Context, path string) error {
	if err := a.client.RESTClient().Delete().AbsPath(path).Do(ctx).Error(); !apierrors.IsNotFound(err) {
		return aboutObject("deleting", path, err)
	}
	return nil
}

func aboutObject(doing, path string, err error) error {
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		err = engine.Permanent{Err: err}
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w", doing, path, err)
	}
	return nil
}
