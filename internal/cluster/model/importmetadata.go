package model

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Each apply leaves in the masters' metadata what an import makes the State from again.
// It is gzipped JSON in base64, cut into items, and a stored format.
const (
	// ImportKey has "1:<items>", and begins the keys of the items: bay_note_0 and on.
	ImportKey = "bay_note"

	// Nova's limits are 255 bytes an item and, by default, 128 items.
	itemBytes, maxItems = 255, 100
	maxImportBytes      = 4 << 20
)

// Pods on a master can read its metadata, so only what is listed here goes into it. Never list what may hold a secret.
var (
	publicSettings = Allow(`name engine driver labels keypair bare_metal external_network fixed_network fixed_subnet dns_servers security_groups
		node_floating_ips load_balancer public_api api_floating_ip api_port insecure_registry volume_driver registry credential_id credential_rotation
		rollout rebuild nodes_to_remove no_repair key_storage rotation secrets_rotation admin_rotation s3_access_key s3_secret_version`).
		And("groups", Allow("name count image flavor zones docker_volume_size labels node_labels node_taints server_metadata server_tags volumes subnet security_groups rollout autoscaling networks")).
		And("custom", PublicDriver).And("proxy", Allow("http https bypass")).And("restore", Allow("sha256 backup"))
	publicSpec = Allow("images flavors security_groups flavor_names ssh_key external_network_id lent group_subnets former auth_url cinder_lacks_zones only_ovn balancer_flavor_id ipv6_pool_id attachments existing_router").
			And("settings", publicSettings)
	publicHalf       = Allow("public")
	publicCAs        = AllowList{"ca": publicHalf, "etcd_ca": publicHalf, "front_proxy_ca": publicHalf, "service_account": publicHalf}
	publicKeys       = lo.Assign(publicCAs, Allow("rotation stage data_key data_key_names data_key_in_use")).And("also", publicCAs)
	publicCredential = Allow("id user_id rotation")
	publicState      = Allow(`format owner project_id region served creating escrowed label_defaults previous_label_defaults unfinished restored restores admin_rotations rewritten
		dropped_cas lasting_admin_ca endpoints on_ovn added_groups added_keys added_tags no_tags`).And("applied", publicSpec).And("previous", publicSpec).And("keys", publicKeys).
		And("installed", Allow("addons").And("credential", publicCredential).And("nodes_credential", publicCredential)).And("retiring", publicCredential)

	// PublicDriver is for the declaration of a custom network driver.
	PublicDriver = Allow("ports routed mtu_overhead images manifest_sha256 ready_file")
)

// ImportMetadata is what an import needs.
type ImportMetadata struct {
	At    time.Time `json:"at"`
	State State     `json:"record"`
	// Arguments are the resource's, as its caller wants them back.
	Arguments json.RawMessage `json:"arguments"`
}

// Items returns the items of a server's metadata, with only what is public.
func (m ImportMetadata) Items() (map[string]string, error) {
	var whole any
	text, err := json.Marshal(m)
	if err := errors.Join(err, json.Unmarshal(text, &whole)); err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(w).Encode(Allow("at arguments").And("record", publicState).Filter(whole)), w.Close()); err != nil {
		return nil, err
	}
	items := map[string]string{}
	for chunk := range slices.Chunk(base64.StdEncoding.AppendEncode(nil, packed.Bytes()), itemBytes) {
		items[fmt.Sprintf("%s_%d", ImportKey, len(items))] = string(chunk)
	}
	if len(items) > maxItems {
		return nil, fmt.Errorf("it needs %d items of a server's metadata, and %d is the most", len(items), maxItems)
	}
	items[ImportKey] = fmt.Sprintf("1:%d", len(items))
	return items, nil
}

// SamePublicly reports whether the two agree in all that import metadata has of a Spec.
func (s Spec) SamePublicly(other Spec) bool {
	public := func(s Spec) (whole any) {
		// These are published only in part, and so read back otherwise.
		s.Settings.Custom, s.Settings.Restore = nil, spec.Restore{}
		text, _ := json.Marshal(s) // plain data cannot fail
		_ = json.Unmarshal(text, &whole)
		return publicSpec.Filter(whole)
	}
	return reflect.DeepEqual(public(s), public(other))
}

// ReadImportMetadata fails if that was edited, as gzip has a checksum.
func ReadImportMetadata(server cloud.Server) (m ImportMetadata, err error) {
	var items int
	if _, err := fmt.Sscanf(server.Metadata[ImportKey], "1:%d", &items); err != nil {
		return m, fmt.Errorf("%s has none in a format that this release reads", server.Name)
	}
	var text bytes.Buffer
	for i := range min(items, maxItems) {
		text.WriteString(server.Metadata[fmt.Sprintf("%s_%d", ImportKey, i)])
	}
	var data []byte
	r, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, &text))
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(r, maxImportBytes))
	}
	if err = errors.Join(err, json.Unmarshal(data, &m)); err != nil {
		return m, fmt.Errorf("that of %s is corrupt", server.Name)
	}
	return m, nil
}

// NewestImportMetadata returns the last that was left on one of an owner's servers.
func NewestImportMetadata(owner cloud.Owner, servers []cloud.Server) (newest ImportMetadata, err error) {
	failures := []error{errors.New("no master has the import metadata from which its state is made again; restore the state from a backup")}
	for _, server := range servers {
		if server.Metadata[ImportKey] == "" {
			continue
		}
		if m, err := ReadImportMetadata(server); err != nil {
			failures = append(failures, err)
		} else if m.State.Owner == owner && m.At.After(newest.At) {
			newest = m
		}
	}
	if newest.At.IsZero() {
		return newest, errors.Join(failures...)
	}
	return newest, nil
}

// AllowList names the members of a JSON object that may be published, each with the list for its own
// members, or with nil to allow it whole. The name "*" stands for every key of a map.
type AllowList map[string]AllowList

// Allow returns a list that allows those members whole. Their names are separated by spaces.
func Allow(names string) AllowList {
	list := AllowList{}
	for name := range strings.FieldsSeq(names) {
		list[name] = nil
	}
	return list
}

// And allows parts of one more member.
func (a AllowList) And(name string, parts AllowList) AllowList {
	a[name] = parts
	return a
}

// Filter returns what the list allows of decoded JSON. Of an array, it filters each item.
func (a AllowList) Filter(value any) any {
	switch whole := value.(type) {
	case []any:
		return lo.Map(whole, func(item any, _ int) any { return a.Filter(item) })
	case map[string]any:
		if a == nil {
			return whole
		}
		members := map[string]any{}
		for name, member := range whole {
			if parts, listed := a[name]; listed {
				members[name] = parts.Filter(member)
			} else if parts, listed := a["*"]; listed {
				members[name] = parts.Filter(member)
			}
		}
		return members
	}
	return value
}
