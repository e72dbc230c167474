package spec

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path"
	"regexp"
	"strings"
	"unicode"

	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/versions"
)

const (
	dnsLabel = `[a-z0-9]([a-z0-9-]*[a-z0-9])?`
	// A registry's host must have a dot or a port, or it is read as a path on Docker Hub.
	registryHost = `(localhost|[a-zA-Z0-9-]+(\.[a-zA-Z0-9-]+)+)(:\d{1,5})?|[a-zA-Z0-9-]+:\d{1,5}`

	maxDNSServers = 5 // Neutron's default limit
)

var (
	kubeTag = regexp.MustCompile(`^v1\.[1-9]\d{0,2}\.(0|[1-9]\d{0,2})$`)

	checkName        = label.Matches(`[a-zA-Z][a-zA-Z0-9_.-]*`, "a letter followed by letters, digits, hyphens, underscores or dots")
	checkGroupName   = label.Matches(dnsLabel, "lower-case letters, digits and inner hyphens")
	checkRegistry    = label.Matches(registryHost, "a host with an optional port and no scheme, such as registry.example.com:5000")
	checkImagePrefix = label.Matches(`(`+registryHost+`)/([a-z0-9]+([._-]+[a-z0-9]+)*/)*`, "a registry and an optional path that end in a slash, such as registry.example.com/k8s/")
	checkNoProxy     = label.Matches(`[\w.:*/\[\], -]*`, "hosts, domains and ranges with commas between them")
	checkPermissions = label.Matches(`0?[0-7]{3}`, `three octal digits such as "0644"`)
)

func checkKubeTag(tag string) error {
	if !kubeTag.MatchString(tag) {
		return fmt.Errorf("%q is not a Kubernetes release; write one such as %s", tag, versions.Default.Release)
	}
	if oldest := versions.Oldest(); minor(tag) < minor(oldest.Release) {
		return fmt.Errorf("%s is too old; choose v%s.0 or later", tag, oldest.Name)
	}
	return nil
}

func checkDNSServers(list string) error {
	servers := label.Split(list)
	for _, server := range servers {
		if err := checkAddress(server); err != nil {
			return err
		}
	}
	if len(servers) > maxDNSServers {
		return fmt.Errorf("%d servers are too many for a Neutron subnet; list at most %d", len(servers), maxDNSServers)
	}
	return nil
}

func checkAddress(text string) error {
	if address, err := netip.ParseAddr(text); err != nil || !address.Is4() {
		return fmt.Errorf("%q is not an IPv4 address; write one such as 192.0.2.53", text)
	}
	return nil
}

var checkHostName = label.Matches(`(\*\.)?`+dnsLabel+`(\.`+dnsLabel+`)*`, "an address or a lower-case name such as k8s.example.com, with no scheme or port")

func checkAPINames(list string) error {
	for _, name := range label.Split(list) {
		if err := checkHostName(name); err != nil && net.ParseIP(name) == nil {
			return err
		}
	}
	return nil
}

// joinedBlocks is the end of a PEM block with the next one's beginning on the same line.
var joinedBlocks = regexp.MustCompile(`-----END [A-Z ]+-----.*-----BEGIN`)

func checkCABundle(text string) error {
	if joinedBlocks.MatchString(text) {
		return errors.New(`one certificate begins on the line where another ends; put a newline between them, as join("\n", [...]) does`)
	}
	block, rest := pem.Decode([]byte(text))
	if block == nil {
		return errors.New(`the value holds no PEM certificate; give the file's content, as file("ca.pem") does`)
	}
	n := 0
	for block != nil {
		n++
		if block.Type != "CERTIFICATE" {
			return fmt.Errorf("block %d is a %s; keep only certificates in the bundle", n, block.Type)
		}
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return fmt.Errorf("certificate %d cannot be read (%w); replace or remove it", n, err)
		}
		block, rest = pem.Decode(rest)
	}
	// The decoder passes over a block that it cannot read.
	if begun := strings.Count(text, "-----BEGIN"); begun > n {
		return fmt.Errorf("only %d of its %d certificates are whole; replace or remove what is cut short or corrupt", n, begun)
	}
	return nil
}

func checkFilePath(name string) error {
	if !path.IsAbs(name) || name != path.Clean(name) || name == "/" || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("%q is not the plain, absolute path of a file; write one such as /etc/motd", name)
	}
	return nil
}

func checkProxyCredentials(text string) error {
	if user, _, ok := strings.Cut(text, ":"); !ok || user == "" {
		return errors.New(`the value is not of the form "user:password"; write it so, without URL escapes`)
	}
	return nil
}

func checkSigning(on string) error {
	if on != "true" {
		return errors.New("signing cannot be switched off, as kubelets get their certificates by it; remove the label, and limit who may approve requests")
	}
	return nil
}

func checkStrategy(strategy string) error {
	if strategy != "spread" {
		return fmt.Errorf("%q went with standalone Swarm, and swarm mode only spreads; remove the label, and give services placement constraints and reservations", strategy)
	}
	return nil
}
