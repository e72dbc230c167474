package kubernetes

import (
	"embed"
	"maps"
	"net/netip"
	"strings"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/netdriver"
	"terraform.local/local/terraform-provider-bay/internal/pki"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

//go:embed files
var bootFiles embed.FS

// Cluster is what all nodes of a cluster are told.
type Cluster struct {
	Settings spec.Settings
	Keys     Keys
	SSHKey   string
	Subnet   netip.Prefix
	// API is where nodes reach the API: the load balancer, or the one master.
	API netip.AddrPort
	// PublicAPI and Etcd are the API's floating IP and etcd's load balancer, if any.
	PublicAPI, Etcd netip.Addr
}

// Node is a node about to boot.
type Node struct {
	spec.Node
	Address netip.Addr
	// First makes the node start a new cluster. Every other node joins.
	First bool
}

// UserData returns a node's cloud-init document and the key to its sealed part.
func (c Cluster) UserData(node Node, now time.Time) (userData []byte, key string, err error) {
	doc, err := boot.New(node.Name, bootFiles)
	if err != nil {
		return nil, "", err
	}
	doc.SSHKey = c.SSHKey
	config, err := c.configure(node)
	if err != nil {
		return nil, "", err
	}
	direct := []string{c.Subnet.String(), config.Pods.String(), config.Services.String(), ".svc", "." + config.Domain}
	if err := doc.PrepareHost(c.Settings, direct); err != nil {
		return nil, "", err
	}
	if err := config.addFiles(doc); err != nil {
		return nil, "", err
	}
	if err := config.addDriver(doc); err != nil {
		return nil, "", err
	}
	if err := config.addCredentials(doc, now); err != nil {
		return nil, "", err
	}
	return doc.Render()
}

func (c configuration) addFiles(doc *boot.Document) (err error) {
	action := "join-worker"
	files := map[string]string{"node.yaml": "node.yaml", "cluster.yaml": "cluster.yaml", "containerd.toml": "containerd.toml"}
	if c.Node.First {
		action = "init"
		files["components.yaml"] = "components.yaml"
		files["patches/corednsdeployment+strategic.yaml"] = "coredns-patch.yaml"
	} else if c.Node.Master() {
		action = "join-master"
	}
	if c.Settings.InsecureRegistry != "" {
		files["hosts.toml"] = "hosts.toml"
	}
	for name, source := range files {
		if doc.Files[name], err = c.render(source); err != nil {
			return err
		}
	}
	maps.Copy(doc.Variables, map[string]string{
		"ACTION":             action,
		"NODE_NAME":          c.Node.Name,
		"API_URL":            URL(c.API),
		"OWN_API_URL":        URL(netip.AddrPortFrom(c.Node.Address, c.API.Port())),
		"KUBE_TAG":           c.Version,
		"KUBE_BINARY_MIRROR": c.Settings.Labels[spec.KubeBinaryMirror],
		"INSECURE_REGISTRY":  c.Settings.InsecureRegistry,
		"CLUSTER_DNS":        dnsAddress(c.Services).String(),
		"CLUSTER_DOMAIN":     c.Domain,
		"BOOTED_ANNOTATION":  BootedAnnotation,
	})
	return nil
}

func (c configuration) addDriver(doc *boot.Document) error {
	labels := c.Settings.Labels
	install, err := c.Settings.NetworkDriver().Install(labels, netdriver.Site{API: c.API, ImagePrefix: labels[spec.ImagePrefix]})
	if err != nil {
		return err
	}
	doc.Variables["DRIVER"] = c.Settings.Driver
	doc.Variables["DRIVER_IMAGES"] = strings.Join(install.Images, " ")
	doc.Variables["DRIVER_READY_FILE"] = install.ReadyFile
	doc.Files["cni.json"] = install.CNIConfig
	if c.Node.First {
		doc.Files["driver.yaml"] = install.Manifest
	}
	return nil
}

// addCredentials gives masters the authorities, and each joining node an
// identity that is good for that node alone.
func (c configuration) addCredentials(doc *boot.Document, now time.Time) error {
	doc.Files["ca.crt"] = []byte(c.Keys.CA.Public)
	if c.Node.Master() {
		for name, ca := range map[string]pki.Pair{"ca": c.Keys.CA, "etcd/ca": c.Keys.EtcdCA, "front-proxy-ca": c.Keys.FrontProxyCA} {
			doc.AddSecret("pki/"+name+".key", ca.Private)
			// Programs that do not run as root may need the certificates.
			doc.Secrets["pki/"+name+".crt"] = boot.Secret{Content: []byte(ca.Public), Mode: 0o644}
		}
		doc.AddSecret("pki/sa.key", c.Keys.ServiceAccount.Private)
		doc.AddSecret("pki/sa.pub", c.Keys.ServiceAccount.Public)
	}
	if c.Node.First {
		return nil
	}
	user := "system:node:" + c.Node.Name
	identity, err := c.Keys.CA.Issue(pki.Request{Name: user, Groups: []string{"system:nodes"}, Lifetime: joinLifetime}, now)
	if err != nil {
		return err
	}
	discovery, err := c.Keys.kubeconfig(c.Settings.Name, URL(c.API), user, identity)
	doc.AddSecret("discovery.conf", discovery)
	doc.AddSecret("node.pem", identity.Public+identity.Private)
	return err
}

// URL returns the address of an API server or of etcd as a URL.
func URL(address netip.AddrPort) string { return "https://" + address.String() }

// dnsAddress is the tenth of the service range, which kubeadm gives to CoreDNS.
func dnsAddress(services netip.Prefix) netip.Addr {
	address := services.Addr()
	for range 10 {
		address = address.Next()
	}
	return address
}
