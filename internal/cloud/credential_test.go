package cloud_test

import (
	"net/http"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
)

func TestCredentialIsMadeThoughAnotherClusterAddsItsRulesFirst(t *testing.T) {
	for conflicts, want := range map[int]int{1: 1, 2: 1, 100: 0} {
		v, tag := startVault(t, simcloud.Config{}), cloud.OwnerTag{Owner: keeper, Role: "credential"}
		v.sim.Inject(simcloud.Fault{Status: http.StatusConflict, Times: conflicts, Match: func(call simcloud.Call) bool { return call.Method == http.MethodPost }})
		_, _, failure := v.CreateCredential(t.Context(), tag, cloud.WorkerRules()...)
		made, err := v.ListCredentials(t.Context(), tag)
		v.ok(err)
		if len(made) != want || (failure == nil) != (want == 1) {
			t.Errorf("after %d conflicts there are %d credentials, and the error is %v", conflicts, len(made), failure)
		}
	}
}
