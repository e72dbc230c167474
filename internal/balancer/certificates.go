package balancer

import (
	"slices"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// renewCertificates comes before any other write. Octavia loads the listeners' certificates for each,
// and if one has been lost, it leaves the load balancer pending until an operator resets it.
func (d *differ) renewCertificates() {
	d.lb.Tree.Listeners = slices.Clone(d.lb.Tree.Listeners)
	for i, have := range d.lb.Tree.Listeners {
		want, stays := lo.Find(d.want.Routes, func(r cloud.Route) bool { return r.Listener.Port == have.Port && r.Listener.Protocol == have.Protocol })
		if stays && have.Protocol == cloud.TerminatedHTTPS && have.Status != cloud.BalancerFailed {
			renewed := &d.lb.Tree.Listeners[i]
			renewed.Certificate, renewed.MoreCertificates = want.Listener.Certificate, want.Listener.MoreCertificates
			d.update(listenerKind, want.Listener.Name, cloud.Listeners, have.ID, renewed.Settings().Beyond(have.Settings()))
		}
	}
}
