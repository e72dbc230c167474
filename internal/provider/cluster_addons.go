package provider

import "github.com/hashicorp/terraform-plugin-framework/resource/schema"

// addonInputs are those of a cluster's arguments for its add-ons that a template must not hold.
var addonInputs = attributes{
	"grafana": schema.SingleNestedAttribute{
		Optional: true, MarkdownDescription: "Adds Grafana to what the label `prometheus_monitoring` installs.",
		Attributes: attributes{
			"admin_password": schema.StringAttribute{Required: true, Sensitive: true, MarkdownDescription: "Password of its user `admin`."},
		},
	},
	"application_credential": schema.SingleNestedAttribute{
		Optional: true,
		MarkdownDescription: "An existing application credential for the add-ons that call OpenStack. " +
			"Default: the provider creates one, and deletes it with the cluster. See [Add-ons](../guides/addons.md#the-clusters-credential).",
		Attributes: attributes{
			"id":        requiredString("Its ID."),
			"secret_wo": schema.StringAttribute{Required: true, Sensitive: true, WriteOnly: true, MarkdownDescription: "Its secret."},
		},
	},
	"credential_rotation": optionalString("Set or change this text to rotate the application credential that the provider created."),
}
