package scaler

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/engine/kubernetes"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// The cloud says which nodes there are, and the claims follow it. So an apply can make, replace and
// delete nodes without Karpenter, and neither a restore of etcd nor a kill leaves a server without a claim.

// adoptedAnnotation is on a claim for a server that was there before it.
const adoptedAnnotation = engine.Prefix + "adopted"

func nodeOf(claim v1.NodeClaim) string { return claim.Annotations[kubernetes.ClaimedAnnotation] }

func (p *provider) claims(ctx context.Context) ([]v1.NodeClaim, error) {
	var list v1.NodeClaimList
	err := p.live.List(ctx, &list, client.HasLabels{kubernetes.ClassLabel})
	return list.Items, err
}

// matchClaims deletes those whose servers are gone, and makes one for each server that has none.
func (p *provider) matchClaims(ctx context.Context) error {
	p.naming.Lock()
	defer p.naming.Unlock()
	claims, err := p.claims(ctx)
	if err != nil {
		return err
	}
	// After the list, so that it has the server of each claim in that.
	c := p.Cluster()
	servers := lo.KeyBy(c.Observed.Servers.All(), func(s cloud.Server) string { return s.ID })
	claimed := map[string]bool{}
	for _, claim := range claims {
		claimed[nodeOf(claim)] = true
		if id := claim.Status.ProviderID; id != "" && !lo.HasKey(servers, path.Base(id)) && claim.DeletionTimestamp == nil {
			err = errors.Join(err, client.IgnoreNotFound(p.live.Delete(ctx, &claim)))
		}
	}
	// A node takes the place of one that always stays, if someone has deleted all of that.
	if fixed := c.Present().Without(c.Elastic()...); fixed.Any(func(n spec.Node) bool { return claimed[n.Name] }) {
		err = errors.Join(err, p.Resident.API.(*kubernetes.API).Release(ctx, autoscaled(c.Spec.Settings), lo.Without(lo.Keys(claimed), fixed.Names()...)))
	}
	for _, node := range c.Elastic().Except(c.Failed) {
		if !claimed[node.Name] && p.Idle(node) {
			err = errors.Join(err, p.adopt(ctx, node, c.Server(node)))
		}
	}
	return err
}

func (p *provider) adopt(ctx context.Context, node spec.Node, server cloud.Server) error {
	var pool v1.NodePool
	if err := p.live.Get(ctx, client.ObjectKey{Name: node.Group}, &pool); err != nil {
		return err
	}
	registered := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata": {"labels": {%q: "true"}}}`, kubernetes.RegisteredLabel))
	if err := p.live.Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}, registered); client.IgnoreNotFound(err) != nil {
		return err
	}
	claim := pool.Spec.Template.ToNodeClaim()
	claim.GenerateName = pool.Name + "-"
	claim.Labels = lo.Assign(claim.Labels, map[string]string{v1.NodePoolLabelKey: pool.Name, kubernetes.ClassLabel: pool.Name})
	claim.Annotations = map[string]string{kubernetes.ClaimedAnnotation: node.Name, adoptedAnnotation: server.ID}
	claim.OwnerReferences = []metav1.OwnerReference{{APIVersion: poolType.APIVersion, Kind: poolType.Kind, Name: pool.Name, UID: pool.UID, BlockOwnerDeletion: new(true)}}
	return p.live.Create(ctx, claim)
}
