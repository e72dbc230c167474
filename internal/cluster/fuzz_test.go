package cluster

import (
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simnode"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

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
		_, err = client.CreateSecurityGroup(f.Context(), model.New(model.State{Owner: cloud.Owner{Kind: model.Kind, Name: "prod", ID: "1234"}, Holder: "h"}).LockTag(), "prod-masters")
	}
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, reference string) {
		_, _, err := Manager{task.Options{Cloud: client}}.Import(t.Context(), reference)
		if reference == "prod" || reference == "1234" {
			simtest.WantError(t, err, "never finished")
		} else {
			simtest.WantError(t, err, "has 0 clusters")
		}
	})
}
