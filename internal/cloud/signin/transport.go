package signin

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

func newTransport(cfg settings, h host, keepSystemCAs bool) (http.RoundTripper, error) {
	tlsConfig, err := newTLSConfig(cfg, h, keepSystemCAs)
	if err != nil {
		return nil, err
	}
	// Lower case first, and all_proxy last, as in Python.
	either := func(name string) string { return cmp.Or(h.getenv(name), h.getenv(strings.ToUpper(name))) }
	proxyFor := (&httpproxy.Config{
		HTTPProxy:  cmp.Or(either("http_proxy"), either("all_proxy")),
		HTTPSProxy: cmp.Or(either("https_proxy"), either("all_proxy")),
		NoProxy:    either("no_proxy"),
	}).ProxyFunc()

	return &http.Transport{
		Proxy:               func(r *http.Request) (*url.URL, error) { return proxyFor(r.URL) },
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSClientConfig:     tlsConfig,
		TLSHandshakeTimeout: 30 * time.Second,
		IdleConnTimeout:     90 * time.Second,
		// Nodes are made side by side; the default of two would cost most requests a handshake.
		MaxIdleConnsPerHost: 32,
	}, nil
}

func newTLSConfig(cfg settings, h host, keepSystemCAs bool) (*tls.Config, error) {
	insecure, ok := parseBool(cfg["insecure"].value)
	if !ok && cfg["insecure"].isSet() {
		return nil, fmt.Errorf("the value %s must be true or false", cfg["insecure"])
	}
	ca := cfg["cacert"]
	if verify, ok := parseBool(cfg["verify"].value); !ok {
		// The client hands anything else to Python's requests, to which it is the path of a CA.
		ca = cmp.Or(ca, cfg["verify"])
	} else if !verify && cfg["verify"].rank >= cfg["insecure"].rank {
		insecure = true
	}
	for _, name := range []string{"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"} {
		if !ca.isSet() {
			ca = h.variable(name)
		}
	}

	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: insecure}
	if ca.isSet() && !insecure {
		bundle, err := h.readPEM(ca)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if keepSystemCAs {
			if config.RootCAs, err = x509.SystemCertPool(); err != nil {
				return nil, fmt.Errorf("reading the machine's CAs: %w", err)
			}
		}
		if !config.RootCAs.AppendCertsFromPEM(bundle) {
			return nil, fmt.Errorf("the CA given by %s holds no PEM certificate: convert it with openssl x509 -inform der", ca.origin)
		}
	}
	if cfg["cert"].isSet() {
		// Without a key, the certificate's file holds both.
		pair, err := h.readKeyPair(cfg["cert"], cmp.Or(cfg["key"], cfg["cert"]))
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (h host) readKeyPair(cert, key setting) (tls.Certificate, error) {
	certPEM, err := h.readPEM(cert)
	if err != nil {
		return tls.Certificate{}, err
	}
	keyPEM, err := h.readPEM(key)
	if err != nil {
		return tls.Certificate{}, err
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return pair, fmt.Errorf("the client certificate from %s and the key from %s are not usable: %w. "+
			"Set cert and key to a matching pair in PEM, without a passphrase", cert.origin, key.origin, err)
	}
	return pair, nil
}

// readPEM takes a file, a directory of files, or the text itself as the OpenStack provider does.
func (h host) readPEM(s setting) ([]byte, error) {
	if strings.Contains(s.value, "-----BEGIN") {
		return []byte(s.value), nil
	}
	path := h.expandHome(s.value)
	if entries, err := os.ReadDir(path); err == nil {
		var all []byte
		for _, entry := range entries {
			// Such directories also hold subdirectories and dead links.
			if data, err := os.ReadFile(filepath.Join(path, entry.Name())); err == nil {
				all = append(append(all, data...), '\n')
			}
		}
		return all, nil
	}
	data, err := os.ReadFile(path)
	if failure := (*fs.PathError)(nil); errors.As(err, &failure) {
		// The path is left out: it may be a key in some other encoding.
		return nil, fmt.Errorf("the file named by %s cannot be read: %w. A relative path starts at the working directory", s.origin, failure.Err)
	}
	if err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}
