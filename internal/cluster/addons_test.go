package cluster

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/cluster/planner"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const controllerPath = "/apis/apps/v1/namespaces/kube-system/deployments/bay-cloud-controller"

type objects = map[string]map[string]any

// applied returns, as JSON, the objects that were applied to the cluster.
func (f *fixture) applied() (text string) {
	f.EditObjects(f.record.Summary().Nodes[0].Name, func(all objects) { text = string(simtest.Must(json.Marshal(all))(f.T)) })
	return text
}

func (f *fixture) credentials() (ids []string) {
	for _, o := range f.Objects() {
		if o.Kind == "application_credential" {
			ids = append(ids, o.ID)
		}
	}
	return ids
}

func withCloudController(t *testing.T) *fixture {
	f := newFixture(t, simcloud.Config{PageSize: 100})
	f.config.NodeCount, f.config.Labels[addon.CloudProviderLabel], f.config.Labels[spec.Profile] = new(0), "true", "minimal"
	f.apply()
	return f
}

func (f *fixture) applies(changes ...string) {
	f.Helper()
	f.equal("plan", f.plan().Changes().Lines(), changes)
	f.apply()
}

func TestAddonsAreSwitchedOnChangedAndOffWithoutTouchingANode(t *testing.T) {
	f := running(t, 1, 0)
	servers := f.serverIDs()
	f.config.Labels["prometheus_monitoring"] = "true"
	f.applies("open tcp 9100 on the masters to masters, workers", "open tcp 9100 on the workers to masters, workers", "switch on the monitoring")
	f.equal("Grafana without a password", strings.Contains(f.applied(), "bay-grafana"), false)

	for _, password := range []string{"first", "second"} {
		f.config.Grafana.Password = password
		f.applies("update the monitoring")
	}
	f.equal("Grafana with one", strings.Contains(f.applied(), "bay-grafana"), true)
	f.config.Grafana.Password = ""
	f.applies("update the monitoring")
	f.equal("Grafana without one again", strings.Contains(f.applied(), "bay-grafana"), false)

	f.config.Labels["prometheus_monitoring"], f.config.Labels[addon.MetricsServerLabel], f.config.Labels[addon.NetworkPolicyLabel] = "false", "false", "none"
	f.apply()
	f.equal("objects, but for the administrators' binding and its ledger", strings.Count(f.applied(), `"apiVersion"`), 2)
	f.equal("servers", f.serverIDs(), servers)
}

func TestCredentialIsRotatedReplacedWhenGoneAndNeverInTheState(t *testing.T) {
	f := withCloudController(t)
	first := f.credentials()
	f.config.CredentialRotation = "1"
	f.applies("rotate the cluster's application credential", "update the cloud controller", "revoke application credential "+first[0])
	second := f.credentials()
	f.equal("one credential, a new one", len(second) == 1 && second[0] != first[0], true)

	f.check(f.manager.Cloud.DeleteCredential(f.Context(), f.record.Observed.Credentials[0]))
	f.applies("create an application credential for the cluster, as "+second[0]+" is gone", "update the cloud controller", "revoke application credential "+second[0])

	state := string(simtest.Must(json.Marshal([]any{f.record.State, f.record.Observed}))(t))
	for _, call := range f.Calls() {
		var reply struct {
			Credential struct{ Secret string } `json:"application_credential"`
		}
		if call.Method == http.MethodPost && strings.HasSuffix(call.Path, "/application_credentials") {
			f.check(json.Unmarshal([]byte(call.Reply), &reply))
			f.equal("whether the state has a secret", strings.Contains(state, reply.Credential.Secret), false)
		}
	}
	delete(f.config.Labels, addon.CloudProviderLabel)
	f.config.CredentialRotation = ""
	f.applies("switch off the cloud controller", "take the application credential out of the cluster", "revoke application credential "+f.credentials()[0])
	f.equal("credentials and objects", []any{f.credentials(), f.applied()}, []any{[]string{}, "{}"})
}

func TestSuppliedCredentialIsCheckedAndNeverDeleted(t *testing.T) {
	f := withCloudController(t)
	id, secret := f.AddCredential("mine")
	f.config.Credential.ID, f.config.Credential.Secret = id, "wrong"
	_, problems := f.resolve()
	simtest.WantError(t, fmt.Errorf("%v", problems), "application_credential", "check the secret")

	f.config.Credential.Secret = secret
	f.applies("give the cluster application credential "+id, "update the cloud controller", "revoke application credential "+f.record.State.Installed.Credential.ID)
	f.equal("credentials", f.credentials(), []string{id})
	f.destroy(simcloud.Object{Kind: "application_credential", ID: id, Name: "mine"})
}

func TestRestrictedCredentialIsToldBeforeAnyWrite(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	id, secret := f.AddCredential("mine")
	f.manager.Cloud = simtest.Connect(t, map[string]string{"OS_AUTH_URL": f.Env()["OS_AUTH_URL"], "OS_APPLICATION_CREDENTIAL_ID": id, "OS_APPLICATION_CREDENTIAL_SECRET": secret})
	f.config.Template.VolumeDriver, f.config.Template.RegistryEnabled = "cinder", true
	_, problems := f.resolve()
	simtest.WantError(t, fmt.Errorf("%v", problems), "restricted application credential", "no public object-store")
}

func TestAColleagueKeepsTheCredentialAndIsToldWhatTheyCannotRevoke(t *testing.T) {
	f := withCloudController(t)
	first := f.credentials()
	f.manager.Cloud = simtest.Connect(t, f.AddUser("colleague", simcloud.DefaultProject))
	f.equal("the colleague's plan", f.plan().Changes().Lines(), nil)
	f.config.CredentialRotation = "1"
	f.apply()
	f.equal("warnings", f.warnings, []string{"An application credential is left"})
	f.check(f.manager.Delete(f.Context(), f.record))
	f.equal("credentials", f.credentials(), first)
}

func TestAddonIsMendedAndTakesNothingOfTheUsers(t *testing.T) {
	f := withCloudController(t)
	f.EditObjects("prod-master-0", func(all objects) { delete(all, controllerPath) })
	f.applies("repair the cloud controller, which is incomplete")

	const driverPath, servicePath = "/apis/storage.k8s.io/v1/csidrivers/cinder.csi.openstack.org", "/api/v1/namespaces/default/services/web"
	f.EditObjects("prod-master-0", func(all objects) {
		all[driverPath] = map[string]any{"apiVersion": "storage.k8s.io/v1", "kind": "CSIDriver", "metadata": map[string]any{"name": "cinder.csi.openstack.org"}}
		all[servicePath] = map[string]any{"apiVersion": "v1", "kind": "Service", "metadata": map[string]any{
			"namespace": "default", "name": "web", "finalizers": []any{"service.kubernetes.io/load-balancer-cleanup"},
		}}
	})
	before := f.applied()
	f.config.Template.VolumeDriver = "cinder"
	simtest.WantError(t, f.tryApply(), "CSIDriver cinder.csi.openstack.org that is not the provider's")
	f.config.Template.VolumeDriver, f.config.Labels[addon.CloudProviderLabel] = "", "false"
	simtest.WantError(t, f.tryApply(), "switching off the cloud controller", "default/web")
	f.equal("objects", f.applied(), before)
	f.equal("credentials", len(f.credentials()), 1)
}

func TestAddonsWaitForAnAPIThatIsOutOfReach(t *testing.T) {
	f := newFixture(t, simcloud.Config{PageSize: 100})
	f.config.NodeCount, f.config.Labels["kube_dashboard_enabled"] = new(0), "true"
	f.SetReachable(false)
	f.check(f.tryApply())
	f.equal("whether it has said so", slices.Contains(f.warnings, "The add-ons are not installed"), true)
	f.warned("switch on the dashboard", "does not answer")

	f.SetReachable(true)
	f.applies("switch on the dashboard")
	f.SetReachable(false)
	f.equal("faults once it is installed", f.plan().Warnings, nil)
	f.config.Labels["headlamp_tag"] = "v1"
	f.refused("update the dashboard")
}

func TestAddonThatIsNewerThanTheClusterKeepsItsFirstDefaults(t *testing.T) {
	f := running(t, 1, 0)
	delete(f.record.State.LabelDefaults, "headlamp_tag")
	f.config.Labels["kube_dashboard_enabled"] = "true"
	f.apply()
	f.equal("the default", f.record.State.LabelDefaults["headlamp_tag"], spec.Labels.Defaults()["headlamp_tag"])
}

func TestKeystoneWebhookComesWithNewMasters(t *testing.T) {
	f := running(t, 1, 1)
	f.config.Labels[addon.KeystoneAuthLabel] = "true"
	f.applies("replace master prod-master-0: keystone_auth_enabled unset to true; prod-master-10 takes its place", "switch on the Keystone webhook")
	master := f.Payload(f.server("prod-master-10").ID)
	simtest.WantError(t, fmt.Errorf("%s%s", master.Files["cluster.yaml"], master.Secret("pki/keystone-auth/tls.key")), "authentication-token-webhook-config-file", "PRIVATE KEY")
}

func TestCloudControllersOctaviaProviderNeedsNoNewCluster(t *testing.T) {
	f := newFixture(t, simcloud.Config{PageSize: 100, OctaviaProviders: bothProviders})
	f.config.NodeCount, f.config.MasterLBEnabled = new(0), new(false)
	f.apply()
	f.config.Labels[addon.CloudProviderLabel], f.config.Labels[spec.OctaviaProvider] = "true", "ovn"
	f.equal("edits that need a new cluster", len(planner.IdentityChanges(f.record.State, f.record.State.Region, f.config, nil, f.want())), 0)
}

func toCredentials(c simcloud.Call) bool { return strings.Contains(c.Path, "/application_credentials") }

func TestKeystoneThatRefusesCredentialsBlocksNeitherPlanNorDestroy(t *testing.T) {
	f := withCloudController(t)
	f.Inject(simcloud.Fault{Match: toCredentials, Status: http.StatusForbidden})
	f.equal("plan", f.plan().Changes().Lines(), nil)
	f.config.CredentialRotation = "1"
	_, problems := f.resolve()
	simtest.WantError(t, fmt.Errorf("%v", problems), "does not let this sign-in")
	f.check(f.manager.Delete(f.Context(), f.record))
	f.equal("warnings", f.warnings, []string{"An application credential is left"})
}

func TestCredentialThatTheStateOrTheClusterHasForgottenIsNotLeftInSilence(t *testing.T) {
	f := running(t, 1, 0)
	old := f.saved()
	f.config.Labels[addon.CloudProviderLabel] = "true"
	f.apply()
	f.EditObjects("prod-master-0", func(all objects) { delete(all, "/api/v1/namespaces/kube-system/secrets/bay-cloud-credential") })
	first := f.manager.Cloud
	f.manager.Cloud = simtest.Connect(t, f.AddUser("colleague", simcloud.DefaultProject))
	f.apply()
	f.equal("warnings", f.warnings, []string{"An application credential is left"})

	f.manager.Cloud = first
	f.Inject(simcloud.Fault{Match: toCredentials, Status: http.StatusServiceUnavailable})
	simtest.WantError(t, f.manager.Delete(f.Context(), old), "listing application credentials", "503")
}
