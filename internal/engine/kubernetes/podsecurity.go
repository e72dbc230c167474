package kubernetes

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const enforceLabel = "pod-security.kubernetes.io/enforce"

// Violations implements engine.Installer. A dry run of a namespace's label has the API server judge its pods.
func (a *API) Violations(ctx context.Context, standard string) (violations []string, err error) {
	namespaces, err := a.client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{LabelSelector: "!" + enforceLabel})
	if err != nil {
		return nil, fmt.Errorf("listing the namespaces: %w", err)
	}
	patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: %q}}}`, enforceLabel, standard)
	for _, namespace := range namespaces.Items {
		if namespace.Name == metav1.NamespaceSystem || namespace.DeletionTimestamp != nil {
			continue
		}
		result := a.client.CoreV1().RESTClient().Patch(types.MergePatchType).Resource("namespaces").Name(namespace.Name).
			Param("dryRun", metav1.DryRunAll).Body(patch).Do(ctx)
		if err := result.Error(); err != nil {
			return nil, fmt.Errorf("trying Pod Security on namespace %s: %w", namespace.Name, err)
		}
		// One warning says that there are such pods, and those after it name them.
		warnings := result.Warnings()
		for i, warning := range warnings {
			if strings.HasPrefix(warning.Text, "existing pods in namespace") {
				violations = append(violations, namespace.Name+"/"+warnings[min(i+1, len(warnings)-1)].Text)
			}
		}
	}
	return violations, nil
}
