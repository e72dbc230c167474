package provider

import (
	"net/url"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"terraform.local/local/terraform-provider-bay/internal/spec"
)

var apiProxySchema = schema.StringAttribute{
	Optional: true, Sensitive: true,
	MarkdownDescription: "An `http`, `https` or `socks5` proxy through which the provider reaches the Kubernetes API. Default: `HTTPS_PROXY`.",
}

// proxyURL returns nil unless the text is a proxy's URL.
func proxyURL(text string) *url.URL {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || !slices.Contains([]string{"http", "https", "socks5"}, u.Scheme) {
		return nil
	}
	return u
}

func checkProxyURL(text string, problems *spec.Problems) {
	if text != "" && proxyURL(text) == nil {
		problems.Errorf(spec.Path{"api_proxy_url"}, "Invalid value", "api_proxy_url is not the URL of a proxy. Write one such as socks5://localhost:1080.")
	}
}
