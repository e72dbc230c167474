package signin

import (
	"errors"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
)

func TestRegionAndInterface(t *testing.T) {
	for name, tt := range map[string]struct {
		setup
		region, path string
	}{
		"the first with compute":       {prodWith("", nil), "One", "/one"},
		"region_name":                  {prodWith("    region_name: Two", nil), "Two", "/two"},
		"region_name with commas":      {prodWith("    region_name: Two,One", nil), "Two", "/two"},
		"the first of regions":         {prodWith("    region_name: One\n    regions: [Two, One]", nil), "Two", "/two"},
		"variable over region_name":    {prodWith("    region_name: One", vars{"OS_REGION_NAME": "Two"}), "Two", "/two"},
		"argument over variable":       {prodWith("    regions: [One, Two]", vars{"OS_REGION_NAME": "Gone"}).and(Options{Region: "Two"}), "Two", "/two"},
		"a region's interface":         {prodWith("    regions: [{name: One, values: {interface: internal}}]", nil), "One", "/inner"},
		"old interface names":          {openrc(vars{"OS_ENDPOINT_TYPE": " internalURL "}), "One", "/inner"},
		"a service's interface":        {prodWith("    compute_interface: internal", vars{"OS_INTERFACE": "public"}), "One", "/inner"},
		"argument over that":           {prodWith("    compute_interface: internal", nil).and(Options{Interface: "public"}), "One", "/one"},
		"override outside the catalog": {prodWith("    compute_endpoint_override: $URL/{region_name}", nil).and(Options{Region: "Edge"}), "Edge", "/Edge"},
	} {
		t.Run(name, func(t *testing.T) {
			cloud := newCloud(t)
			session := tt.mustOpen(t, cloud)
			client, err := session.Client(t.Context(), Compute)
			if err != nil {
				t.Fatal(err)
			}
			if want := cloud.URL + tt.path + "/v2.1/"; session.Region != tt.region || client.Endpoint != want {
				t.Errorf("got %s at %s, want %s at %s", session.Region, client.Endpoint, tt.region, want)
			}
		})
	}
}

func TestServiceAddresses(t *testing.T) {
	const origin = "https://v2.cloud.test"
	for _, tt := range []struct {
		service            Service
		listed, path, want string
	}{
		{Compute, "compute", "/v2.1", "/v2.1/"},
		{Compute, "compute", "/v2.1/p1", "/v2.1/p1/"},
		{Compute, "compute", "/v2", "/v2.1/"},
		{Compute, "compute", "/v2/p1", "/v2.1/p1/"},
		{Compute, "compute", "/compute/", "/compute/v2.1/"},
		{Network, "network", "", "/v2.0/"},
		{Network, "network", "/v2.0/", "/v2.0/"},
		{Network, "network", "/v2/networking", "/v2/networking/v2.0/"},
		{Image, "image", "/dev2", "/dev2/v2/"},
		{Image, "image", "/v1", "/v2/"},
		{LoadBalancer, "load-balancer", "/load-balancer", "/load-balancer/v2.0/"},
		{LoadBalancer, "load-balancer", "/v2", "/v2/"},
		{Volume, "block-storage", "/volume/v3", "/volume/v3/"},
		{Volume, "block-storage", "/volume", "/volume/v3/p1/"},
		{Volume, "volumev3", "/v3/%(project_id)s", "/v3/p1/"},
		{Volume, "volume", "/v1/p1", "/v3/p1/"},
		{KeyManager, "key-manager", "/key-manager", "/key-manager/v1/"},
		{KeyManager, "key-manager", "/v1", "/v1/"},
	} {
		t.Run(tt.listed+tt.path, func(t *testing.T) {
			cloud := newUnstartedCloud(t)
			cloud.catalog = []tokens.CatalogEntry{entry(tt.listed, "One public "+origin+tt.path)}
			cloud.Start()
			client, err := openrc(nil).mustOpen(t, cloud).Client(t.Context(), tt.service)
			if err != nil {
				t.Fatal(err)
			}
			if got := strings.TrimPrefix(client.ServiceURL(), origin); got != tt.want || client.Type != string(tt.service) {
				t.Errorf("got %s at %s, want %s at %s", client.Type, got, tt.service, tt.want)
			}
		})
	}
}

func TestOverrideUnderAnOlderServiceName(t *testing.T) {
	cloud := newCloud(t)
	client, err := prodWith("    volumev3_endpoint_override: $URL/v3/%(project_id)s", nil).mustOpen(t, cloud).Client(t.Context(), Volume)
	if err != nil {
		t.Fatal(err)
	}
	if want := cloud.URL + "/v3/p1/"; client.ServiceURL() != want {
		t.Errorf("got %s, want %s", client.ServiceURL(), want)
	}
}

func TestWhatTheCatalogLacks(t *testing.T) {
	cloud := newCloud(t)
	_, err := openrc(vars{"OS_REGION_NAME": "two"}).open(t, cloud)
	wantError(t, err, `"two" (OS_REGION_NAME)`, `"Global", "One", "Two"`)

	session := openrc(vars{"OS_REGION_NAME": "Two", "OS_INTERFACE": "internal"}).mustOpen(t, cloud)
	for service, want := range map[Service]string{Compute: `"public in Two"`, LoadBalancer: "load_balancer_endpoint_override"} {
		_, err := session.Client(t.Context(), service)
		wantError(t, err, want)
		if !errors.Is(err, ErrNoService) {
			t.Errorf("%v is not ErrNoService", err)
		}
	}
}
