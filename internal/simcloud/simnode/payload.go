package simnode

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"

	"sigs.k8s.io/yaml"

	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/pki"
)

// Payload is a node's user-data, unpacked.
type Payload struct {
	// Text is all that can be read without the key.
	Text   string
	Config boot.CloudConfig
	// Files are named from boot.Dir.
	Files   map[string]string
	Secrets map[string]boot.Secret
}

// Open unpacks and unseals user-data.
func Open(userData []byte, key string) (*Payload, error) {
	text, err := gunzip(userData)
	if err != nil {
		return nil, fmt.Errorf("user-data: %w", err)
	}
	p := &Payload{Text: string(text), Files: map[string]string{}, Secrets: map[string]boot.Secret{}}
	if err := yaml.UnmarshalStrict(text, &p.Config); err != nil {
		return nil, fmt.Errorf("cloud-config: %w", err)
	}
	for _, file := range p.Config.WriteFiles {
		content := []byte(file.Content)
		if file.Encoding == "b64" {
			if content, err = base64.StdEncoding.DecodeString(file.Content); err != nil {
				return nil, fmt.Errorf("%s: %w", file.Path, err)
			}
		}
		if file.Path == boot.SealedFile {
			if err := p.unseal(content, key); err != nil {
				return nil, fmt.Errorf("sealed part: %w", err)
			}
			continue
		}
		p.Files[strings.TrimPrefix(file.Path, boot.Dir+"/")] = string(content)
	}
	return p, nil
}

// Variable returns the value of one of the scripts' variables that has no quote in it.
func (p *Payload) Variable(name string) string {
	_, rest, _ := strings.Cut("\n"+p.Files["variables"], "\n"+name+"='")
	value, _, _ := strings.Cut(rest, "'")
	return value
}

// Secret returns the content of a sealed file.
func (p *Payload) Secret(name string) string { return string(p.Secrets[name].Content) }

func (p *Payload) unseal(sealed []byte, key string) error {
	data, err := pki.Unseal(sealed, key)
	if err != nil {
		return err
	}
	return p.unpack(data)
}

func (p *Payload) unpack(zipped []byte) error {
	data, err := gunzip(zipped)
	if err != nil {
		return err
	}
	archive := tar.NewReader(bytes.NewReader(data))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		content, err := io.ReadAll(archive)
		if err != nil {
			return err
		}
		p.Secrets[header.Name] = boot.Secret{Content: content, Mode: header.Mode}
	}
}

func gunzip(data []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}
