package provider_test

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

// Each directory of stored has what one release left behind: a configuration, its state,
// and the cloud's replies, with the marks. They are never edited. The keys guard nothing.
const (
	stored      = "testdata/stored"
	repliesFile = "cloud.json"
)

// replies has the body of each GET, by service and path.
type replies map[string]map[string]any

func pathOf(call simcloud.Call) string { return call.Service + call.Path }

// safetyFix matches the changes that the changelog says a plan may show without an edit.
var safetyFix = regexp.MustCompile(`^(close (icmp|(tcp|udp) 30000-32767) on the \w+ to anywhere|open icmp on the \w+ to (10|192\.168)\..*)$`)

// plansOnlySafetyFixes also expects every node to keep its server and its addresses.
func (s shell) plansOnlySafetyFixes(arguments ...string) {
	s.t.Helper()
	s.succeeds(append([]string{"plan", "-out=saved"}, arguments...)...)
	for _, r := range s.savedPlan() {
		if slices.Equal(r.Change.Actions, []string{"no-op"}) {
			continue
		}
		others := slices.DeleteFunc(slices.Clone(r.Change.After.Changes), safetyFix.MatchString)
		s.equal(r.Address+": its actions, whether it has fixes, its other changes, and its nodes",
			[]any{r.Change.Actions, len(r.Change.After.Changes) > 0, len(others), r.Change.After.Nodes}, []any{[]string{"update"}, true, 0, r.Change.Before.Nodes})
	}
}

// leftBy returns a shell with what a release has stored.
func leftBy(t *testing.T, release string) shell {
	s := newShell(t)
	if err := os.CopyFS(s.Dir, os.DirFS(filepath.Join(stored, release))); err != nil {
		t.Fatal(err)
	}
	var cloud map[string]json.RawMessage
	if err := json.Unmarshal([]byte(s.read(repliesFile)), &cloud); err != nil {
		t.Fatal(err)
	}
	// Any other call goes to an empty cloud.
	for path, reply := range cloud {
		s.Inject(simcloud.Fault{Match: func(c simcloud.Call) bool { return c.Method == http.MethodGet && pathOf(c) == path }, Reply: string(reply)})
	}
	return s
}

func TestWhatEveryReleaseStoredPlansOnlySafetyFixes(t *testing.T) {
	t.Parallel()
	releases := simtest.Must(os.ReadDir(stored))(t)
	if len(releases) == 0 {
		t.Fatal("no release has stored anything")
	}
	for _, release := range releases {
		t.Run(release.Name(), func(t *testing.T) {
			s := leftBy(t, release.Name())
			s.plansOnlySafetyFixes("-refresh=false")
			s.plansOnlySafetyFixes()
			s.succeeds("state", "rm", "bay_cluster.private")
			s.succeeds("import", "bay_cluster.private", "private")
			s.plansOnlySafetyFixes()
		})
	}
}

func TestRestoreThatWasStoredAsAnObjectIsNoEdit(t *testing.T) {
	s := leftBy(t, "e6df02f")
	sum := strings.Repeat("a", 64)
	before, cluster, _ := strings.Cut(s.read("terraform.tfstate"), `"name": "private"`)
	cluster = strings.Replace(cluster, `"restore": null`, `"restore": {"etcd_image": null, "sha256": "`+sum+`", "snapshot_url": "https://a.example/signature"}`, 1)
	cluster = strings.Replace(cluster, `\"settings\":{`, `\"settings\":{\"restore\":{\"sha256\":\"`+sum+`\",\"snapshot_url\":\"https://a.example/signature\"},`, 1)
	s.write("terraform.tfstate", before+`"name": "private"`+cluster)
	s.write("main.tf", strings.Replace(s.read("main.tf"), `"bay_cluster" "private" {`, `"bay_cluster" "private" {
		restore = { snapshot_url = "https://a.example/signature", sha256 = "`+sum+`" }`, 1))
	s.didNotSay(s.succeeds("plan"), "restore", "signature")
	s.write("main.tf", strings.Replace(s.read("main.tf"), "signature", "other", 1))
	s.said(s.succeeds("plan"), "restore", "sensitive value")
}

// TestStoreARelease adds the directory that BAY_STORE names.
func TestStoreARelease(t *testing.T) {
	name := os.Getenv("BAY_STORE")
	if name == "" {
		t.Skip("BAY_STORE is unset")
	}
	s, directory := newShell(t), filepath.Join(stored, name)
	if err := os.Mkdir(directory, 0o755); err != nil {
		t.Fatal(err)
	}
	s.write("main.tf", string(simtest.Must(os.ReadFile("testdata/stored.tf"))(t)))
	s.write("request.pem", newRequest(t))
	simtest.ByHand(t, s.Cloud).Subnet("mine", "192.168.7.0/24", true)
	s.succeeds("apply", "-auto-approve", "-var", "proxy="+s.ProxyURL())
	from := len(s.Calls())
	s.succeeds("plan", "-detailed-exitcode", "-var", "proxy="+s.ProxyURL())
	cloud := replies{}
	for _, call := range s.Calls()[from:] {
		if call.Method == http.MethodGet && call.Status == http.StatusOK {
			cloud.add(t, call)
		}
	}
	s.write(repliesFile, string(simtest.Must(json.MarshalIndent(cloud, "", " "))(t))+"\n")
	for _, file := range []string{"main.tf", "request.pem", "terraform.tfstate", repliesFile} {
		text := strings.ReplaceAll(s.read(file), s.ProxyURL(), "http://127.0.0.1:1")
		if err := os.WriteFile(filepath.Join(directory, file), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// add joins the lists of one path, as from a cloud that ignores filters, so that a later release may change those.
func (r replies) add(t *testing.T, call simcloud.Call) {
	var reply map[string]any
	if err := json.Unmarshal([]byte(call.Reply), &reply); err != nil {
		t.Fatal(err)
	}
	for key, before := range r[pathOf(call)] {
		items, _ := before.([]any)
		for _, item := range items {
			if list := reply[key].([]any); !slices.ContainsFunc(list, func(other any) bool { return reflect.DeepEqual(item, other) }) {
				reply[key] = append(list, item)
			}
		}
	}
	r[pathOf(call)] = reply
}
