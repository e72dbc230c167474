package kubernetes

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// The ports on which the engine's programs listen.
const (
	EtcdClientPort = 2379
	EtcdPeerPort   = 2380
	KubeletPort    = 10250
)

const (
	// ReadyPath answers 200 once an API server can take requests.
	ReadyPath = "/readyz"

	// BootedAnnotation is put on a Node as the last step of its boot, when cluster
	// DNS has answered it. The value is the server's ID.
	BootedAnnotation = "terraform-provider-bay/booted-server"

	// requestTimeout is what an API that is out of reach costs a refresh.
	requestTimeout = 4 * time.Second
)

// API is a cluster's Kubernetes API, as its administrator.
type API struct {
	core *coreclient.CoreV1Client
}

// NodeState is what the API says of a node.
type NodeState struct {
	Ready bool
	// BootedServer is the last server that finished booting as this node.
	BootedServer string
	// BootID changes each time that the machine starts.
	BootID string
}

// Connect prepares a client for the API at server. Without a proxy URL, it
// follows HTTPS_PROXY and NO_PROXY.
func Connect(server string, keys Keys, proxy *url.URL) (*API, error) {
	config := &rest.Config{
		Host:      server,
		UserAgent: "terraform-provider-bay",
		QPS:       -1, // callers set their own pace
		TLSClientConfig: rest.TLSClientConfig{
			CAData:   []byte(keys.CA.Public),
			CertData: []byte(keys.Admin.Public),
			KeyData:  []byte(keys.Admin.Private),
			// HTTP/2 would hold on to a connection to a master that has stopped.
			NextProtos: []string{"http/1.1"},
		},
	}
	if proxy != nil {
		config.Proxy = http.ProxyURL(proxy)
	}
	core, err := coreclient.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("preparing a client for %s: %w", server, err)
	}
	return &API{core: core}, nil
}

// Nodes returns the state of every node, by name.
func (a *API) Nodes(ctx context.Context) (map[string]NodeState, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list, err := a.core.Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the cluster's nodes: %w", err)
	}
	states := make(map[string]NodeState, len(list.Items))
	for _, node := range list.Items {
		state := NodeState{BootedServer: node.Annotations[BootedAnnotation], BootID: node.Status.NodeInfo.BootID}
		for _, condition := range node.Status.Conditions {
			if condition.Type == corev1.NodeReady {
				state.Ready = condition.Status == corev1.ConditionTrue
			}
		}
		states[node.Name] = state
	}
	return states, nil
}
