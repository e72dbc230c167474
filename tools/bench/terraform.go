package main

import (
	"bytes"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"

	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"terraform.local/local/terraform-provider-bay/internal/provider"
	"terraform.local/local/terraform-provider-bay/tools/workspace"
)

//go:embed configs
var configs embed.FS

const memoryInterval = 50 * time.Millisecond

type variables = map[string]any

// root is a copy of one of the configurations, with a state of its own.
type root struct {
	*workspace.Workspace
	variables variables
}

func (b bench) newRoot(ctx context.Context, config string, vars variables) (root, error) {
	dir, err := os.MkdirTemp(b.dir, config+"-")
	if err != nil {
		return root{}, err
	}
	w, err := workspace.With(ctx, dir, filepath.Join(b.programs, "terraform-provider-bay"))
	if err != nil {
		return root{}, err
	}
	w.Set(map[string]string{"http_proxy": b.meter.URL, "no_proxy": "", "NO_PROXY": ""})
	files, err := fs.Sub(configs, "configs/"+config)
	if err != nil {
		return root{}, err
	}
	r := root{w, maps.Clone(vars)}
	return r, errors.Join(os.CopyFS(dir, files), r.useProvidersIn(b.programs))
}

func (r root) useProvidersIn(folder string) error {
	const overrides = "provider_installation {\ndev_overrides {\n%q = %[3]q\n%[2]q = %[3]q\n}\n}\n"
	return os.WriteFile(r.CLIConfig, fmt.Appendf(nil, overrides, provider.Address, "terraform-provider-openstack/openstack", folder), 0o600)
}

func (r root) apply(ctx context.Context, flags ...string) operation {
	return r.terraform(ctx, append([]string{"apply", "-auto-approve"}, flags...))
}

// plan fails unless it is empty.
func (r root) plan(ctx context.Context) operation {
	return r.terraform(ctx, []string{"plan", "-detailed-exitcode"})
}

func (r root) destroy(ctx context.Context, flags ...string) operation {
	return r.apply(ctx, append(flags, "-destroy")...)
}

func (r root) terraform(ctx context.Context, args []string) operation {
	return func() (used usage, err error) {
		if err := r.SetVariables(r.variables); err != nil {
			return used, err
		}
		var output bytes.Buffer
		cmd := r.Command(ctx, append(args, "-no-color")...)
		cmd.Stdout, cmd.Stderr = &output, &output
		if err := cmd.Start(); err != nil {
			return used, err
		}
		ended, providers := make(chan error), map[string]usage{}
		go func() { ended <- cmd.Wait() }()
		for {
			select {
			case <-time.After(memoryInterval):
				sampleProviders(cmd.Process.Pid, providers)
			case err := <-ended:
				if err != nil {
					err = fmt.Errorf("terraform %v in %s: %w\n%s", args, r.Dir, err, output.Bytes()[max(0, output.Len()-4096):])
				}
				for _, one := range providers {
					used = usage{max(used.megabytes, one.megabytes), used.processor + one.processor}
				}
				return used, err
			}
		}
	}
}

func (r root) stateKilobytes() (float64, error) {
	info, err := os.Stat(filepath.Join(r.Dir, "terraform.tfstate"))
	if err != nil {
		return 0, err
	}
	return float64(info.Size()) / 1000, nil
}

// connect returns a client of the cluster that the root has made.
func (r root) connect(ctx context.Context) (coreclient.CoreV1Interface, error) {
	kubeconfig, err := workspace.Output(r.Command(ctx, "output", "-raw", "kubeconfig"))
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(kubeconfig))
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	return coreclient.NewForConfig(config)
}

// labMap reads variables of the lab's that hold JSON objects, each over the one before.
func labMap(names ...string) (values map[string]string, err error) {
	for _, name := range names {
		if err := json.Unmarshal([]byte(os.Getenv(name)), &values); err != nil {
			return nil, fmt.Errorf("reading %s: %w", name, err)
		}
	}
	return values, nil
}
