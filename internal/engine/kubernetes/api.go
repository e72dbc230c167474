package kubernetes

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	clientset "k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"terraform.local/local/terraform-provider-bay/internal/engine"
)

const requestTimeout = 20 * time.Second

// API is a cluster's Kubernetes API, as an administrator.
type API struct {
	client *clientset.Clientset
	config *rest.Config
	keys   engine.Keys
	clock  *engine.Clock
}

// Connect prepares a client for the API at server. Without a proxy URL, it
// follows HTTPS_PROXY and NO_PROXY.
func Connect(server string, keys engine.Keys, proxy *url.URL) (*API, error) {
	if server == "" {
		return nil, errors.New("the cluster's API has no address")
	}
	credential, err := keys.Operator(time.Now())
	if err != nil {
		return nil, err
	}
	config := &rest.Config{
		Host:           server,
		UserAgent:      "terraform-provider-bay",
		QPS:            -1, // callers set their own pace
		Timeout:        requestTimeout,
		WarningHandler: rest.NoWarnings{},
		TLSClientConfig: rest.TLSClientConfig{
			CAData:     []byte(keys.Bundle()),
			CertData:   []byte(credential.Public),
			KeyData:    []byte(credential.Private),
			NextProtos: []string{"http/1.1"},
		},
	}
	if proxy != nil {
		config.Proxy = http.ProxyURL(proxy)
	}
	calls, clock := rest.CopyConfig(config), &engine.Clock{}
	calls.Wrap(func(next http.RoundTripper) http.RoundTripper { return oneShot{next, clock} })
	client, err := clientset.NewForConfig(calls)
	if err != nil {
		return nil, fmt.Errorf("preparing a client for %s: %w", server, err)
	}
	return &API{client: client, config: config, keys: keys, clock: clock}, nil
}

// InCluster returns a client that has a pod's rights, and no keys.
func InCluster(config *rest.Config) (*API, error) {
	client, err := clientset.NewForConfig(config)
	return &API{client: client, config: config, clock: &engine.Clock{}}, err
}

// oneShot gives each request a connection of its own. One that is kept would
// lead to the same master after that has been stopped or removed.
type oneShot struct {
	http.RoundTripper
	clock *engine.Clock
}

func (o oneShot) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Close = true
	response, err := o.RoundTripper.RoundTrip(request)
	if err == nil {
		o.clock.Hear(response.Header)
	}
	return response, err
}

// WrappedRoundTripper lets client-go cancel a request without a complaint in the log.
func (o oneShot) WrappedRoundTripper() http.RoundTripper { return o.RoundTripper }
