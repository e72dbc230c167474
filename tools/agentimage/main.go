// Command agentimage is "make agent-image".
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"terraform.local/local/terraform-provider-bay/tools/agentimage/image"
)

const archive = "dist/bay-agent.tar"

func main() {
	log.SetFlags(0)
	push := flag.String("push", "", "registry/repository:tag to push to, with the credentials of \"docker login\" or \"podman login\"")
	architecture := flag.String("arch", "amd64", "the nodes' architecture, in Go's words; for a push, several with commas between them")
	flag.Parse()
	if err := run(context.Background(), *push, *architecture); err != nil {
		log.Fatal("agent-image: ", err)
	}
}

func run(ctx context.Context, push, architecture string) error {
	// Strict, so that nothing goes to a default registry or under a default tag.
	target, err := name.NewTag(push, name.StrictValidation)
	if push != "" && err != nil {
		return fmt.Errorf("%w; write one such as registry.example.com/platform/bay-agent:v1", err)
	}
	architectures := strings.Split(architecture, ",")
	if push != "" {
		index, err := image.Index(ctx, architectures...)
		if err != nil {
			return err
		}
		log.Print("pushing ", target)
		return remote.WriteIndex(target, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	}
	if len(architectures) > 1 {
		return errors.New("an archive holds one architecture; name one, or push")
	}
	built, err := image.Build(ctx, architecture)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(archive), 0o750); err != nil {
		return err
	}
	log.Print("writing ", archive)
	return tarball.WriteToFile(archive, image.Archived, built)
}
