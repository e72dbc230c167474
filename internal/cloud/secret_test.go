package cloud_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cloud/signin"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
)

var keeper = cloud.Owner{Kind: "cluster", Name: "prod", ID: "1234"}

// vault is a client on a bare simulated cloud, without simtest's nodes.
type vault struct {
	*cloud.Client
	t   *testing.T
	sim *simcloud.Cloud
	log *strings.Builder
	// afterCall runs between a reply and the next request.
	afterCall func()
}

func startVault(t *testing.T, cfg simcloud.Config) vault {
	t.Helper()
	sim, err := simcloud.Start(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(sim.Close)
	return vault{t: t, sim: sim, log: new(strings.Builder), afterCall: func() {}}.as(sim.Env())
}

func (v vault) as(env map[string]string) vault {
	v.t.Helper()
	var err error
	v.Client, err = cloud.Connect(v.t.Context(), signin.Options{
		AuthURL: env["OS_AUTH_URL"], UserName: env["OS_USERNAME"], Password: env["OS_PASSWORD"], ProjectName: env["OS_PROJECT_NAME"],
		UserDomainName: env["OS_USER_DOMAIN_NAME"], ProjectDomainName: env["OS_PROJECT_DOMAIN_NAME"],
	}, cloud.NewThrottle(time.Millisecond, func(_ context.Context, message string, fields ...map[string]any) {
		fmt.Fprintln(v.log, message, fields)
		v.afterCall()
	}))
	v.ok(err)
	return v
}

func (v vault) ok(err error) {
	v.t.Helper()
	if err != nil {
		v.t.Fatal(err)
	}
}

func (v vault) fails(err error, phrases ...string) {
	v.t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			v.t.Errorf("got %v, want an error with %q", err, phrase)
		}
	}
}

// store returns the new secrets by ID, which is the simulator's order.
func (v vault) store(ownerTag cloud.OwnerTag, count int) []cloud.Secret {
	v.t.Helper()
	var made []cloud.Secret
	for i := range count {
		s, err := v.CreateSecret(v.t.Context(), ownerTag, fmt.Appendf(nil, "hush-hush \x00\xff %d\n", i))
		v.ok(err)
		made = append(made, s)
	}
	slices.SortFunc(made, func(a, b cloud.Secret) int { return strings.Compare(a.ID, b.ID) })
	return made
}

func (v vault) holds(ownerTag cloud.OwnerTag, want []cloud.Secret) {
	v.t.Helper()
	got, err := v.ListSecrets(v.t.Context(), ownerTag)
	v.ok(err)
	if !slices.EqualFunc(got, want, func(a, b cloud.Secret) bool { return a.ID == b.ID && slices.Equal(a.Payload, b.Payload) }) {
		v.t.Errorf("%s has %q, want %q", ownerTag, got, want)
	}
}

func TestSecretsAreFoundByTheirExactMark(t *testing.T) {
	v := startVault(t, simcloud.Config{PageSize: 2})
	made := map[string][]cloud.Secret{}
	for _, role := range []string{"a_b", "a-b", "A_B", "a+b", "a%41", `a\b`} {
		made[role] = v.store(keeper.TagFor(role), 3)
	}
	for role, want := range made {
		v.holds(keeper.TagFor(role), want)
	}
	v.holds(keeper.TagFor("a"), nil)
	if log := v.log.String(); !strings.Contains(log, "/payload") || strings.Contains(log, "hush") || strings.Contains(log, "aHVzaC1odXNo") {
		t.Errorf("the log should have the calls, and no payload:\n%s", log)
	}
}

func TestSecretsBelongToTheProject(t *testing.T) {
	v, ownerTag := startVault(t, simcloud.Config{}), keeper.TagFor("keys")
	made := v.store(ownerTag, 1)
	if got := v.sim.Objects(); !slices.Equal(got, []simcloud.Object{{Kind: "secret", ID: made[0].ID, Name: ownerTag.String()}}) {
		t.Errorf("the cloud has %v", got)
	}
	stranger := v.as(v.sim.AddUser("stranger", "elsewhere"))
	stranger.holds(ownerTag, nil)
	v.fails(stranger.DeleteSecret(t.Context(), made[0]), "Barbican answered 403", "Secret deletion attempt not allowed", "role creator")

	colleague := v.as(v.sim.AddUser("colleague", simcloud.DefaultProject))
	colleague.holds(ownerTag, made)
	v.ok(colleague.DeleteSecret(t.Context(), made[0]))
	v.ok(v.DeleteSecret(t.Context(), made[0]))
	v.holds(ownerTag, nil)
}

func TestSecretListIsWholeOrAnError(t *testing.T) {
	v, ownerTag := startVault(t, simcloud.Config{PageSize: 2}), keeper.TagFor("keys")
	made := v.store(ownerTag, 5)
	laterPage := func(c simcloud.Call) bool { return strings.Contains(c.Query, "offset") }

	remove := v.sim.Inject(simcloud.Fault{Status: 500, Match: laterPage})
	_, err := v.ListSecretIDs(t.Context(), ownerTag)
	v.fails(err, "listing secrets", "500")
	remove()

	v.sim.Inject(simcloud.Fault{Status: 404, Match: func(c simcloud.Call) bool { return strings.HasSuffix(c.Path, "/payload") }})
	_, err = v.ListSecrets(t.Context(), ownerTag)
	v.fails(err, "reading secret", "404")
	if ids, err := v.ListSecretIDs(t.Context(), ownerTag); err != nil || len(ids) != len(made) || ids[0].Payload != nil {
		t.Errorf("without payloads, got %q and %v", ids, err)
	}
}

func TestSecretDeletedBetweenPagesHidesNoOther(t *testing.T) {
	v, ownerTag := startVault(t, simcloud.Config{PageSize: 2}), keeper.TagFor("keys")
	made := v.store(ownerTag, 5)
	reader := v
	reader.afterCall = func() {
		if strings.Count(v.log.String(), "/secrets?") == 1 {
			v.ok(v.DeleteSecret(t.Context(), made[0]))
		}
	}
	reader.as(v.sim.Env()).holds(ownerTag, made[1:])
}

func TestRefusedSecretsSayWhy(t *testing.T) {
	v := startVault(t, simcloud.Config{Quotas: map[string]int{"secrets": 0}})
	for phrase, ownerTag := range map[string]cloud.OwnerTag{
		"no ownership tag": {}, "is too long": keeper.TagFor(strings.Repeat("r", 255)), "quota is used up": keeper.TagFor("keys"),
	} {
		_, err := v.CreateSecret(t.Context(), ownerTag, []byte("hush"))
		v.fails(err, phrase)
	}
	_, err := v.ListSecretIDs(t.Context(), cloud.OwnerTag{})
	v.fails(err, "no ownership tag")
}

func TestCloudWorksWithoutBarbican(t *testing.T) {
	for phrase, override := range map[string]string{"no public endpoint for key-manager": "", "is not usable": "nonsense"} {
		t.Setenv("OS_KEY_MANAGER_ENDPOINT_OVERRIDE", override)
		v := startVault(t, simcloud.Config{NoBarbican: override == ""})
		if v.HasSecrets() {
			t.Errorf("has secrets, though %q", phrase)
		}
		_, err := v.ListSecrets(t.Context(), keeper.TagFor("keys"))
		v.fails(err, "finding Barbican", phrase)
		_, err = cloud.List[cloud.Network](t.Context(), v.Client, cloud.Networks)
		v.ok(err)
	}
}

func TestOddBarbican(t *testing.T) {
	answering := func(status int, reply func(sent []byte) string) vault {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			sent, _ := io.ReadAll(r.Body)
			w.WriteHeader(status)
			fmt.Fprint(w, reply(sent))
		}))
		t.Cleanup(server.Close)
		t.Setenv("OS_KEY_MANAGER_ENDPOINT_OVERRIDE", server.URL)
		return startVault(t, simcloud.Config{})
	}
	ownerTag, payload := keeper.TagFor("keys"), []byte(strings.Repeat("hush", 500))

	v := answering(400, func(sent []byte) string { return fmt.Sprintf(`{"description": %q}`, "bad: "+string(sent)) })
	_, err := v.CreateSecret(t.Context(), ownerTag, payload)
	v.fails(err, "400: bad: ")
	if !v.HasSecrets() || strings.Contains(fmt.Sprint(err), base64.StdEncoding.EncodeToString(payload[:3])) {
		t.Errorf("HasSecrets is %t, and the error is %v", v.HasSecrets(), err)
	}

	for _, body := range []string{
		`{}`, `{"total": 1, "secrets": []}`, `{"total": 1, "secrets": [{"secret_ref": "/v1/secrets/.."}]}`,
		`{"total": 2, "secrets": [{"secret_ref": "/v1/secrets/same"}]}`,
	} {
		v := answering(200, func([]byte) string { return body })
		if got, err := v.ListSecretIDs(t.Context(), ownerTag); !cloud.Ambiguous(err) {
			t.Errorf("%s gave %v and %v", body, got, err)
		}
	}
}
