package cluster

import (
	"encoding/json"
	"maps"
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simnode"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

func FuzzEditedNoteIsRefusedOrSaysTheSame(f *testing.F) {
	written := note{At: time.Unix(1, 0), Record: Record{Owner: cloud.Owner{ID: "1"}}, Arguments: json.RawMessage(`{"name":"prod"}`)}
	items, err := written.items()
	if err != nil {
		f.Fatal(err)
	}
	f.Add(items[noteKey], items[noteKey+"_0"])
	f.Add("1:-1", "H4sI")
	f.Fuzz(func(t *testing.T, head, first string) {
		edited := maps.Clone(items)
		edited[noteKey], edited[noteKey+"_0"] = head, first
		if n, err := readNote(cloud.Server{Metadata: edited}); err == nil && (n.Record.Owner != written.Record.Owner || string(n.Arguments) != string(written.Arguments)) {
			t.Fatalf("the note now says %+v", n)
		}
	})
}

func FuzzImportFindsOnlyTheExactNameOrID(f *testing.F) {
	for _, seed := range []string{"prod", "1234", "", "prod ", "pro.", "%", "../prod", "prod&name=x"} {
		f.Add(seed)
	}
	world, err := simnode.Start(simcloud.Config{})
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(world.Close)
	client, err := cloud.Connect(f.Context(), simtest.Options(world.Env()), cloud.NewThrottle(time.Millisecond, simtest.Discard))
	if err == nil {
		_, err = client.CreateSecurityGroup(f.Context(), (&Record{Owner: cloud.Owner{Kind: Kind, Name: "prod", ID: "1234"}, Holder: "h"}).anchorMark(), "prod-masters")
	}
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, reference string) {
		_, _, err := Manager{Cloud: client}.Import(t.Context(), reference)
		if reference == "prod" || reference == "1234" {
			simtest.WantError(t, err, "never finished")
		} else {
			simtest.WantError(t, err, "has 0 clusters")
		}
	})
}
