package simnode

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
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
		p.serveTLS(connection, host, master, "pki/ca", api{World: p.World, cluster: master.cluster}.routes())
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
	ca := pki.Pair{Public: payload.Secret(caName + ".crt"), Private: payload.Secret(caName + ".key")}
	serveOne(connection, &tls.Config{
		ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: poolOf(ca.Public),
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			pair, err := ca.Issue(pki.Request{Name: master.Name, Hosts: []string{"kubernetes"}, Addresses: []net.IP{net.ParseIP(host)}, Lifetime: time.Hour}, time.Now())
			if err != nil {
				return nil, err
			}
			certificate, err := tls.X509KeyPair([]byte(pair.Public), []byte(pair.Private))
			return &certificate, err
		},
	}, handler)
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
