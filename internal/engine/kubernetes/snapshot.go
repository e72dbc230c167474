package kubernetes

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/engine"
)

// ControlPlaneLabel is on the Node of each master.
const ControlPlaneLabel = "node-role.kubernetes.io/control-plane"

// SaveSnapshot writes a new file in the directory, from the first master that can give one.
func (a *API) SaveSnapshot(ctx context.Context, directory, cluster string) (engine.Snapshot, error) {
	nodes, err := a.Nodes(ctx)
	if err != nil {
		return engine.Snapshot{}, err
	}
	if err := os.MkdirAll(directory, 0o700); err != nil {
		return engine.Snapshot{}, err
	}
	failures := []error{errors.New("no master has given one")}
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		if _, master := nodes[name].NodeLabels[ControlPlaneLabel]; master && nodes[name].Ready {
			snapshot, err := Etcd{api: a, master: name}.save(ctx, directory, cluster)
			if err == nil {
				return snapshot, nil
			}
			failures = append(failures, err)
		}
	}
	return engine.Snapshot{}, errors.Join(failures...)
}

// save gives the file its name only once it is whole.
func (e Etcd) save(ctx context.Context, directory, cluster string) (engine.Snapshot, error) {
	// A member that is cut off would hand out old data.
	if err := e.read(ctx); err != nil {
		return engine.Snapshot{}, err
	}
	file, err := os.CreateTemp(directory, ".unfinished-*")
	if err != nil {
		return engine.Snapshot{}, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	sum := sha256.New()
	if err := e.Snapshot(ctx, io.MultiWriter(file, sum)); err != nil {
		return engine.Snapshot{}, err
	}
	if err := errors.Join(checkTrailer(file), file.Sync(), file.Close()); err != nil {
		return engine.Snapshot{}, err
	}
	// With the checksum in it, a name that exists already has the same content.
	snapshot := engine.Snapshot{SHA256: hex.EncodeToString(sum.Sum(nil))}
	snapshot.Path = filepath.Join(directory, fmt.Sprintf("%s-%s-%s.db", cluster, time.Now().UTC().Format("20060102T150405Z"), snapshot.SHA256[:8]))
	return snapshot, os.Rename(file.Name(), snapshot.Path)
}

// checkTrailer compares the data with the checksum that etcd sends after it.
func checkTrailer(file *os.File) error {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	sum, trailer := sha256.New(), make([]byte, sha256.Size)
	if size > sha256.Size {
		if _, err := io.Copy(sum, io.NewSectionReader(file, 0, size-sha256.Size)); err != nil {
			return err
		}
		if _, err := file.ReadAt(trailer, size-sha256.Size); err != nil {
			return err
		}
	}
	if !bytes.Equal(sum.Sum(nil), trailer) {
		return errors.New("the snapshot was cut short on its way; try again")
	}
	return nil
}
