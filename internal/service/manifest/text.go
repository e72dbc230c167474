package manifest

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"terraform.local/local/terraform-provider-bay/internal/service"
)

// document is a tree that should hold one object, or a list of them.
type document struct {
	origin Origin
	root   *yaml.Node
}

func documentOrigin(index int) Origin { return Origin(fmt.Sprintf("document %d", index+1)) }

// documents splits text into trees. It returns none if any is unreadable.
func documents(r *report, text string) []document {
	if len(text) > service.MaxManifestBytes {
		r.errorf(wholeManifest, "Manifest too large", "it has %d bytes, and the limit is %d MiB. Keep only the Service, its endpoints and its workload.",
			len(text), service.MaxManifestBytes>>20)
		return nil
	}
	roots, fault := trees(tidy(text))
	if fault != "" {
		r.errorf(documentOrigin(len(roots)), "Unreadable manifest", "%s", fault)
		return nil
	}
	var found []document
	aliases := expansion{sizes: map[*yaml.Node]int{}}
	for i, root := range roots {
		if aliases.measure(root); aliases.added > maxExpansion {
			r.errorf(documentOrigin(i), "Manifest too large",
				"YAML aliases (*name) refer to themselves or repeat more than %d MiB. Write the values out.", maxExpansion>>20)
			return nil
		}
		found = append(found, document{documentOrigin(i), root})
	}
	return found
}

// trees returns the documents before the first fault, and that fault's cause and remedy.
func trees(text string) (roots []*yaml.Node, fault string) {
	values, jsonErr := jsonTrees(text)
	if jsonErr == nil {
		return values, ""
	}
	roots, err := yamlTrees(text)
	switch {
	case err == nil:
		return roots, ""
	case jsonStart.MatchString(text) && !strings.Contains(text, "\n---"):
		return values, jsonErr.Error() + ". Mend the brackets, commas and quotes there, and remove any comment."
	default:
		return roots, explainSyntax(text, err)
	}
}

func yamlTrees(text string) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var n yaml.Node
		if err := decoder.Decode(&n); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return roots, err
		}
		roots = append(roots, n.Content...)
	}
}

// Joined files have byte-order marks in the middle, and text copied from a web
// page has spaces that YAML takes for letters. No value that is read can hold either.
var invisibles = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "", "\u200b", "", "\u00a0", " ")

// tidy undoes what editors and heredocs do to text, and keeps its line numbers.
func tidy(text string) string {
	lines := strings.Split(invisibles.Replace(strings.TrimRight(text, "\x1a\x00")), "\n")
	margin := len(text)
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " \t")
		if rest := strings.TrimLeft(lines[i], " "); rest != "" && rest[0] != '#' {
			margin = min(margin, len(lines[i])-len(rest))
		}
	}
	// "---" separates documents only in the first column.
	for i, line := range lines {
		lines[i] = line[min(margin, len(line)-len(strings.TrimLeft(line, " "))):]
	}
	return strings.Join(lines, "\n")
}

var (
	tabIndent = regexp.MustCompile(`(?m)^ *\t`)
	jsonStart = regexp.MustCompile(`^\s*(//|/\*|[{\[][\s{\[]*["/])`)
)

func explainSyntax(text string, err error) string {
	cause := strings.TrimPrefix(err.Error(), "yaml: ")
	// The only message of the parser that quotes the text, which may be a password.
	if strings.Contains(cause, "unknown anchor") {
		return "a value begins with *, but no anchor has that name. Put the value in quotes, or define the anchor."
	}
	if strings.Contains(text, "\x00") {
		return "the text has NUL bytes, as UTF-16 does. Save the file as UTF-8."
	}
	if strings.Contains("\n"+text, "\n```") {
		return "the text has a Markdown code fence. Remove the lines that begin with ```."
	}
	if at := tabIndent.FindStringIndex(text); at != nil {
		return fmt.Sprintf("%s. Mend the syntax there; line %d is indented with a tab, where YAML needs spaces.", cause, 1+strings.Count(text[:at[0]], "\n"))
	}
	return cause + ". Mend the indentation, colons and quotes at or after that place."
}
