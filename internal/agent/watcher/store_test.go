package watcher

import (
	"context"
	"encoding/json"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// store reads as cheaply as an informer's cache. The fake client encodes every object for each list, which is too slow for a large cluster.
type store struct {
	client.Client
	kinds  map[string]map[client.ObjectKey]client.Object
	onNode map[string][]client.ObjectKey
}

func newStore() *store {
	return &store{kinds: map[string]map[client.ObjectKey]client.Object{}, onNode: map[string][]client.ObjectKey{}}
}

func (s *store) of(o runtime.Object) map[client.ObjectKey]client.Object {
	kind := strings.TrimSuffix(reflect.TypeOf(o).Elem().Name(), "List")
	if s.kinds[kind] == nil {
		s.kinds[kind] = map[client.ObjectKey]client.Object{}
	}
	return s.kinds[kind]
}

func (s *store) Create(_ context.Context, o client.Object, _ ...client.CreateOption) error {
	o.SetResourceVersion("1")
	s.of(o)[client.ObjectKeyFromObject(o)] = o.DeepCopyObject().(client.Object)
	if p, isPod := o.(*corev1.Pod); isPod {
		s.onNode[p.Spec.NodeName] = append(s.onNode[p.Spec.NodeName], client.ObjectKeyFromObject(p))
	}
	return nil
}

func (s *store) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	found := s.of(into)[key]
	if found == nil {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(found.DeepCopyObject()).Elem())
	return nil
}

func (s *store) List(_ context.Context, into client.ObjectList, options ...client.ListOption) error {
	asked, all := (&client.ListOptions{}).ApplyOptions(options), s.of(into)
	var items []runtime.Object
	if asked.FieldSelector != nil {
		node, _ := asked.FieldSelector.RequiresExactMatch(nodeIndex)
		for _, key := range s.onNode[node] {
			items = append(items, all[key])
		}
		return meta.SetList(into, items)
	}
	for key, o := range all {
		if (asked.Namespace == "" || asked.Namespace == key.Namespace) && (asked.LabelSelector == nil || asked.LabelSelector.Matches(labels.Set(o.GetLabels()))) {
			items = append(items, o)
		}
	}
	return meta.SetList(into, items)
}

// Patch takes no field away.
func (s *store) Patch(_ context.Context, o client.Object, patch client.Patch, _ ...client.PatchOption) error {
	if patch.Type() != types.MergePatchType {
		return apierrors.NewBadRequest("not a merge patch")
	}
	text, err := patch.Data(o)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, s.of(o)[client.ObjectKeyFromObject(o)])
}

func (s *store) Status() client.SubResourceWriter { return statusWriter{store: s} }

type statusWriter struct {
	client.SubResourceWriter
	store *store
}

func (w statusWriter) Patch(ctx context.Context, o client.Object, patch client.Patch, _ ...client.SubResourcePatchOption) error {
	return w.store.Patch(ctx, o, patch)
}
