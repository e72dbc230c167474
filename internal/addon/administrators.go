package addon

import (
	"time"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

// The add-on, and the label, for the certificate in a cluster's kubeconfig.
const (
	AdministratorsName = "administrators"
	AdminLifetimeLabel = "admin_certificate_lifetime"
)

// administrators is the binding from which that certificate has its rights. The masters and
// the provider have theirs from kubeadm's, so this one can be taken away.
var administrators = Addon{
	Name:  AdministratorsName,
	Title: "the administrators' binding",
	Labels: label.Table{{
		Name: AdminLifetimeLabel, Type: label.Duration, Default: "720h", Check: label.Lasting(10*time.Minute, 87600*time.Hour), Effect: label.InPlace,
		Help: "With the `production` profile and the keys in the state, the lifetime of [the certificate in `kubeconfig`](cluster-access.md#the-administrator). A refresh issues another after half of it.",
	}},
	AtBoot: true,
	wanted: func(_ label.Values, a Arguments) bool { return a.OwnAdmins },
}
