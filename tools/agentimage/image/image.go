// Package image builds the container image of bay-agent, with no container engine.
package image

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	source  = "terraform.local/local/terraform-provider-bay/internal/agent"
	program = "bay-agent"
	user    = "65532"
)

// Archived is the image's name in an archive, under which a node finds it once that is imported.
var Archived = name.MustParseReference("localhost/bay-agent:v1")

// Index builds the image for each architecture.
func Index(ctx context.Context, architectures ...string) (v1.ImageIndex, error) {
	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for _, architecture := range architectures {
		built, err := Build(ctx, architecture)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: built, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}}})
	}
	return index, nil
}

// Build compiles the programs for Linux on an architecture, and returns an image with no other file.
// The node controller is apart, as the agent is also a CNI plugin, which must start quickly.
func Build(ctx context.Context, architecture string) (v1.Image, error) {
	var files bytes.Buffer
	w := tar.NewWriter(&files)
	for _, p := range []struct{ name, source string }{{program, source}, {"bay-nodes", source + "/nodes"}} {
		binary, err := compile(ctx, p.source, architecture)
		if err == nil {
			err = w.WriteHeader(&tar.Header{Name: p.name, Mode: 0o755, Size: int64(len(binary))})
		}
		if err == nil {
			_, err = w.Write(binary)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files.Bytes())), nil }, tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{"/" + program}, User: user},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

func compile(ctx context.Context, source, architecture string) ([]byte, error) {
	dir, err := os.MkdirTemp("", program)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, program)
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", file, source)
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+architecture)
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compiling %s: %w\n%s", source, err, output)
	}
	return os.ReadFile(file)
}
