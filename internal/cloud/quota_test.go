package cloud_test

import (
	"net/http"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

func TestUnreadableQuotaIsNotCalledUsedUp(t *testing.T) {
	world := simtest.Start(t, simcloud.Config{})
	client := simtest.Connect(t, world.Env())
	world.Inject(simcloud.Fault{Status: http.StatusForbidden, Reply: `{"NeutronError": {"message": "rule:get_quota is disallowed by policy"}}`})
	simtest.WantError(t, client.CheckQuotas(t.Context(), cloud.Amounts{cloud.PortQuota: 1}).Unread, "get_quota", "the role member")
}
