package kubernetes

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/transport/spdy"
)

// PortForwardProtocol is the one that kubectl port-forward speaks.
const PortForwardProtocol = "portforward.k8s.io"

// untrustedTries is enough for a load balancer to lead to each master.
const untrustedTries = 30

// tunnel connects to a port of a pod in kube-system by way of the API, and opens no local one.
// While a cluster takes on the production profile, only its old API servers accept an old kubelet.
func (a *API) tunnel(ctx context.Context, pod string, port int) (net.Conn, error) {
	for try := 1; ; try++ {
		connection, err := a.forward(ctx, pod, port)
		if err == nil || try == untrustedTries || !strings.Contains(err.Error(), "error dialing backend: tls:") {
			return connection, err
		}
	}
}

func (a *API) forward(ctx context.Context, pod string, port int) (net.Conn, error) {
	transport, upgrader, err := spdy.RoundTripperFor(a.config)
	if err != nil {
		return nil, err
	}
	address := a.client.CoreV1().RESTClient().Post().Namespace(metav1.NamespaceSystem).Resource("pods").Name(pod).SubResource("portforward").URL()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), nil)
	if err != nil {
		return nil, err
	}
	session, _, err := spdy.NegotiateStreaming(upgrader, &http.Client{Transport: transport}, request, PortForwardProtocol)
	if err != nil {
		return nil, fmt.Errorf("forwarding a port of pod %s: %w", pod, err)
	}
	// The kubelet waits for both streams of a pair.
	var stream io.ReadWriter
	for _, kind := range []string{corev1.StreamTypeError, corev1.StreamTypeData} {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, strconv.Itoa(port))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		if stream, err = session.CreateStream(headers); err != nil {
			_ = session.Close() // the first error says more
			return nil, fmt.Errorf("forwarding a port of pod %s: %w", pod, err)
		}
	}
	return Connection(stream, session), nil
}

// Connection makes a net.Conn of a stream. session is closed when either end is done.
func Connection(stream io.ReadWriter, session io.Closer) net.Conn {
	near, far := net.Pipe()
	// A failed copy reaches the user of near as a closed connection.
	go func() { _, _ = io.Copy(far, stream); _ = far.Close() }()
	go func() { _, _ = io.Copy(stream, far); _ = session.Close() }()
	return near
}
