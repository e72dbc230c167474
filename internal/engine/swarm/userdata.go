package swarm

import (
	"crypto/x509"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/pki"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Engine labels for placement constraints, whose keys can have no slash.
const (
	groupLabel = "bay.group"
	zoneLabel  = "bay.zone"
)

//go:embed files/*.*
var bootFiles embed.FS

// UserData implements engine.Engine.
func (Engine) UserData(c engine.Cluster, node engine.Node, now time.Time) (userData []byte, key string, err error) {
	doc, err := boot.New(c, node, bootFiles)
	if err != nil {
		return nil, "", err
	}
	var managers []string
	for _, address := range c.Masters {
		if address.IsValid() && address != node.Address {
			managers = append(managers, address.String())
		}
	}
	maps.Copy(doc.Variables, map[string]string{
		"MANAGERS":      strings.Join(managers, " "),
		"MANAGER_PORT":  strconv.Itoa(managerPort),
		"TOKEN_PORT":    strconv.Itoa(tokenPort),
		"BOOTED_LABEL":  bootedLabel,
		"BOOT_ID_LABEL": bootIDLabel,
	})
	doc.Files["daemon.json"], _ = json.Marshal(daemonSettings(c, node)) // plain data cannot fail
	if err := errors.Join(addServerIdentity(doc, c, node, now), addJoinIdentity(doc, c.Keys, node, now)); err != nil {
		return nil, "", err
	}
	return doc.Render()
}

// daemonSettings are those that files/daemon_config.py lays over the user's own.
func daemonSettings(c engine.Cluster, node engine.Node) map[string]any {
	hosts, labels := []string{"fd://"}, []string{groupLabel + "=" + node.Group}
	if node.Zone != "" {
		labels = append(labels, zoneLabel+"="+node.Zone)
	}
	settings := map[string]any{"hosts": hosts, "labels": labels}
	if node.Master() {
		maps.Copy(settings, map[string]any{
			"hosts":     append(hosts, fmt.Sprintf("tcp://0.0.0.0:%d", c.API.Port())),
			"tlsverify": true, "tlscacert": boot.Dir + "/ca.crt", "tlscert": boot.Dir + "/server.pem", "tlskey": boot.Dir + "/server.pem",
		})
	}
	if registry := c.Settings.InsecureRegistry; registry != "" {
		settings["insecure-registries"] = []string{registry}
	}
	if c.Settings.HasVolume(node.Group, spec.ContainerVolume) {
		// Docker 29 would keep the images with containerd, which is not on the volume.
		settings["features"] = map[string]bool{"containerd-snapshotter": false}
	}
	return settings
}

// addServerIdentity gives a manager what it serves the API and the join tokens with.
func addServerIdentity(doc *boot.Document, c engine.Cluster, node engine.Node, now time.Time) error {
	if !node.Master() {
		return nil
	}
	request := pki.Request{Name: node.Name, Lifetime: c.Settings.Labels.Duration(spec.CertificateLife)}
	for _, address := range []netip.Addr{node.Address, c.API.Addr(), c.PublicAPI} {
		if address.IsValid() {
			request.Addresses = append(request.Addresses, net.IP(address.AsSlice()))
		}
	}
	for _, name := range c.Settings.Labels.List(spec.APINames) {
		if address := net.ParseIP(name); address != nil {
			request.Addresses = append(request.Addresses, address)
		} else {
			request.Hosts = append(request.Hosts, name)
		}
	}
	server, err := c.Keys.CA.Issue(request, now)
	doc.AddSecret("server.pem", server.Public+server.Private)
	doc.Files["join-ca.crt"] = []byte(c.Keys.EtcdBundle())
	return err
}

// addJoinIdentity gives a node what it asks for its role's join token with. Every client
// of the API's CA is root on the managers, so this comes from the one that etcd would have.
func addJoinIdentity(doc *boot.Document, keys engine.Keys, node engine.Node, now time.Time) error {
	if node.First {
		return nil
	}
	role := roleWorker
	if node.Master() {
		role = roleManager
	}
	identity, err := keys.EtcdCA.Issue(pki.Request{Name: node.Name, Groups: []string{role}, Lifetime: engine.JoinLifetime}, now)
	if err != nil {
		return err
	}
	doc.AddSecret("join.pem", identity.Public+identity.Private)
	return checkShutOut(identity, keys, now)
}

// checkShutOut fails if the API would admit the holder, as it can with user-supplied CAs.
func checkShutOut(identity pki.Pair, keys engine.Keys, now time.Time) error {
	certificate, err := pki.Parse(identity.Public)
	if err != nil {
		return err
	}
	if _, err := certificate.Verify(x509.VerifyOptions{
		Roots: pki.Pool(keys.Bundle()), Intermediates: pki.Pool(keys.EtcdBundle()), CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
	}); err == nil {
		return errors.New("etcd's CA, with which a swarm's nodes join, is the API's or is signed by it, so every worker would be root on the managers; give two independent CAs")
	}
	return nil
}
