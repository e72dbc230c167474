package kubernetes

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/engine"
)

// Each add-on has a ledger: a ConfigMap that lists its objects before they are made, and has
// its spec hash once they are. So a change can be finished by any later apply. It is a stored format.
const (
	addonLabel  = engine.Prefix + "addon"
	ledgerLabel = engine.Prefix + "ledger"
	// specHashAnnotation restarts the pods when their settings or secrets change.
	specHashAnnotation = engine.Prefix + "fingerprint"

	objectsKey, specHashKey = "objects", "fingerprint"
)

var _ engine.Installer = (*API)(nil)

func ledger(name, specHash string, paths []string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: object{
		"apiVersion": "v1", "kind": "ConfigMap",
		"metadata": object{"namespace": metav1.NamespaceSystem, "name": "bay-addon-" + name, "labels": object{ledgerLabel: name}},
		"data":     object{specHashKey: specHash, objectsKey: strings.Join(paths, "\n")},
	}}
}

func (a *API) listed(ctx context.Context, name string) ([]string, error) {
	found, err := a.get(ctx, PathOf(ledger(name, "", nil)))
	if found == nil || err != nil {
		return nil, err
	}
	paths, _, _ := unstructured.NestedString(found.Object, "data", objectsKey) // an edited ledger lists nothing
	return strings.Fields(paths), nil
}

func objectsOf(add engine.Addon) (objects []*unstructured.Unstructured, paths []string, err error) {
	objects, err = decodeObjects(add.Manifest)
	for _, o := range objects {
		stamp(o, add.Name, add.SpecHash)
		paths = append(paths, PathOf(o))
	}
	return objects, paths, err
}

// asInstalled returns, as one List, what Install would leave in a cluster that had none of the add-ons.
func asInstalled(addons []engine.Addon) ([]byte, error) {
	list := unstructured.UnstructuredList{Object: object{"apiVersion": "v1", "kind": "List"}}
	for _, add := range addons {
		objects, paths, err := objectsOf(add)
		if err != nil {
			return nil, err
		}
		for _, o := range append(objects, ledger(add.Name, add.SpecHash, paths)) {
			list.Items = append(list.Items, *o)
		}
	}
	return list.MarshalJSON()
}

// Install implements engine.Installer. It takes no object over from someone else.
func (a *API) Install(ctx context.Context, add engine.Addon) error {
	name, specHash := add.Name, add.SpecHash
	objects, paths, err := objectsOf(add)
	if err != nil {
		return engine.Permanent{Err: err}
	}
	for _, o := range objects {
		if found, err := a.get(ctx, PathOf(o)); err != nil {
			return err
		} else if found != nil && found.GetLabels()[addonLabel] != name {
			return engine.Permanent{Err: fmt.Errorf("the cluster has a %s %s that is not the provider's, and it is left as it is; delete it, or leave the add-on off", o.GetKind(), o.GetName())}
		}
	}
	before, err := a.listed(ctx, name)
	if err != nil {
		return err
	}
	stale := slices.DeleteFunc(before, func(path string) bool { return slices.Contains(paths, path) })
	for _, o := range slices.Insert(objects, 0, ledger(name, "", slices.Concat(paths, stale))) {
		if err := a.apply(ctx, o); err != nil {
			return err
		}
		// So that an apply finds out whether the new settings work.
		if o.GetKind() == "CronJob" {
			if err := a.runOnce(ctx, PathOf(o), "first"); err != nil {
				return err
			}
		}
	}
	if err := a.prune(ctx, name, stale); err != nil {
		return err
	}
	return a.apply(ctx, ledger(name, specHash, paths))
}

func stamp(o *unstructured.Unstructured, name, specHash string) {
	set := func(value string, at ...string) { _ = unstructured.SetNestedField(o.Object, value, at...) } // each is a map in our manifests
	set(name, "metadata", "labels", addonLabel)
	if o.GetKind() == "CronJob" {
		set(specHash, "spec", "jobTemplate", "metadata", "annotations", specHashAnnotation)
	}
	if _, hasPods, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", "template"); hasPods {
		set(name, "spec", "template", "metadata", "labels", addonLabel)
		set(specHash, "spec", "template", "metadata", "annotations", specHashAnnotation)
	}
}

// Uninstall implements engine.Installer. It refuses while the user's objects depend on the add-on.
func (a *API) Uninstall(ctx context.Context, name string) error {
	if known, _ := addon.Find(name); known.Dependents.Path != "" {
		if err := a.checkUnused(ctx, known.Dependents); err != nil {
			return err
		}
	}
	paths, err := a.listed(ctx, name)
	if err != nil {
		return err
	}
	if err := a.apply(ctx, ledger(name, "", paths)); err != nil {
		return err
	}
	if err := a.prune(ctx, name, paths); err != nil {
		return err
	}
	if name == addon.NodesName {
		if err := a.Release(ctx, nil, nil); err != nil {
			return err
		}
	}
	return a.delete(ctx, PathOf(ledger(name, "", nil)))
}

// prune deletes, last first, those of the objects that are still the add-on's.
func (a *API) prune(ctx context.Context, name string, paths []string) error {
	for _, path := range slices.Backward(paths) {
		found, err := a.get(ctx, path)
		if err == nil && found != nil && found.GetLabels()[addonLabel] == name {
			err = a.delete(ctx, path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *API) checkUnused(ctx context.Context, dependents addon.Dependents) error {
	list, err := a.get(ctx, dependents.Path)
	if list == nil || err != nil {
		return err
	}
	items, _ := list.Object["items"].([]any)
	for _, item := range items {
		fields, _ := item.(object)
		if o := (unstructured.Unstructured{Object: fields}); dependents.Has(fields) {
			name := strings.TrimPrefix(o.GetNamespace()+"/"+o.GetName(), "/")
			return engine.Permanent{Err: fmt.Errorf("it stays, as the cluster still has %s, such as %s; delete those first", dependents.Words, name)}
		}
	}
	return nil
}

// Credential implements engine.Installer.
func (a *API) Credential(ctx context.Context, holder engine.Holder) (engine.Credential, error) {
	secret, err := a.client.CoreV1().Secrets(metav1.NamespaceSystem).Get(ctx, string(holder), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return engine.Credential{}, nil
	} else if err != nil {
		return engine.Credential{}, fmt.Errorf("reading the Secret %s: %w", holder, err)
	}
	text := func(key string) string { return string(secret.Data[key]) }
	return engine.Credential{ID: text("id"), Secret: text("secret"), UserID: text("user_id"), Rotation: text("rotation")}, nil
}

// KeepCredential implements engine.Installer.
func (a *API) KeepCredential(ctx context.Context, holder engine.Holder, c engine.Credential) error {
	data := object{}
	for key, value := range map[string]string{"id": c.ID, "secret": c.Secret, "user_id": c.UserID, "rotation": c.Rotation} {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	secret := &unstructured.Unstructured{Object: object{
		"apiVersion": "v1", "kind": "Secret", "metadata": object{"namespace": metav1.NamespaceSystem, "name": string(holder)}, "data": data,
	}}
	if c.ID == "" {
		return a.delete(ctx, PathOf(secret))
	}
	return a.apply(ctx, secret)
}
