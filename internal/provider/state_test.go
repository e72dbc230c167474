package provider

import (
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

func TestUnreadableRecordsAreRefusedWithTheRemedy(t *testing.T) {
	for data, remedy := range map[string]string{"": "backup", `{"format": 1, "keys": 7}`: "backup", `{"format": 2, "keys": 7}`: "upgrade the provider"} {
		simtest.WantError(t, decodeRecord([]byte(data), 1, &model.State{}), remedy)
	}
}
