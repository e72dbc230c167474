// Package boot is what every engine's nodes have in common: the cloud-init
// document with its sealed part, the script that runs the boot as named steps,
// and the reports that those steps write to the console.
package boot

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"embed"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"unicode/utf8"

	"sigs.k8s.io/yaml"

	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/pki"
)

const (
	// KeyName is the server metadata item that carries the key to the sealed part.
	KeyName = "bay_seal_key"
	// MaxUserData is Nova's limit of 65,535 bytes of base64, in raw bytes.
	MaxUserData = 49149

	// Dir holds the plain files on the node.
	Dir = "/etc/bay"
	// SealedFile holds the secrets on the node: a gzipped tar archive, encrypted.
	SealedFile = Dir + "/sealed"
)

//go:embed files
var embedded embed.FS

// Document is everything that a node is given.
type Document struct {
	Hostname string
	SSHKey   string
	// Variables are set for the scripts.
	Variables map[string]string
	// Files go below Dir, where any pod can learn them from the metadata service.
	Files map[string][]byte
	// Secrets are sealed, and unpacked in memory for the length of the boot.
	Secrets map[string]Secret
}

// Secret is a file of the sealed part.
type Secret struct {
	Content []byte
	Mode    int64
}

// New returns a node's document, which prepares the host and runs an engine's files/steps.sh. The engine's
// other files go with it. direct lists the destinations, beside the nodes' subnets, that never go through a proxy.
func New(c engine.Cluster, node engine.Node, engineFiles fs.FS, direct ...string) (*Document, error) {
	action := "join-" + node.Kind()
	if node.First {
		action = "init"
	}
	d := &Document{
		Hostname:  node.Name,
		SSHKey:    c.SSHKey,
		Variables: map[string]string{"SEAL_KEY_NAME": KeyName, "ACTION": action},
		Files:     map[string][]byte{"ca.crt": []byte(c.Keys.Bundle())},
		Secrets:   map[string]Secret{},
	}
	for _, source := range []fs.FS{embedded, engineFiles} {
		names, err := fs.Glob(source, "files/*")
		if err != nil {
			return nil, fmt.Errorf("listing the boot files: %w", err)
		}
		for _, name := range names {
			if d.Files[path.Base(name)], err = fs.ReadFile(source, name); err != nil {
				return nil, fmt.Errorf("reading a boot file: %w", err)
			}
		}
	}
	return d, d.prepareHost(c.Settings.ForGroup(node.Group), node, slices.Concat(c.Subnets, direct))
}

// AddSecret adds a file that only root may read to the sealed part.
func (d *Document) AddSecret(name, content string) {
	d.Secrets[name] = Secret{Content: []byte(content), Mode: 0o600}
}

// CloudConfig is the part of cloud-init's format that a document uses.
type CloudConfig struct {
	Hostname       string      `json:"hostname"`
	PreferFQDN     bool        `json:"prefer_fqdn_over_hostname"`
	ManageEtcHosts string      `json:"manage_etc_hosts"`
	SSHKeys        []string    `json:"ssh_authorized_keys,omitempty"`
	WriteFiles     []CloudFile `json:"write_files"`
	RunCommands    [][]string  `json:"runcmd"`
}

// CloudFile is an item of write_files.
type CloudFile struct {
	Path        string `json:"path"`
	Permissions string `json:"permissions"`
	Encoding    string `json:"encoding,omitempty"`
	Content     string `json:"content"`
}

// Render returns the gzipped user-data and the key to its sealed part.
func (d *Document) Render() (userData []byte, key string, err error) {
	archive, err := pack(d.Secrets)
	if err != nil {
		return nil, "", fmt.Errorf("packing the node's secrets: %w", err)
	}
	sealed, key, err := pki.Seal(archive)
	if err != nil {
		return nil, "", err
	}
	config := CloudConfig{
		Hostname:       d.Hostname,
		ManageEtcHosts: "localhost",
		WriteFiles: []CloudFile{
			cloudFile(SealedFile, sealed),
			cloudFile(Dir+"/variables", label.Assignments(d.Variables)),
		},
		RunCommands: [][]string{{"bash", Dir + "/boot.sh"}},
	}
	if d.SSHKey != "" {
		config.SSHKeys = []string{d.SSHKey}
	}
	for _, name := range slices.Sorted(maps.Keys(d.Files)) {
		config.WriteFiles = append(config.WriteFiles, cloudFile(path.Join(Dir, name), uncommented(name, d.Files[name])))
	}
	text, err := yaml.Marshal(config)
	if err != nil {
		return nil, "", fmt.Errorf("encoding the cloud-config: %w", err)
	}
	if userData, err = compress(append([]byte("#cloud-config\n"), text...)); err != nil {
		return nil, "", fmt.Errorf("compressing the cloud-config: %w", err)
	}
	return userData, key, nil
}

var commentLine = regexp.MustCompile(`(?m)^[ \t]*# .*\n`)

// uncommented leaves the room in Nova's limit to the user's files.
func uncommented(name string, content []byte) []byte {
	if slices.Contains([]string{".sh", ".py", ".service"}, path.Ext(name)) {
		return commentLine.ReplaceAll(content, nil)
	}
	return content
}

func cloudFile(name string, content []byte) CloudFile {
	file := CloudFile{Path: name, Permissions: "0644", Content: string(content)}
	// Go's and Python's YAML libraries disagree about some characters beyond ASCII.
	if bytes.ContainsFunc(content, func(r rune) bool { return r >= utf8.RuneSelf }) {
		file.Encoding, file.Content = "b64", base64.StdEncoding.EncodeToString(content)
	}
	return file
}

// Bundle returns the files and variables as one archive, for a node that runs already. Of the secrets it has those named, under secrets/.
func (d *Document) Bundle(secrets ...string) ([]byte, error) {
	files := map[string]Secret{"variables": {Content: label.Assignments(d.Variables), Mode: 0o644}}
	for name, content := range d.Files {
		files[name] = Secret{Content: content, Mode: 0o644}
	}
	for _, name := range secrets {
		files["secrets/"+name] = d.Secrets[name]
	}
	return pack(files)
}

// BundleFor is a Bundle whose secrets only the holder of a public key can open.
func (d *Document) BundleFor(recipient string) ([]byte, error) {
	archive, err := pack(d.Secrets)
	if err != nil {
		return nil, fmt.Errorf("packing the node's secrets: %w", err)
	}
	sealed, sender, err := pki.SealFor(recipient, archive)
	if err != nil {
		return nil, err
	}
	d.Files[path.Base(SealedFile)], d.Files["sender.pem"] = sealed, []byte(sender)
	return d.Bundle()
}

func pack(files map[string]Secret) ([]byte, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		secret := files[name]
		if err := w.WriteHeader(&tar.Header{Name: name, Mode: secret.Mode, Size: int64(len(secret.Content))}); err != nil {
			return nil, err
		}
		if _, err := w.Write(secret.Content); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	return compress(archive.Bytes())
}

func compress(data []byte) ([]byte, error) {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := w.Write(data)
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}
