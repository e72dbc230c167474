package simnode

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/pki"
)

// apiProxy takes a CONNECT request, and answers it itself as a master whose API
// certificate has that address. It never dials anything.
type apiProxy struct{ *World }

func (p apiProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	host, port, _ := net.SplitHostPort(r.Host)
	master := p.masterAt(host)
	if master == nil {
		master = p.managerAt(host, port)
	}
	if r.Method != http.MethodConnect || master == nil {
		http.Error(w, "no API answers at "+r.Host, http.StatusBadGateway)
		return
	}
	connection, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	if _, err := io.WriteString(connection, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
		return
	}
	if master.swarm != nil {
		p.serveDocker(connection, master)
	} else {
		p.serveTLS(connection, host, master, "pki/ca", master.cluster.routes())
	}
}

// masterAt takes the masters in turn, as a load balancer would.
func (w *World) masterAt(address string) *node {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, n := range w.running((*node).isJoinedMaster) {
		if !w.unreachable && w.hasQuorum(n.cluster) && strings.Contains(n.Files["cluster.yaml"], strconv.Quote(address)) {
			return w.pick(w.serving(n.cluster), address)
		}
	}
	return nil
}

// pick takes, in turn, those of the masters that the cloud leads to from an address.
func (w *World) pick(masters []*node, address string) *node {
	behind := w.Behind(address)
	if masters = slices.DeleteFunc(masters, func(n *node) bool { return !slices.Contains(behind, n.ID) }); len(masters) == 0 {
		return nil
	}
	w.turn++
	return masters[w.turn%len(masters)]
}

// serveTLS serves a connection with a certificate from one of a master's CAs,
// to clients of those that it trusts. A failure reaches the client as a broken connection.
func (w *World) serveTLS(connection net.Conn, host string, master *node, caName string, handler http.Handler) {
	payload := w.Payload(master.ID)
	at := listening{host, pki.Pair{Public: payload.Secret(caName + ".crt"), Private: payload.Secret(caName + ".key")}}
	config, _ := w.listeners.LoadOrStore(at, sync.OnceValue(at.config))
	serveOne(connection, config.(func() *tls.Config)().Clone(), handler)
}

// listening is what a server's TLS follows from. The provider connects anew for each call, so that is made only once.
type listening struct {
	host string
	ca   pki.Pair
}

func (l listening) config() *tls.Config {
	pair, unsigned := l.ca.Issue(pki.Request{Name: "master", Hosts: []string{"kubernetes"}, Addresses: []net.IP{net.ParseIP(l.host)}, Lifetime: pki.Year}, time.Now())
	certificate, err := tls.X509KeyPair([]byte(pair.Public), []byte(pair.Private))
	return &tls.Config{
		ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: poolOf(l.ca.Public),
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &certificate, errors.Join(unsigned, err) },
	}
}

func poolOf(bundle string) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM([]byte(bundle))
	return pool
}

func serveOne(connection net.Conn, config *tls.Config, handler http.Handler) {
	config.CurvePreferences, config.SessionTicketsDisabled = []tls.CurveID{tls.X25519}, true
	secure := tls.Server(connection, config)
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	_ = server.Serve(&once{connection: secure}) // it ends at the second Accept, and the connection is served on
}

// once is a listener with one connection.
type once struct{ connection net.Conn }

func (o *once) Accept() (net.Conn, error) {
	connection := o.connection
	if o.connection = nil; connection == nil {
		return nil, net.ErrClosed
	}
	return connection, nil
}

func (*once) Close() error   { return nil }
func (*once) Addr() net.Addr { return &net.TCPAddr{} }
