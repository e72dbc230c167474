package examples

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/pki/pkitest"

	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/tools/workspace"
)

var (
	subcategory = regexp.MustCompile(`(?m)^subcategory: "(.*)"$`)
	pageTitle   = regexp.MustCompile(`(?m)^page_title: "(.*)"$`)
)

// guides returns the generated guides by path.
func guides(t *testing.T) map[string]string { return texts(t, `\.md$`, "docs/guides") }

// guideFiles returns, by path, the files that guides show whole.
func guideFiles(t *testing.T) map[string]string { return texts(t, `\.(tf|yaml)$`, "examples/guides") }

func frontMatter(field *regexp.Regexp, page string) string {
	if match := field.FindStringSubmatch(page); match != nil {
		return match[1]
	}
	return ""
}

// The page guides/NAME.md must show all of examples/guides/NAME, which must have a main.tf.
func TestEveryHowToShowsACompleteConfiguration(t *testing.T) {
	pages, files := guides(t), guideFiles(t)
	for page, text := range pages {
		if kind := frontMatter(subcategory, text); kind == "Tutorial" || kind == "How-to guides" {
			file := filepath.Join("../examples/guides", strings.TrimSuffix(filepath.Base(page), ".md"), "main.tf")
			if !strings.Contains(files[file], workspace.Requirement) {
				t.Errorf("%s needs a complete configuration in %s", page, file)
			}
		}
	}
	for file, text := range files {
		name, _, _ := strings.Cut(strings.TrimPrefix(file, "../examples/guides/"), "/")
		if !strings.Contains(pages["../docs/guides/"+name+".md"], text) {
			t.Errorf("the guide %s does not show %s", name, file)
		}
	}
}

func TestEveryHowToPlans(t *testing.T) {
	t.Parallel()
	for file, text := range guideFiles(t) {
		if filepath.Base(file) != "main.tf" {
			continue
		}
		folder := strings.TrimPrefix(filepath.Dir(file), "../examples/")
		t.Run(strings.TrimPrefix(folder, "guides/"), func(t *testing.T) {
			d := newDesk(t)
			d.furnish()
			var warnings []string
			if strings.Contains(text, "\nimport {") {
				d.loseACluster()
				warnings = []string{"The cluster is imported without its keys"}
			}
			d.check(d.CopyExample(folder))
			d.fillInCredentials()
			d.getModules(text)
			d.checkPlans(warnings)
		})
	}
}

// furnish provides what the guides tell their reader to have, and values for their variables.
func (d desk) furnish() {
	d.cloud.AddImage("ubuntu-24.04")
	d.cloud.AddImage("debian-12")
	simtest.ByHand(d.T, d.cloud.Cloud).Subnet("office", "10.7.0.0/24", true)
	_, key, err := ed25519.GenerateKey(nil)
	d.check(err)
	request := simtest.Must(x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: pkix.Name{CommonName: "alice"}}, key))(d.T)
	chain, chainKey := pkitest.Server(d.T, "www.example.com")
	d.Set(map[string]string{
		"TF_VAR_certificate": chain,
		"TF_VAR_private_key": chainKey,
		"TF_VAR_zones":       `["nova", "zone-b"]`,
		"TF_VAR_alice_csr":   string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: request})),
	})
}

// loseACluster creates the tutorial's cluster and deletes its state.
func (d desk) loseACluster() {
	d.check(d.CopyExample("guides/getting-started"))
	d.terraform("apply", "-auto-approve")
	d.check(os.Remove(filepath.Join(d.Dir, "terraform.tfstate")))
}

// fillInCredentials makes a guide's clouds.yaml the only way to the cloud.
func (d desk) fillInCredentials() {
	text, err := os.ReadFile(filepath.Join(d.Dir, "clouds.yaml"))
	if os.IsNotExist(err) {
		return
	}
	d.check(err)
	id, secret := d.cloud.AddCredential("terraform")
	filled := strings.NewReplacer("https://keystone.example.com/v3", d.cloud.Env()["OS_AUTH_URL"], "YOUR_ID", id, "YOUR_SECRET", secret)
	d.check(d.Write("clouds.yaml", []byte(filled.Replace(string(text)))))
	d.Unset(func(name string) bool { return strings.HasPrefix(name, "OS_") })
}

// checkPlans expects those warnings, and takes no other but those that the date, or a build without a published image, brings.
func (d desk) checkPlans(warnings []string) {
	d.Helper()
	out, err := workspace.Output(d.Command(d.Context(), "plan", "-json"))
	for line := range strings.Lines(out) {
		var message struct {
			Diagnostic struct{ Summary, Detail string }
		}
		d.check(json.Unmarshal([]byte(line), &message))
		summary := message.Diagnostic.Summary
		if slices.Contains(warnings, summary) {
			warnings = slices.DeleteFunc(warnings, func(w string) bool { return w == summary })
		} else if summary != "" && !strings.Contains(summary, "development overrides") && !strings.Contains(summary, "end of life") && summary != "Only an apply heals nodes" {
			d.Errorf("%s: %s", summary, message.Diagnostic.Detail)
		}
	}
	if d.check(err); len(warnings) > 0 {
		d.Errorf("the plan lacks the warnings %q", warnings)
	}
}

func TestEveryGuideIsGroupedAndListed(t *testing.T) {
	pages := manual(t)
	for page, text := range guides(t) {
		if kind := frontMatter(subcategory, text); !slices.Contains([]string{"Tutorial", "How-to guides", "Reference", "Explanation", "Contributing"}, kind) {
			t.Errorf("%s has the subcategory %q", page, kind)
		}
		for _, list := range []string{"../README.md", "../docs/index.md"} {
			if !strings.Contains(pages[list], "guides/"+filepath.Base(page)+")") {
				t.Errorf("%s does not list %s", list, page)
			}
		}
	}
}

func TestMessagesNameRealGuides(t *testing.T) {
	var titles []string
	for _, text := range guides(t) {
		titles = append(titles, frontMatter(pageTitle, text))
	}
	named := regexp.MustCompile(`[Tt]he guide \\?"([^"\\]+)`)
	for file, text := range texts(t, `\.(go|sh|tf)$`, "internal") {
		for _, match := range named.FindAllStringSubmatch(text, -1) {
			if !slices.Contains(titles, match[1]) {
				t.Errorf("%s names the guide %q, and no page has that title", file, match[1])
			}
		}
	}
}
