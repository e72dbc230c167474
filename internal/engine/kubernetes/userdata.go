package kubernetes

import (
	"embed"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/netdriver"
	"terraform.local/local/terraform-provider-bay/internal/pki"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

//go:embed files
var bootFiles embed.FS

// UserData implements engine.Engine.
func (Engine) UserData(c engine.Cluster, node engine.Node, now time.Time) (userData []byte, key string, err error) {
	config, doc, err := document(c, node)
	if err == nil {
		config.addRenewal(doc)
		err = errors.Join(config.addCredentials(doc, now), config.addProduction(doc, now))
	}
	if err != nil {
		return nil, "", err
	}
	return doc.Render()
}

// document returns a node's, as far as it needs no key.
func document(c engine.Cluster, node engine.Node) (configuration, *boot.Document, error) {
	config, err := configure(c, node)
	if err != nil {
		return config, nil, err
	}
	doc, err := boot.New(c, node, bootFiles, config.PodSubnet(), config.ServiceSubnet(), ".svc", "."+config.Domain)
	if err != nil {
		return config, nil, err
	}
	config.addPatches(doc)
	return config, doc, errors.Join(config.addFiles(doc), config.addDriver(doc), config.addAddons(doc))
}

func (c configuration) addFiles(doc *boot.Document) (err error) {
	files := map[string]string{
		"cluster.yaml": "cluster.yaml", "patches/kubeletconfiguration+merge.yaml": "kubelet-patch.yaml",
		"containerd-1.toml": "containerd-1.toml", "containerd-2.toml": "containerd-2.toml",
	}
	if !c.Node.First {
		files["node.yaml"] = "node.yaml"
	}
	if c.Node.Master() {
		files["components.yaml"] = "components.yaml"
		files["patches/corednsdeployment+strategic.yaml"] = "coredns-patch.yaml"
		for _, program := range append([]string{"etcd"}, controlPlanePrograms...) {
			files["patches/"+program+"+json.yaml"] = "startup-patch.yaml"
		}
		asFirst := c
		asFirst.Init = true
		if doc.Files["init.yaml"], err = asFirst.render("node.yaml"); err != nil {
			return err
		}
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
		"API_URL":            urlOf(c.API),
		"OWN_API_URL":        urlOf(netip.AddrPortFrom(c.Node.Address, c.API.Port())),
		"KUBE_TAG":           c.Settings.LabelsOf(c.Node.Group)[spec.KubeTag],
		"KUBE_BINARY_MIRROR": c.Settings.Labels[spec.KubeBinaryMirror],
		"CREATED":            strconv.FormatBool(c.Created),
		"IN_PLACE":           strconv.FormatBool(c.Settings.RolloutOf(c.Node.Group).InPlace),
		"POD_SECURITY":       c.Settings.PodSecurityStandard(),
		"PROFILE":            c.Settings.Labels[spec.Profile],
		"CONTAINERD_URL":     c.Settings.ContainerdDownload(c.Node.Group),
		"INSECURE_REGISTRY":  c.Settings.InsecureRegistry,
		"CLUSTER_DNS":        dnsAddress(c.Services).String(),
		"CLUSTER_DOMAIN":     c.Domain,
		"BOOTED_ANNOTATION":  BootedAnnotation,
		"MANAGED_ANNOTATION": ManagedAnnotation + "=" + strings.Join(engine.Managed(c.SelfApplied), " "),
		"PUBLISHED_MAP":      PublishedMap,
		"PUBLISHED_KEY":      PublishedKey,
		"SETTINGS":           c.Published,
	})
	if c.Node.Restore {
		c.addRestore(doc)
	}
	return nil
}

// addPatches names the user's files so that kubeadm, which sorts them, applies them in order and after ours.
func (c configuration) addPatches(doc *boot.Document) {
	if config := c.Settings.LabelsOf(c.Node.Group)[spec.KubeletConfig]; config != "" {
		doc.Files["patches/kubeletconfiguration0+merge.json"] = []byte(config)
	}
	if !c.Node.Master() {
		return
	}
	for i, patch := range c.Settings.Patches() {
		doc.Files[fmt.Sprintf("patches/%s%04d+%s.json", patch.Target, i, patch.Type)] = patch.Patch
	}
}

func (c configuration) addAddons(doc *boot.Document) (err error) {
	doc.Variables["POLICY_IMAGE"] = addon.PolicyImage(c.Settings.Labels, c.Settings.Labels[spec.ImagePrefix])
	if len(c.Addons) > 0 {
		doc.Variables["FIELD_MANAGER"] = fieldManager
		doc.Files["addons.json"], err = asInstalled(c.Addons)
	}
	return err
}

func (c configuration) addRestore(doc *boot.Document) {
	restore := c.Settings.Restore
	doc.AddSecret("snapshot.curl", `url = "`+strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(restore.URL)+"\"\n")
	for name, content := range c.Fetcher.Files {
		doc.AddSecret("fetcher/"+name, content)
	}
	maps.Copy(doc.Variables, map[string]string{
		"ACTION":          "restore",
		"RESTORE_SHA256":  restore.SHA256,
		"RESTORE_BACKUP":  restore.Backup,
		"FETCHER_IMAGE":   c.Fetcher.Image,
		"RESTORE_IMAGE":   restore.Image,
		"AGGREGATION_MAP": aggregationMap,
		"PEER_URL":        urlOf(netip.AddrPortFrom(c.Node.Address, etcdPeerPort)),
	})
}

func (c configuration) addDriver(doc *boot.Document) error {
	labels := c.Settings.Labels
	install, err := c.Settings.NetworkDriver().Install(labels, netdriver.Site{
		API: c.API, ImagePrefix: labels[spec.ImagePrefix], AgentImage: c.Settings.AgentImage(), PodMetadata: labels.Bool(spec.PodMetadata),
		IPv6Pods: c.Settings.IPv6Pods(),
	})
	if err != nil {
		return err
	}
	doc.Variables["DRIVER"] = c.Settings.Driver
	doc.Variables["KUBE_PROXY"], doc.Variables["NATIVE_PODS"] = strconv.FormatBool(!c.NoKubeProxy), strconv.FormatBool(c.Settings.NativePods())
	doc.Variables["DRIVER_IMAGES"] = strings.Join(install.Images, " ")
	doc.Variables["DRIVER_READY_FILE"] = install.ReadyFile
	doc.Files["cni.json"] = install.CNIConfig
	if c.Node.Master() {
		doc.AddSecret("driver.yaml", string(install.Manifest)) // a user's may have Secrets in it
		doc.Files["kustomization.yaml"] = install.Kustomization
		doc.Variables["DRIVER_URL"], doc.Variables["DRIVER_SHA256"] = install.Download.URL, install.Download.SHA256
	}
	return nil
}

const nodesGroup = "system:nodes"

func nodeUser(name string) string { return "system:node:" + name }

// addCredentials gives masters the CAs, and each joining node an
// identity that is good for that node alone.
func (c configuration) addCredentials(doc *boot.Document, now time.Time) error {
	if c.Node.Master() {
		if err := errors.Join(c.addAuthorities(doc, now), c.addDataKey(doc), c.addPolicies(doc), c.addAuthentication(doc)); err != nil {
			return err
		}
	}
	if c.Node.First {
		return nil
	}
	user := nodeUser(c.Node.Name)
	identity, err := c.Issue(pki.Request{Name: user, Groups: []string{nodesGroup}, Lifetime: engine.JoinLifetime}, now)
	if err != nil {
		return err
	}
	discovery, err := Kubeconfig(c.Keys, c.Settings.Name, urlOf(c.API), user, identity)
	doc.AddSecret("discovery.conf", discovery)
	doc.AddSecret("node.pem", identity.Public+identity.Private)
	return err
}

// addAuthorities gives a master the CAs, and what only they can sign.
func (c configuration) addAuthorities(doc *boot.Document, now time.Time) error {
	if !c.Node.Master() {
		return nil
	}
	signing, also := c.Keys.CAs, c.Keys.Also
	for name, cas := range map[string][2]pki.Pair{
		"ca": {signing.CA, also.CA}, "etcd/ca": {signing.EtcdCA, also.EtcdCA}, "front-proxy-ca": {signing.FrontProxyCA, also.FrontProxyCA},
	} {
		doc.AddSecret("pki/"+name+".key", cas[0].Private)
		// Programs that do not run as root may need the certificates.
		doc.Secrets["pki/"+name+".crt"] = boot.Secret{Content: []byte(cas[0].Public + cas[1].Public), Mode: 0o644}
	}
	doc.AddSecret("pki/"+signerFile, signing.CA.Public)
	doc.AddSecret("pki/sa.key", signing.ServiceAccount.Private)
	doc.AddSecret("pki/sa.pub", signing.ServiceAccount.Public+also.ServiceAccount.Public)
	return c.addKeystoneWebhook(doc, now)
}

func (c configuration) addDataKey(doc *boot.Document) (err error) {
	if c.DataKeys, err = c.Keys.OpenDataKeys(); err != nil {
		return err
	}
	text, err := c.render(encryptionFile)
	doc.AddSecret("pki/"+encryptionFile, string(text))
	return err
}

// dnsAddress is the tenth of the service range, which kubeadm gives to CoreDNS.
func dnsAddress(services netip.Prefix) netip.Addr {
	address := services.Addr()
	for range 10 {
		address = address.Next()
	}
	return address
}
