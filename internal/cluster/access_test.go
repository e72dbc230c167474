package cluster

import (
	"errors"
	"strings"
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/cluster/certs"
	"terraform.local/local/terraform-provider-bay/internal/pki"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func (f *fixture) adminGroup() string {
	return strings.Join(simtest.Must(pki.Parse(f.record.State.Keys.Admin.Public))(f.T).Subject.Organization, ",")
}

func TestARefreshRenewsTheAdministratorAfterHalfItsLife(t *testing.T) {
	f := running(t, 1, 0)
	first := f.record.State.Keys.Admin
	f.check(certs.RenewAdmin(f.record, time.Now().Add(14*24*time.Hour)))
	f.equal("the credential after two weeks", f.record.State.Keys.Admin, first)
	later := time.Now().Add(100 * 24 * time.Hour).Truncate(time.Second)
	f.check(certs.RenewAdmin(f.record, later))
	f.equal("its end and group", []any{pki.TermOf(f.record.State.Keys.Admin.Public).End.Sub(later), f.adminGroup()}, []any{720 * time.Hour, spec.OwnAdminGroups})
}

func TestARevokedAdministratorStaysSo(t *testing.T) {
	f := running(t, 1, 0)
	f.config.AdminRotation = "lost"
	f.applies("revoke every earlier kubeconfig of the administrator, and issue another", "update the administrators' binding")
	group := f.adminGroup()
	f.equal("whether the binding has the new group", group != spec.OwnAdminGroups && strings.Contains(f.applied(), group), true)
	f.config.AdminRotation = "lost again"
	f.apply()
	f.config.AdminRotation = "lost"
	f.refused("would work again")
	f.config.AdminRotation = ""
	f.applies()
	f.config.Labels[spec.Profile] = "minimal"
	f.apply()
	f.equal("the group without the profile", f.adminGroup(), "kubeadm:cluster-admins")
}

func TestTheOldAdministratorWorksUntilTheProfileIsTakenOn(t *testing.T) {
	f := minimal(t)
	f.AddPod("prod-worker-0", "privileged-agent")
	f.config.Labels[spec.Profile] = "production"
	simtest.WantError(t, f.tryApply(), "no node is replaced")
	f.check(certs.RenewAdmin(f.record, time.Now()))
	f.equal("the group after a failure", f.adminGroup(), "kubeadm:cluster-admins")
	f.config.Labels[spec.PodSecurity] = "privileged"
	f.apply()
	f.check(certs.RenewAdmin(f.record, time.Now()))
	f.equal("the group at last", f.adminGroup(), spec.OwnAdminGroups)
}

func TestMastersGetTheIssuers(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	const other = `jwt: [{issuer: {url: "https://b.example", audiences: [b]}, claimMappings: {username: {claim: sub, prefix: ""}}}]`
	f.config.Labels = map[string]string{"oidc_issuer_url": "https://a.example/x ", "oidc_client_id": "a", "oidc_groups_prefix": "-", spec.AuthenticationConfig: other}
	f.apply()
	master := f.Payload(f.server("prod-master-0").ID)
	simtest.WantError(t, errors.New(master.Secret("pki/authentication.json")+master.Files["cluster.yaml"]),
		`"url":"https://a.example/x"`, `"username":{"claim":"sub","prefix":"oidc:"}`, `"groups":{"claim":"groups","prefix":""}`, `"url":"https://b.example"`, "authentication-config")

	for _, c := range [][3]string{
		{"oidc_issuer_url", "https://a.example/.well-known/openid-configuration", "not an issuer's URL"},
		{"oidc_issuer_url", "https://b.example", "given twice"},
		{"oidc_client_id", "", "for any client"},
		{spec.APIServerOptions, "--oidc-ca-file=/x", "Remove the flag"},
		{spec.AuthenticationConfig, "anonymous: {enabled: false}", "probe /livez"},
		{spec.AuthenticationConfig, strings.Replace(other, `, prefix: ""`, "", 1), "needs a prefix"},
	} {
		was := f.config.Labels[c[0]]
		f.config.Labels[c[0]] = c[1]
		simtest.WantError(t, f.problems(), c[2])
		f.config.Labels[c[0]] = was
	}
}

func TestAWorkloadIsTunedInPlace(t *testing.T) {
	f := running(t, 1, 0)
	name := addon.TuningLabel.Name
	f.config.Labels[name] = "bay-metrics-server: {replicas: 2, tolerations: [{key: infra}], resources: {metrics-server: {limits: {memory: 1Gi}}}}"
	f.applies("update metrics-server")
	simtest.WantError(t, errors.New(f.applied()), `"replicas":2`, `"operator":"Exists"},{"key":"infra"}]`, `"resources":{"limits":{"memory":"1Gi"}}`)
	for text, want := range map[string]string{
		"bay-ingress: {tolerations: []}":             "no add-on that is switched on has a workload bay-ingress",
		"bay-kube-router: {replicas: 2}":             "cannot have 2 replicas",
		"bay-kube-router: {resources: {router: {}}}": "no container router",
		"bay-kube-router: {toleration: []}":          "unknown field",
	} {
		f.config.Labels[name] = text
		simtest.WantError(t, f.problems(), want)
	}
}

func TestARevocationWarnsOfTheAdministratorFromBeforeTheProfile(t *testing.T) {
	f := minimal(t)
	f.config.Labels[spec.Profile] = "production"
	f.apply()
	f.check(certs.RenewAdmin(f.record, time.Now()))
	f.config.AdminRotation = "lost"
	simtest.WantError(t, errors.New(strings.Join(f.plan().Warnings, "\n")), "cannot revoke a kubeconfig from before", "ca_rotation")
	for _, stage := range []string{spec.StageTrust, spec.StageSign, spec.StageComplete} {
		f.config.Rotation = spec.Rotation{Name: "after the loss", Stage: stage}
		f.apply()
	}
	f.config.AdminRotation = "lost again"
	f.equal("warnings under new CAs", f.plan().Warnings, nil)
}

func TestARestoringMasterBindsTodaysAdministrator(t *testing.T) {
	f := running(t, 1, 0)
	f.config.AdminRotation = "lost"
	f.apply()
	f.deleteServer("prod-master-0")
	f.config.Restore = spec.Restore{URL: "https://objects.example/etcd.db", SHA256: strings.Repeat("ab", 32)}
	f.apply()
	atBoot := f.Payload(f.server("prod-master-0").ID).Files["addons.json"]
	f.equal("whether it applies the binding, and another add-on", []bool{strings.Contains(atBoot, f.adminGroup()), strings.Contains(atBoot, "metrics-server")}, []bool{true, false})
}
