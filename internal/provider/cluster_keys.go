package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"terraform.local/local/terraform-provider-bay/internal/cluster/certs"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/planner"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/pki"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

var keyInputs = attributes{
	"key_storage": optionalString("Where the CAs' private keys are stored: `state`, `barbican`, or `none` if you keep them yourself. " +
		"Default: `state`, or `none` with `keys_wo`. See [Manage certificates and keys](../guides/certificates.md)."),
	"keys_wo":      keysSchema("Your own CAs and keys, instead of generated ones."),
	"next_keys_wo": keysSchema("Your own new CAs and keys for `ca_rotation`."),
	"ca_rotation": schema.SingleNestedAttribute{
		Optional: true, MarkdownDescription: "Rotates the certificate authorities (CAs), with one apply for each stage. See [Rotate the CAs](../guides/certificates.md#rotate-the-cas).",
		Attributes: attributes{
			"name":  requiredString("Any text that differs from that of the last rotation."),
			"stage": requiredString("`trust`, then `sign`, then `complete`."),
		},
	},
	"secrets_key_rotation": schema.SingleNestedAttribute{
		Optional: true, MarkdownDescription: "Rotates the key that encrypts Secrets and backups, with one apply for each stage. See [Rotate the key for Secrets](../guides/certificates.md#rotate-the-key-for-secrets).",
		Attributes: attributes{
			"name":  requiredString("Any text that differs from those of earlier rotations."),
			"stage": requiredString("`add`, then `use`."),
		},
	},
	"admin_rotation": optionalString("Set this to a text that it has never had, to [revoke every earlier `kubeconfig`](../guides/cluster-access.md#the-administrator) and get a new one."),
}

// keyFields describes each field of keyArguments, by kubeadm's file for it.
var keyFields = map[string]string{
	"ca_certificate":             "Certificate of the cluster's CA (`ca.crt`).",
	"ca_key":                     "Its key (`ca.key`).",
	"etcd_ca_certificate":        "Certificate of etcd's CA (`etcd/ca.crt`).",
	"etcd_ca_key":                "Its key (`etcd/ca.key`).",
	"front_proxy_ca_certificate": "Certificate of the aggregation layer's CA (`front-proxy-ca.crt`).",
	"front_proxy_ca_key":         "Its key (`front-proxy-ca.key`).",
	"service_account_key":        "Key that signs service accounts' tokens (`sa.key`).",
}

func keysSchema(description string) schema.Attribute {
	fields := attributes{}
	for name, help := range keyFields {
		fields[name] = schema.StringAttribute{Required: true, WriteOnly: true, Sensitive: true, MarkdownDescription: help}
	}
	// Only the fields are sensitive: for an object that is, Terraform generates a configuration that is not valid.
	return schema.SingleNestedAttribute{Optional: true, WriteOnly: true, Attributes: fields, MarkdownDescription: description + " All are PEM."}
}

type keyArguments struct {
	CACertificate           string `json:"ca_certificate"`
	CAKey                   string `json:"ca_key"`
	EtcdCACertificate       string `json:"etcd_ca_certificate"`
	EtcdCAKey               string `json:"etcd_ca_key"`
	FrontProxyCACertificate string `json:"front_proxy_ca_certificate"`
	FrontProxyCAKey         string `json:"front_proxy_ca_key"`
	ServiceAccountKey       string `json:"service_account_key"`
}

// read returns the zero set for an argument that is unset, not known yet, or faulty.
func (k *keyArguments) read(name string, unknown spec.Unknowns, problems *spec.Problems) (set engine.CAs) {
	at := spec.Path{name}
	if k == nil || !unknown.Known(at) {
		return set
	}
	sound := true
	check := func(field string) func(pki.Pair, error) pki.Pair {
		return func(pair pki.Pair, err error) pki.Pair {
			if err != nil {
				sound = false
				problems.Errorf(at, "Invalid keys", "%s.%s: %s.", name, field, err)
			}
			return pair
		}
	}
	set.CA = check("ca_*")(pki.ReadCA(k.CACertificate, k.CAKey))
	set.EtcdCA = check("etcd_ca_*")(pki.ReadCA(k.EtcdCACertificate, k.EtcdCAKey))
	set.FrontProxyCA = check("front_proxy_ca_*")(pki.ReadCA(k.FrontProxyCACertificate, k.FrontProxyCAKey))
	set.ServiceAccount = check("service_account_key")(pki.ReadSigningKey(k.ServiceAccountKey))
	if sound && (set.CA.Private == set.EtcdCA.Private || set.CA.Private == set.FrontProxyCA.Private) {
		sound = false
		problems.Errorf(at, "Invalid keys", "%s has one authority in two roles, which would give every node full access to the cluster. Give three that differ.", name)
	}
	if !sound {
		return engine.CAs{}
	}
	return set
}

func (a clusterArguments) writeOnly(unknown spec.Unknowns) (supplied model.WriteOnly, problems spec.Problems) {
	supplied.Keys, supplied.NextKeys = a.Keys.read("keys_wo", unknown, &problems), a.NextKeys.read("next_keys_wo", unknown, &problems)
	supplied.CredentialSecret, supplied.S3SecretKey = a.Credential.Secret, a.S3Credential.SecretKey
	return supplied, problems
}

// forecast is for a plan that cannot compare the whole cluster yet.
func (a clusterArguments) forecast(unknown spec.Unknowns, record *model.Cluster) certs.Forecast {
	for name := range keyInputs {
		if !unknown.Known(spec.Path{name}) {
			return certs.Forecast{NewAuthority: true, NewCredentials: true}
		}
	}
	supplied, _ := a.writeOnly(unknown) // validation has reported any fault
	settings := record.State.Settle(a.Cluster)
	// If they turn out to change the profile, that disrupts, and the apply asks for a new plan.
	if !unknown.Known(spec.LabelPaths...) {
		settings.Labels = record.State.Applied.Settings.Labels
	}
	return planner.Forecast(record, model.Spec{Settings: settings, WriteOnly: supplied})
}
