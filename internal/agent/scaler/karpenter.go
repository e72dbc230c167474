package scaler

import (
	"context"
	"errors"
	"flag"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider/metrics"
	"sigs.k8s.io/karpenter/pkg/controllers"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeoverlay"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator/options"
)

// Karpenter's own operator would make a client that no fence can be put around, so this file does its work.

// withOptions adds Karpenter's defaults, which its controllers take from their context.
func withOptions(ctx context.Context) (context.Context, error) {
	o, flags := &options.Options{}, &options.FlagSet{FlagSet: flag.NewFlagSet(programName, flag.ContinueOnError)}
	o.AddFlags(flags)
	return o.ToContext(ctx), o.Parse(flags)
}

func addKarpenter(ctx context.Context, m manager.Manager, p *provider, recorder record.EventRecorder) error {
	// A pod with a Cinder volume needs a node in the volume's zone.
	v1.NormalizedLabels["topology.cinder.csi.openstack.org/zone"] = corev1.LabelTopologyZone

	err := errors.Join(
		index(ctx, m, &corev1.Pod{}, "spec.nodeName", func(p *corev1.Pod) string { return p.Spec.NodeName }),
		index(ctx, m, &corev1.Node{}, "spec.providerID", func(n *corev1.Node) string { return n.Spec.ProviderID }),
		index(ctx, m, &storagev1.VolumeAttachment{}, "spec.nodeName", func(a *storagev1.VolumeAttachment) string { return a.Spec.NodeName }),
		index(ctx, m, &v1.NodeClaim{}, "status.providerID", func(c *v1.NodeClaim) string { return c.Status.ProviderID }),
	)
	for field, of := range map[string]func(*v1.NodeClassReference) string{
		"group": func(r *v1.NodeClassReference) string { return r.Group },
		"kind":  func(r *v1.NodeClassReference) string { return r.Kind },
		"name":  func(r *v1.NodeClassReference) string { return r.Name },
	} {
		err = errors.Join(err,
			index(ctx, m, &v1.NodeClaim{}, "spec.nodeClassRef."+field, func(c *v1.NodeClaim) string { return of(c.Spec.NodeClassRef) }),
			index(ctx, m, &v1.NodePool{}, "spec.template.spec.nodeClassRef."+field, func(p *v1.NodePool) string { return of(p.Spec.Template.Spec.NodeClassRef) }),
		)
	}
	measured, now := metrics.Decorate(p), clock.RealClock{}
	for _, c := range controllers.NewControllers(ctx, m, now, m.GetClient(), events.NewRecorder(recorder), measured, measured,
		state.NewCluster(now, m.GetClient(), measured), nodeoverlay.NewInstanceTypeStore()) {
		err = errors.Join(err, c.Register(ctx, m))
	}
	return err
}

func index[T client.Object](ctx context.Context, m manager.Manager, kind T, field string, value func(T) string) error {
	return m.GetFieldIndexer().IndexField(ctx, kind, field, func(o client.Object) []string { return []string{value(o.(T))} })
}
