package image

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// Serve builds the image, and offers it as <registry>/bay-agent:v1 over plain HTTP on one of this machine's addresses. It is for tests and benchmarks.
func Serve(ctx context.Context, address string) (host string, stop func(), err error) {
	built, err := Index(ctx, runtime.GOARCH)
	if err != nil {
		return "", nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(address, "0"))
	if err != nil {
		return "", nil, err
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: registry.New(registry.Logger(log.New(io.Discard, "", 0)))}}
	server.Start()
	host = listener.Addr().String()
	tag, err := name.NewTag(host+"/"+program+":v1", name.Insecure)
	if err == nil {
		err = remote.WriteIndex(tag, built, remote.WithContext(ctx), remote.WithTransport(server.Client().Transport))
	}
	if err != nil {
		server.Close()
		return "", nil, err
	}
	return host, server.Close, nil
}
