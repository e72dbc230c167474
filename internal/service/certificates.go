package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
)

// A service's own certificates are Barbican's secrets, each in the role of its fingerprint. No secret is ever
// changed: a listener moves to the next, as Octavia reloads it without dropping a request, and the last then goes.

const certificateKind reconcile.Kind = "certificate"

// ownCertificates returns the roles of those that the service keeps in Barbican.
func (d Spec) ownCertificates() []string {
	all := lo.FlatMap(d.Balancer.Routes, func(r cloud.Route, _ int) []string { return r.Listener.Certificates() })
	return lo.Uniq(lo.Filter(all, func(ref string, _ int) bool { return strings.HasPrefix(ref, cloud.CertificateRole) }))
}

func (i Observed) certificatesInUse() []string {
	return lo.FlatMap(i.Balancer().Tree.Listeners, func(l cloud.Listener, _ int) []string { return l.Certificates() })
}

func (m Manager) observeCertificates(ctx context.Context, record *Record, seen Observed) ([]cloud.Secret, error) {
	needed := record.HasCertificates || record.wantsCertificates
	if !needed && (len(seen.certificatesInUse()) == 0 || !m.Cloud.HasSecrets()) {
		return nil, nil
	}
	secrets, err := m.Cloud.ListCertificates(ctx, record.Owner.ID)
	if !needed && cloud.Refused(err) {
		return nil, nil // whoever may not list them has made none
	}
	record.HasCertificates = record.HasCertificates || len(secrets) > 0
	return secrets, err
}

// secretFor prefers, among doubles, one that is in use.
func (i Observed) secretFor(role string) cloud.Secret {
	all := lo.Filter(i.Certificates, func(s cloud.Secret, _ int) bool { return s.OwnerTag.Role == role })
	return lo.FindOrElse(all, lo.FirstOrEmpty(all), func(s cloud.Secret) bool { return slices.Contains(i.certificatesInUse(), s.Ref) })
}

// withCertificates puts Barbican's references in the place of the roles, as far as there are any yet.
func (i Observed) withCertificates(lb cloud.BalancerSpec) cloud.BalancerSpec {
	refer := func(role string, _ int) string { return lo.CoalesceOrEmpty(i.secretFor(role).Ref, role) }
	lb.Routes = lo.Map(lb.Routes, func(r cloud.Route, _ int) cloud.Route {
		r.Listener.Certificate, r.Listener.MoreCertificates = refer(r.Listener.Certificate, 0), lo.Map(r.Listener.MoreCertificates, refer)
		return r
	})
	return lb
}

// storeCertificates comes first. The later steps are made in another pass, which has the references.
func (c *comparison) storeCertificates() {
	for _, role := range c.want.ownCertificates() {
		if c.record.Observed.secretFor(role).ID != "" {
			continue
		}
		given := c.want.certificates[role]
		change := certificateKind.Create(strings.TrimPrefix(role, cloud.CertificateRole)).As("store certificate {name} in Barbican")
		if given.Chain != nil {
			change = change.Because("for " + strings.Join(given.Chain.Names(), ", ") + " until " + given.Chain[0].NotAfter.Format("2006-01-02"))
		}
		c.add(func(ctx context.Context, r *env) error {
			if given.Bundle == nil {
				return fmt.Errorf("the key of %s is not known; set private_key_wo", role)
			}
			_, err := r.Cloud.CreateSecret(ctx, c.owner.TagFor(role), given.Bundle)
			return err
		}, change)
		c.firstPass = len(c.Steps)
	}
}

// dropCertificates comes last, as Octavia can change no listener whose secret is gone.
func (c *comparison) dropCertificates() {
	seen := c.record.Observed
	used := lo.Map(c.want.ownCertificates(), func(role string, _ int) string { return seen.secretFor(role).Ref })
	for _, l := range seen.Balancer().Tree.Listeners {
		if !l.OwnedBy(c.owner) && !c.NewBalancer {
			used = append(used, l.Certificates()...)
		}
	}
	for _, route := range c.want.Balancer.Routes {
		used = append(used, route.Listener.Certificates()...)
	}
	for _, secret := range seen.Certificates {
		if !slices.Contains(used, secret.Ref) {
			// Harmless, as a renewal is often not known to the plan.
			change := certificateKind.Delete(strings.TrimPrefix(secret.OwnerTag.Role, cloud.CertificateRole)).With(reconcile.Harmless)
			c.add(func(ctx context.Context, r *env) error { return r.Cloud.DeleteSecret(ctx, secret) }, change.As("delete certificate {name} from Barbican"))
		}
	}
}

// clearForerunners deletes the keys that a create or destroy of the same name has left when it was killed, with no load balancer to find them by.
func (m Manager) clearForerunners(ctx context.Context, record *Record) error {
	if !record.HasCertificates {
		return nil
	}
	secrets, err := m.Cloud.ListCertificates(ctx, "")
	if err != nil {
		return err
	}
	balancers, err := m.all(ctx)
	if err != nil || !slices.ContainsFunc(balancers, func(lb cloud.LoadBalancer) bool { return lb.OwnerTag.ID == record.Owner.ID }) {
		return err
	}
	for _, s := range secrets {
		alive := slices.ContainsFunc(balancers, func(lb cloud.LoadBalancer) bool { return lb.OwnerTag.ID == s.OwnerTag.ID })
		if s.OwnerTag.Kind == Kind && s.OwnerTag.Name == record.Owner.Name && !alive {
			err = errors.Join(err, m.Cloud.DeleteSecret(ctx, s))
		}
	}
	return err
}

// checkReferences matters where a listener or load balancer is deleted before its successor is made.
func (m Manager) checkReferences(ctx context.Context, record *Record, request Request) error {
	all := lo.FlatMap(request.Balancer.Routes, func(r cloud.Route, _ int) []string { return r.Listener.Certificates() })
	for _, ref := range lo.Without(lo.Uniq(all), slices.Concat(request.ownCertificates(), record.Observed.certificatesInUse())...) {
		if err := m.Cloud.CheckReference(ctx, ref); cloud.Refused(err) {
			return fmt.Errorf("the certificate %s cannot be read; name one that this user can: %w", ref, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}
