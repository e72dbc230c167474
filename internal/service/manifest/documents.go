package manifest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	sigsyaml "sigs.k8s.io/yaml"

	"terraform.local/local/terraform-provider-bay/internal/service"
)

// maxAliasBytes limits what YAML aliases repeat. The library limits only the number of nodes.
const maxAliasBytes = 1 << 20

var errSeparator = errors.New("documents are not separated properly. Put --- alone on a line between them, and save the file with LF or CRLF line endings")

// document is one object or a list of them.
type document struct {
	origin Origin
	json   []byte
	// tree is the YAML source, for lint. It is empty for JSON that is not also YAML.
	tree yaml.Node
	// offset is the number of lines before the tree's first.
	offset int
}

// documents splits text and converts it to JSON as kubectl does. It returns nothing after an error.
func documents(r *report, text string) (all []document) {
	if len(text) > service.MaxManifestBytes {
		r.errorf(wholeManifest, "Manifest too large", "it has %d bytes, and the limit is %d MiB. Keep only the Service, its endpoints and its workload.",
			len(text), service.MaxManifestBytes>>20)
		return nil
	}
	reader := utilyaml.NewYAMLReader(bufio.NewReader(unicode.UTF8BOM.NewDecoder().Reader(strings.NewReader(text))))
	next := func() Origin { return Origin(fmt.Sprintf("document %d", len(all)+1)) }
	for offset, budget := 0, maxAliasBytes; ; {
		source, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return all
		} else if err != nil {
			r.errorf(next(), "Unreadable manifest", "%s.", errSeparator)
			return nil
		}
		tree, values, err := toJSON(source, offset, &budget)
		for _, value := range values {
			all = append(all, document{next(), value, tree, offset})
		}
		if err != nil {
			r.errorf(next(), "Unreadable manifest", "%s.", err)
			return nil
		}
		offset += bytes.Count(source, []byte("\n")) + 1
	}
}

// toJSON converts the text between two separators. Its errors never quote the text, which may be a Secret.
func toJSON(source []byte, offset int, aliasBudget *int) (tree yaml.Node, values []json.RawMessage, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(source))
	if err = decoder.Decode(&tree); err == nil {
		// YAMLToJSON would drop a second document without a word.
		if err = decoder.Decode(new(yaml.Node)); err == nil {
			return tree, nil, errSeparator
		}
	}
	switch {
	case errors.Is(err, io.EOF):
	case utilyaml.IsJSONBuffer(source) || json.Valid(source):
		values, err = jsonStream(source, offset)
		return yaml.Node{}, values, err
	default:
		return tree, nil, yamlError(err, offset)
	}
	if chargeAliases(&tree, false, aliasBudget); *aliasBudget < 0 {
		return tree, nil, fmt.Errorf("YAML aliases (*name) refer to themselves or repeat more than %d MiB. Write the values out", maxAliasBytes>>20)
	}
	if value, err := sigsyaml.YAMLToJSON(source); err != nil {
		return tree, nil, errors.New("the YAML cannot be converted to JSON. Render any {{ template }}, quote values that begin with punctuation, and use fewer aliases")
	} else if string(value) != "null" {
		values = append(values, value)
	}
	return tree, values, nil
}

// jsonStream reads what the YAML parser refuses of JSON: some escapes, and several values in a row, as jq prints them.
func jsonStream(source []byte, offset int) (values []json.RawMessage, err error) {
	for decoder := json.NewDecoder(bytes.NewReader(source)); ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			end := len(source)
			if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
				end = int(syntax.Offset)
			}
			return values, fmt.Errorf("invalid JSON near line %d. Check the brackets, commas and quotes there, and remove any comment",
				offset+1+bytes.Count(source[:end-1], []byte("\n")))
		}
		values = append(values, value)
	}
}

func yamlError(err error, offset int) error {
	cause, line := strings.TrimPrefix(err.Error(), "yaml: "), 0
	// The parser's only message that quotes the text.
	if strings.HasPrefix(cause, "unknown anchor") {
		return errors.New("a value begins with *, but the document has no such anchor. Put the value in quotes, or define the anchor")
	}
	if _, err := fmt.Sscanf(cause, "line %d:", &line); err == nil {
		_, cause, _ = strings.Cut(cause, ": ")
		cause = fmt.Sprintf("line %d: %s", offset+line, cause)
	}
	return fmt.Errorf("%s. Check the colons and quotes there, use spaces for tabs and no-break spaces, do not indent ---, "+
		"remove any Markdown fence or // comment, and save the file as UTF-8", cause)
}

// chargeAliases takes what aliases repeat from the budget, and stops when that is spent.
func chargeAliases(n *yaml.Node, aliased bool, budget *int) {
	if aliased {
		*budget -= len(n.Value) + len(", ")
	}
	if *budget < 0 {
		return
	}
	if n.Alias != nil {
		chargeAliases(n.Alias, true, budget)
	}
	for _, child := range n.Content {
		chargeAliases(child, aliased, budget)
	}
}
