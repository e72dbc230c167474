package provider

import (
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/local/terraform-provider-bay/internal/netdriver"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

var (
	driverHelp = "Name of the network driver: `" + strings.Join(netdriver.Names(""), "`, `") + "`."

	driverFields = attributes{
		"driver": optionalString(driverHelp),
		"labels": labelsAttribute("The driver's own labels."),
	}
)

func newNetworkDriverResource() resource.Resource {
	return valueResource[spec.Driver]{
		name:        "network_driver",
		description: "A pod network driver with its labels, for templates to share. It makes nothing in the cloud.",
		fields:      driverFields,
		idField:     "driver",
		own:         attributes{"driver": requiredString(driverHelp)},
	}
}
