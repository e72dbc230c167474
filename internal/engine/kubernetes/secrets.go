package kubernetes

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"
)

const rewritesAtOnce = 4

// RewriteSecrets implements engine.Installer. The API server stores even an unchanged object again if it has read that with an old key.
func (a *API) RewriteSecrets(ctx context.Context) error {
	// Listed to the end first, as a list's pages expire within minutes.
	var names []types.NamespacedName
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return a.client.CoreV1().Secrets("").List(ctx, options)
	})
	pages.PageSize, pages.PageBufferSize = 100, 1
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(o runtime.Object) error {
		secret := o.(*corev1.Secret)
		names = append(names, types.NamespacedName{Namespace: secret.Namespace, Name: secret.Name})
		return nil
	})
	if err != nil {
		return fmt.Errorf("listing the Secrets: %w", err)
	}
	writes, ctx := errgroup.WithContext(ctx)
	writes.SetLimit(rewritesAtOnce)
	for _, name := range names {
		writes.Go(func() error {
			_, err := a.client.CoreV1().Secrets(name.Namespace).Patch(ctx, name.Name, types.MergePatchType, []byte("{}"), metav1.PatchOptions{})
			if err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("rewriting the Secret %s: %w", name, err)
			}
			return nil
		})
	}
	return writes.Wait()
}
