package cluster

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/converge"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Each apply leaves a note in the masters' metadata, from which an import makes
// the state again. It is gzipped JSON in base64, cut into items, and a stored
// format. Pods on a master can read it, so it has no secret.
const (
	noteKey = "bay_note" // "1:<items>"; the items are bay_note_0 and on

	// Nova's limits are 255 bytes an item and, by default, 128 items.
	noteItemBytes, maxNoteItems = 255, 100
	maxNoteBytes                = 4 << 20
)

type note struct {
	At     time.Time `json:"at"`
	Record Record    `json:"record"`
	// Arguments are the resource's, as Terraform's side wants them back.
	Arguments json.RawMessage `json:"arguments"`
}

// LeaveNote only warns if it fails, as the cluster works without.
func (m Manager) LeaveNote(ctx context.Context, record *Record, arguments json.RawMessage) {
	v := record.view()
	masters := where(v.presentMasters(), func(n spec.Node) bool {
		return slices.Contains([]string{cloud.ServerActive, cloud.ServerStopped}, v.server(n).Status)
	})
	if len(masters) > 0 {
		m.leaveNote(ctx, record, arguments, masters)
	}
}

func (m Manager) leaveNote(ctx context.Context, record *Record, arguments json.RawMessage, masters []spec.Node) {
	// Also after a timeout or an interrupt, when the masters may be new.
	ctx, cancel := converge.Afterwards(ctx)
	defer cancel()
	items, err := note{At: m.now(), Record: record.public(), Arguments: arguments}.items()
	if err == nil {
		for _, master := range masters {
			err = errors.Join(err, m.Cloud.SetMetadata(ctx, record.view().server(master), items))
		}
	}
	if err != nil {
		m.Warn("The cluster may not be importable", "The note from which an import makes the state could not be written to every master: "+err.Error())
	}
}

// public returns the record without keys, and without the user's texts, which may hold secrets.
// The provider's noteArguments leaves the same out of the arguments.
func (r *Record) public() Record {
	scrub := func(d Desired) *Desired {
		s := &d.Settings
		s.Files, s.PreJoinCommands, s.PostJoinCommands, s.CABundle, s.Proxy.Credentials, s.Restore = nil, nil, nil, "", "", spec.Restore{SHA256: s.Restore.SHA256}
		if s.GrafanaPassword = ""; s.Custom != nil {
			s.Custom = new(*s.Custom)
			s.Custom.Manifest, s.Custom.ManifestURL, s.Custom.CNIConfig = "", "", ""
		}
		return &d
	}
	public := *r
	public.Keys, public.Holder, public.Boots, public.Applied = r.Keys.Locked().WithoutClients(), "", nil, *scrub(r.Applied)
	public.BootErrors = nil
	if r.Previous != nil {
		public.Previous = scrub(*r.Previous)
	}
	return public
}

func (n note) items() (map[string]string, error) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(w).Encode(n), w.Close()); err != nil {
		return nil, err
	}
	items := map[string]string{}
	for chunk := range slices.Chunk(base64.StdEncoding.AppendEncode(nil, packed.Bytes()), noteItemBytes) {
		items[fmt.Sprintf("%s_%d", noteKey, len(items))] = string(chunk)
	}
	if len(items) > maxNoteItems {
		return nil, fmt.Errorf("it needs %d items of a server's metadata, and %d is the most", len(items), maxNoteItems)
	}
	items[noteKey] = fmt.Sprintf("1:%d", len(items))
	return items, nil
}

// readNote fails on one that was edited, as gzip has a checksum.
func readNote(server cloud.Server) (n note, err error) {
	var items int
	if _, err := fmt.Sscanf(server.Metadata[noteKey], "1:%d", &items); err != nil {
		return n, fmt.Errorf("%s has none in a format that this release reads", server.Name)
	}
	var text bytes.Buffer
	for i := range min(items, maxNoteItems) {
		text.WriteString(server.Metadata[fmt.Sprintf("%s_%d", noteKey, i)])
	}
	var data []byte
	r, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, &text))
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(r, maxNoteBytes))
	}
	if err = errors.Join(err, json.Unmarshal(data, &n)); err != nil {
		return n, fmt.Errorf("that of %s is damaged", server.Name)
	}
	return n, nil
}

// withoutNote keeps the note out of the stored observation.
func withoutNote(servers []cloud.Server) []cloud.Server {
	for _, server := range servers {
		maps.DeleteFunc(server.Metadata, func(key, _ string) bool { return strings.HasPrefix(key, noteKey) })
	}
	return servers
}
