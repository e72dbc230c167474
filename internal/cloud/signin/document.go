package signin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// node is a value in a YAML or JSON file, with its line and its text as written: a password of 0123 is no number.
// The zero node is an absent one. No error here quotes a value, since the files hold passwords.
type node struct {
	yaml *yaml.Node
	path string
	key  string
}

func parse(path string, data []byte) (node, error) {
	root := node{path: path, key: "the document"}
	data, _, err := transform.Bytes(transform.Chain(textunicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	if err != nil {
		return root, fmt.Errorf("%s is not UTF-8: save it as UTF-8", path)
	}
	// The YAML parser refuses some of JSON's escapes.
	if filepath.Ext(path) == ".json" && json.Valid(data) {
		var value any
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		err := decoder.Decode(&value)
		return root.child(root.key, jsonNode(value)), err
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil && strings.Contains(err.Error(), "unknown anchor"): // the parser's only message that quotes the file
			return root, fmt.Errorf("%s has a value that starts with * and names no anchor: put it in quotes", path)
		case err != nil:
			return root, fmt.Errorf("%s is not valid YAML or JSON (%w): indent with spaces, not tabs or no-break spaces, "+
				"quote values with punctuation, remove any Markdown fence or // comment, and save it as UTF-8", path, err)
		case root.child(root.key, document.Content[0]).absent():
		case !root.absent():
			return root, fmt.Errorf("%s, line %d, starts a second document: put all clouds under one clouds key", path, document.Line)
		default:
			root.yaml = document.Content[0]
		}
	}
}

// jsonNode stands in for yaml.Node.Encode, which fails on some strings of several lines.
func jsonNode(value any) *yaml.Node {
	var content []*yaml.Node
	switch value := value.(type) {
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	case []any:
		for _, item := range value {
			content = append(content, jsonNode(item))
		}
		return &yaml.Node{Kind: yaml.SequenceNode, Content: content}
	case map[string]any:
		for key, item := range value {
			content = append(content, jsonNode(key), jsonNode(item))
		}
		return &yaml.Node{Kind: yaml.MappingNode, Content: content}
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: fmt.Sprint(value)}
}

func (n node) child(key string, y *yaml.Node) node {
	if y.Kind == yaml.AliasNode {
		y = y.Alias
	}
	return node{y, n.path, key}
}

func (n node) absent() bool { return n.yaml == nil || n.yaml.Tag == "!!null" }

func (n node) is(kind yaml.Kind) bool { return n.yaml != nil && n.yaml.Kind == kind }

func (n node) String() string {
	if n.yaml.Line == 0 {
		return n.key + " in " + n.path
	}
	return fmt.Sprintf("%s in %s, line %d", n.key, n.path, n.yaml.Line)
}

// items are the members of a list. Anything else stands for a list of one.
func (n node) items() []node {
	if n.absent() {
		return nil
	}
	if !n.is(yaml.SequenceNode) {
		return []node{n}
	}
	items := make([]node, len(n.yaml.Content))
	for i, y := range n.yaml.Content {
		items[i] = n.child(n.key, y)
	}
	return items
}

// fields decodes a mapping. A struct would not do: a setting has several spellings, and its line is needed.
func (n node) fields() (map[string]node, error) {
	if n.absent() {
		return nil, nil
	}
	var decoded map[string]yaml.Node
	if err := n.yaml.Decode(&decoded); err != nil {
		var key string
		var line, first int
		if _, err := fmt.Sscanf(err.Error(), "yaml: unmarshal errors:\n line %d: mapping key %q already defined at line %d", &line, &key, &first); err == nil {
			return nil, fmt.Errorf("%s, line %d, repeats the key of line %d: keep one", n.path, line, first)
		}
		return nil, fmt.Errorf("%s, must hold keys and values: check the indentation, and the space after each colon", n)
	}
	fields := map[string]node{}
	for _, key := range slices.Sorted(maps.Keys(decoded)) {
		value := decoded[key]
		// YAML takes a no-break space for part of the key, which would hide the setting.
		if strings.ContainsFunc(key, func(r rune) bool { return !unicode.IsPrint(r) }) {
			return nil, fmt.Errorf("%s, has a no-break space or an invisible character: retype it with plain spaces", node{&value, n.path, "a key"})
		}
		fields[key] = n.child(key, &value)
	}
	return fields, nil
}

var curlyQuoted = regexp.MustCompile(`^[‘“„].*[’”“]$`)

func (n node) setting() (setting, error) {
	if n.absent() {
		return setting{}, nil
	}
	// An unquoted password that starts with ! parses as a tag, and one that starts with { or [ as a collection.
	if !n.is(yaml.ScalarNode) || (n.yaml.Style&yaml.TaggedStyle != 0 && n.yaml.Tag != "!!str") {
		return setting{}, fmt.Errorf("%s, must be a single value: put it in quotes if it starts with punctuation", n)
	}
	if n.yaml.Style == 0 && curlyQuoted.MatchString(n.yaml.Value) {
		return setting{}, fmt.Errorf("%s, is in curly quotes: use straight ones, around the curly ones if those belong to the value", n)
	}
	return setting{n.yaml.Value, n.String(), fromFile}, nil
}
