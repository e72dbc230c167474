package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// fill gives every field a value, and every string its own path.
func fill(v reflect.Value, path string) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(path)
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(1)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), path)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), path)
	case reflect.Map:
		item := reflect.New(v.Type().Elem()).Elem()
		fill(item, path)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("key"), item)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && field.Tag.Get("json") != "-" {
				fill(value, path+"."+field.Name)
			}
		}
	}
}

// A new field fails this test until it is either in an allow-list, or named here.
func TestImportMetadataHasAllButWhatIsPrivate(t *testing.T) {
	var whole, want State
	fill(reflect.ValueOf(&whole).Elem(), "")
	fill(reflect.ValueOf(&want).Elem(), "")
	want.Holder, want.Boots, want.BootErrors, want.Keys = "", nil, nil, want.Keys.Locked().WithoutClients()
	for _, s := range []*spec.Settings{&want.Applied.Settings, &want.Previous.Settings} {
		s.Files, s.PreJoinCommands, s.PostJoinCommands = nil, nil, nil
		s.Groups[0].Files, s.Groups[0].PreJoinCommands, s.Groups[0].PostJoinCommands = nil, nil, nil
		s.CABundle, s.Proxy.Credentials, s.GrafanaPassword, s.Restore.URL, s.Restore.Image = "", "", "", "", ""
		s.Custom.Manifest, s.Custom.ManifestURL, s.Custom.CNIConfig = "", "", ""
	}

	items, err := ImportMetadata{State: whole}.Items()
	read, unread := ReadImportMetadata(cloud.Server{Metadata: items})
	if err := errors.Join(err, unread); err != nil {
		t.Fatal(err)
	}
	got, _ := json.MarshalIndent(read.State, "", " ")
	wanted, _ := json.MarshalIndent(want, "", " ")
	if diff := cmp.Diff(string(wanted), string(got)); diff != "" || bytes.Contains(got, []byte(".Private")) {
		t.Errorf("it has a private key, or differs (-want +got):\n%s", diff)
	}
}

func FuzzEditedImportMetadataIsRefusedOrSaysTheSame(f *testing.F) {
	written := ImportMetadata{At: time.Unix(1, 0), State: State{Owner: cloud.Owner{ID: "1"}}, Arguments: json.RawMessage(`{"name":"prod"}`)}
	items, err := written.Items()
	if err != nil {
		f.Fatal(err)
	}
	f.Add(items[ImportKey], items[ImportKey+"_0"])
	f.Add("1:-1", "H4sI")
	f.Fuzz(func(t *testing.T, head, first string) {
		edited := maps.Clone(items)
		edited[ImportKey], edited[ImportKey+"_0"] = head, first
		if m, err := ReadImportMetadata(cloud.Server{Metadata: edited}); err == nil && (m.State.Owner != written.State.Owner || string(m.Arguments) != string(written.Arguments)) {
			t.Fatalf("it now says %+v", m)
		}
	})
}
