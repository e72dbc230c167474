package examples

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/tools/workspace"
)

var (
	fenced      = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	wholeBlock  = regexp.MustCompile(`(?m)^ *(terraform|provider|resource|data|ephemeral|import|moved|module|output|list) ["{]`)
	makeTarget  = regexp.MustCompile("(?m)(?:`|^|\\w=\\S+ )make ([a-z-]+)")
	link        = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]+))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)|<a id="(.*?)"`)
	notInAnchor = regexp.MustCompile(`[^\w -]`)
)

// surroundings has what a snippet may refer to without showing it, by the text that would show it.
var surroundings = map[string]string{
	`required_providers`: workspace.Requirement,
	`resource "bay_cluster_template" "k8s"`: `resource "bay_cluster_template" "k8s" {
		name  = "k8s"
		coe   = "kubernetes"
		image = "node"
	}`,
	`resource "bay_cluster" "prod"`: prodWith(""),
	`variable "pki"`:                `variable "pki" {}`,
}

func prodWith(arguments string) string {
	cluster := "resource \"bay_cluster\" \"prod\" {\nname = \"prod\"\ntemplate = bay_cluster_template.k8s.spec\nnode_count = 4\n" + arguments
	if !strings.Contains(arguments, "node_groups") {
		cluster += "node_groups = { gpu = {} }"
	}
	return cluster + "\n}"
}

// texts returns the files under the repository's folders whose names match.
func texts(t *testing.T, names string, folders ...string) map[string]string {
	t.Helper()
	found, pattern := map[string]string{}, regexp.MustCompile(names)
	for _, folder := range folders {
		err := filepath.WalkDir(filepath.Join("..", folder), func(path string, _ fs.DirEntry, err error) error {
			if err == nil && pattern.MatchString(path) {
				found[path] = string(simtest.Must(os.ReadFile(path))(t))
			}
			return err
		})
		if err != nil || len(found) == 0 {
			t.Fatalf("found %d files in %s: %v", len(found), folder, err)
		}
	}
	return found
}

func manual(t *testing.T) map[string]string {
	return texts(t, `\.md$`, "README.md", "CHANGELOG.md", "docs")
}

// The pages of resources and data sources show the files of this folder, so those are validated too.
func TestEverySnippetIsValid(t *testing.T) {
	t.Parallel()
	planned := slices.Collect(maps.Values(guideFiles(t))) // by TestEveryHowToPlans
	for page, text := range manual(t) {
		for _, match := range fenced.FindAllStringSubmatch(text, -1) {
			if slices.Contains(planned, match[2]) {
				continue
			}
			t.Run(strings.TrimPrefix(page, "../"), func(t *testing.T) {
				switch language, snippet := match[1], match[2]; language {
				case "terraform":
					newDesk(t).checkSnippet(snippet)
				case "hcl":
					checkIsExcerpt(t, snippet, `\.hcl$`, "examples/terragrunt")
				case "go":
					checkIsExcerpt(t, snippet, `\.go$`, "internal/cluster")
				case "sh", "shell":
					if out, err := exec.CommandContext(t.Context(), "sh", "-n", "-c", snippet).CombinedOutput(); err != nil {
						t.Errorf("%s%s", snippet, out)
					}
				case "text":
				default:
					t.Errorf("nothing checks a snippet in %q:\n%s", language, snippet)
				}
			})
		}
	}
}

// checkSnippet takes one that has no block for arguments of a cluster.
func (d desk) checkSnippet(snippet string) {
	if !wholeBlock.MatchString(snippet) {
		snippet = prodWith(snippet)
	} else if strings.HasPrefix(snippet, "list ") {
		d.check(d.Write("main.tfquery.hcl", []byte(snippet)))
		snippet = `provider "bay" {}`
	}
	d.Log(snippet)
	for shown, text := range surroundings {
		if !strings.Contains(snippet, shown) {
			snippet += "\n" + text
		}
	}
	d.check(d.Write("main.tf", []byte(snippet)))
	d.check(d.Write("web.yaml", simtest.Must(os.ReadFile("../internal/service/manifest/testdata/reference.yaml"))(d.T)))
	d.getModules(snippet)
	d.checkValid()
}

// getModules installs the module that the manual's configurations call.
func (d desk) getModules(configuration string) {
	if strings.Contains(configuration, `module "`) {
		d.check(os.CopyFS(filepath.Join(d.Dir, "modules", "production"), os.DirFS("production")))
		d.terraform("get")
	}
}

// checkIsExcerpt is for a language in which the files of a folder are what is tested.
func checkIsExcerpt(t *testing.T, snippet, files, folder string) {
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	for _, text := range texts(t, files, folder) {
		if strings.Contains(words(text), words(snippet)) {
			return
		}
	}
	t.Errorf("%s lacks:\n%s", folder, snippet)
}

func TestEveryLinkAndMakeTargetExists(t *testing.T) {
	pages, makefile := manual(t), string(simtest.Must(os.ReadFile("../GNUmakefile"))(t))
	maps.Copy(pages, texts(t, `/README\.md$`, "tools"))
	for page, text := range pages {
		for _, match := range makeTarget.FindAllStringSubmatch(text, -1) {
			if !strings.Contains(makefile, "\n"+match[1]+":") {
				t.Errorf("%s names the target %s, which the makefile lacks", page, match[1])
			}
		}
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil || (match[2] != "" && !hasAnchor(pages[target], match[2])) {
				t.Errorf("%s has the dead link %s", page, match[0])
			}
		}
	}
}

func hasAnchor(page, anchor string) bool {
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		if match[2] == anchor || strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}

func TestTroubleshootingQuotesRealMessages(t *testing.T) {
	var source strings.Builder
	for file, text := range texts(t, `\.(go|sh)$`, "internal") {
		if !strings.HasSuffix(file, "_test.go") {
			source.WriteString(text)
		}
	}
	page := manual(t)["../docs/guides/troubleshooting.md"]
	quotes := regexp.MustCompile("(?m)^\\| `([^`]+)`").FindAllStringSubmatch(page, -1)
	if len(quotes) == 0 {
		t.Fatal("the page quotes no message")
	}
	for _, quote := range quotes {
		for part := range strings.SplitSeq(quote[1], "...") {
			if !strings.Contains(source.String(), strings.TrimSpace(part)) {
				t.Errorf("the provider never says %q", part)
			}
		}
	}
}
