// Command dist builds a release: into the local plugin folder, or as the files that a registry serves.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"terraform.local/local/terraform-provider-bay/internal/provider"
	"terraform.local/local/terraform-provider-bay/tools/workspace"
)

const (
	project = "terraform-provider-bay"
	// untagged is the version of a checkout that has no release tag behind it.
	untagged = "0.1.0"
	// allPlatforms are those of .goreleaser.yml too.
	allPlatforms = "linux_amd64 linux_arm64 darwin_amd64 darwin_arm64 windows_amd64"
	thisPlatform = runtime.GOOS + "_" + runtime.GOARCH
)

type release struct{ checkout, version string }

func main() {
	log.SetFlags(0)
	install := flag.Bool("install", false, "install for this machine, and make no zips")
	into := flag.String("into", "", "folder to write to; by default dist, or Terraform's plugin folder")
	asked := flag.String("version", "", "by default that of the last tag")
	platforms := flag.String("platforms", "", "by default "+allPlatforms)
	flag.Parse()

	ctx := context.Background()
	r, err := newRelease(ctx, *asked)
	switch {
	case err != nil:
	case *install:
		err = r.install(ctx, *into)
	default:
		err = r.pack(ctx, *into, *platforms)
	}
	if err != nil {
		log.Fatal("dist: ", err)
	}
}

func newRelease(ctx context.Context, asked string) (r release, err error) {
	if r.checkout, err = workspace.Checkout(ctx); err != nil {
		return r, err
	}
	if asked == "" {
		if asked, err = workspace.Output(exec.CommandContext(ctx, "git", "describe", "--tags", "--abbrev=0", "--match", "v[0-9]*")); err != nil {
			asked = untagged
		}
	}
	parsed, err := version.ParseSemantic(asked)
	if err != nil {
		return r, fmt.Errorf("the version %q is not one that Terraform can install; set VERSION to one such as 1.2.3", asked)
	}
	r.version = parsed.String()
	return r, nil
}

// build returns the path of the program, which it names as Terraform expects.
func (r release) build(ctx context.Context, platform, folder string) (string, error) {
	system, arch, ok := strings.Cut(platform, "_")
	if !ok {
		return "", fmt.Errorf("%q is no platform; write it as in %s", platform, allPlatforms)
	}
	program := filepath.Join(folder, project+"_v"+r.version)
	if system == "windows" {
		program += ".exe"
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-C", r.checkout, "-ldflags", "-s -w -X main.version="+r.version, "-o", program, ".")
	cmd.Env = append(os.Environ(), "GOOS="+system, "GOARCH="+arch)
	_, err := workspace.Output(cmd)
	return program, err
}

func (r release) install(ctx context.Context, plugins string) (err error) {
	if plugins == "" {
		if plugins, err = pluginFolder(); err != nil {
			return err
		}
	}
	folder, err := filepath.Abs(filepath.Join(plugins, provider.Address, r.version, thisPlatform))
	if err != nil {
		return err
	}
	program, err := r.build(ctx, thisPlatform, folder)
	if err == nil {
		fmt.Println("Installed", program)
	}
	return err
}

// pluginFolder is searched by both Terraform and OpenTofu.
func pluginFolder() (string, error) {
	if runtime.GOOS == "windows" {
		appData, err := os.UserConfigDir()
		return filepath.Join(appData, "terraform.d", "plugins"), err
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".terraform.d", "plugins"), err
}
