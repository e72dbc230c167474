package engine

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/pki"
)

const (
	// JoinLifetime is that of the certificate with which a node joins. It covers the slowest boot, that of bare metal.
	JoinLifetime = 3 * time.Hour
	// operatorLifetime outlasts any one apply. The key is never stored.
	operatorLifetime = 7 * 24 * time.Hour

	// adminGroup, unlike system:masters, has its rights from a binding that can be removed.
	adminGroup = "kubeadm:cluster-admins"
)

// CAs are the secrets that make a cluster what it is. The private halves may be absent.
type CAs struct {
	CA             pki.Pair `json:"ca"`
	EtcdCA         pki.Pair `json:"etcd_ca"`
	FrontProxyCA   pki.Pair `json:"front_proxy_ca"`
	ServiceAccount pki.Pair `json:"service_account"`
}

// NewCAs makes a set.
func NewCAs(now time.Time) (CAs, error) {
	var errs []error
	keep := func(pair pki.Pair, err error) pki.Pair {
		errs = append(errs, err)
		return pair
	}
	return CAs{
		CA:             keep(pki.NewCA("kubernetes", now)),
		EtcdCA:         keep(pki.NewCA("etcd-ca", now)),
		FrontProxyCA:   keep(pki.NewCA("front-proxy-ca", now)),
		ServiceAccount: keep(pki.NewSigningKey()),
	}, errors.Join(errs...)
}

// ID tells sets apart by their public halves. It is empty for the zero set.
func (a CAs) ID() string {
	if a.CA.Public == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(a.CA.Public + a.EtcdCA.Public + a.FrontProxyCA.Public + a.ServiceAccount.Public))
	return hex.EncodeToString(sum[:12])
}

// CanSign reports whether the private halves are there.
func (a CAs) CanSign() bool { return a.CA.Private != "" }

func (a CAs) public() CAs {
	a.CA.Private, a.EtcdCA.Private, a.FrontProxyCA.Private, a.ServiceAccount.Private = "", "", "", ""
	return a
}

// Keys are the CAs that sign, with what goes with them.
type Keys struct {
	CAs
	// Also is trusted as well: the new set early in a rotation, and the old one later.
	Also CAs `json:"also,omitzero"`
	// Rotation names the last rotation begun. Stage is empty once that is complete.
	Rotation string `json:"rotation,omitempty"`
	Stage    string `json:"stage,omitempty"`

	// DataKey has the keys for Secrets, oldest first, wrapped for each set, by that set's ID.
	DataKey map[string][]byte `json:"data_key,omitempty"`
	// DataKeyNames are those of the rotations that have added one each. DataKeyInUse is among them, or empty for the first key.
	DataKeyNames []string `json:"data_key_names,omitempty"`
	DataKeyInUse string   `json:"data_key_in_use,omitempty"`

	Admin      pki.Pair `json:"admin,omitzero"`
	EtcdClient pki.Pair `json:"etcd_client,omitzero"`
}

// Locked returns the keys without the CAs' private halves.
func (k Keys) Locked() Keys {
	k.CAs, k.Also = k.public(), k.Also.public()
	return k
}

// Unlocked returns the keys with the private halves that those sets have of them.
func (k Keys) Unlocked(sets ...CAs) Keys {
	for _, set := range sets {
		for _, own := range []*CAs{&k.CAs, &k.Also} {
			if set.CanSign() && set.ID() == own.ID() {
				*own = set
			}
		}
	}
	return k
}

// WithoutClients returns the keys without the administrator's and etcd's client.
func (k Keys) WithoutClients() Keys {
	k.Admin, k.EtcdClient = pki.Pair{}, pki.Pair{}
	return k
}

// Bundle has the certificates that the API's clients must trust, the signing one first.
func (k Keys) Bundle() string { return k.CA.Public + k.Also.CA.Public }

// EtcdBundle is the same for etcd's clients.
func (k Keys) EtcdBundle() string { return k.EtcdCA.Public + k.Also.EtcdCA.Public }

// NewAdmin issues a credential that may do anything in the cluster. Without a group, it is in kubeadm's.
func (a CAs) NewAdmin(name, group string, lifetime time.Duration, now time.Time) (pki.Pair, error) {
	return a.CA.Issue(pki.Request{Name: name, Groups: []string{cmp.Or(group, adminGroup)}, Lifetime: lifetime}, now)
}

// NewEtcdClient issues a credential that may do anything in etcd.
func (a CAs) NewEtcdClient(lifetime time.Duration, now time.Time) (pki.Pair, error) {
	return a.EtcdCA.Issue(pki.Request{Name: "etcd-client", Lifetime: lifetime}, now)
}

// Operator returns the provider's credential for the API: a new one where it can have that, as the stored one may have expired.
func (k Keys) Operator(now time.Time) (pki.Pair, error) {
	if k.CanSign() {
		return k.NewAdmin("terraform-provider-bay", "", operatorLifetime, now)
	}
	if k.Admin.Private == "" {
		return pki.Pair{}, errors.New("the provider has no credential for the cluster's API")
	}
	return k.Admin, nil
}
