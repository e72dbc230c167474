//go:build linux

package cni

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/containernetworking/cni/pkg/types"

	"terraform.local/local/terraform-provider-bay/internal/agent/binding"
)

// ledger is a folder with a file for each attachment. It lasts no longer than the sandboxes, until the node restarts.
type ledger string

type entry struct {
	types.GCAttachment
	Netns string       `json:"netns"`
	Port  binding.Port `json:"port"`
}

// The CNI library has refused an ID or a name with a slash.
func (l ledger) file(a types.GCAttachment) string {
	return filepath.Join(string(l), a.ContainerID+"@"+a.IfName+".json")
}

func (l ledger) write(e entry) error {
	text, _ := json.Marshal(e) // plain data cannot fail
	if err := os.MkdirAll(string(l), 0o700); err != nil {
		return err
	}
	return replaceFile(l.file(e.GCAttachment), text, 0o600)
}

func readEntry(file string) (e entry, found bool, err error) {
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return e, false, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &e)
	}
	if err != nil {
		return e, false, fmt.Errorf("reading %s: %w; delete that file", file, err)
	}
	return e, true, nil
}

func (l ledger) erase(a types.GCAttachment) error {
	if err := os.Remove(l.file(a)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
