package signin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/samber/lo"
	"go.yaml.in/yaml/v3"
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

// readSection returns the entries under one top-level key.
func readSection(path string, data []byte, key string) (map[string]node, error) {
	root, err := parse(path, data)
	if err != nil {
		return nil, err
	}
	top, err := root.fields()
	if err != nil {
		return nil, err
	}
	return top[key].fields()
}

func parse(path string, data []byte) (node, error) {
	root := node{path: path, key: "the document"}
	// The YAML parser rejects some of JSON's escapes, which encoding/json does not write.
	if text, _, _ := transform.Bytes(textunicode.BOMOverride(transform.Nop), data); isJSON(path) && utf8.Valid(text) && json.Valid(text) {
		var value any
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		_ = decoder.Decode(&value)
		data, _ = json.Marshal(value)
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

func isJSON(path string) bool { return filepath.Ext(path) == ".json" }

func (n node) child(key string, y *yaml.Node) node {
	if y.Kind == yaml.AliasNode {
		y = y.Alias
	}
	return node{y, n.path, key}
}

func (n node) absent() bool { return n.yaml == nil || n.yaml.Tag == "!!null" }

func (n node) is(kind yaml.Kind) bool { return n.yaml != nil && n.yaml.Kind == kind }

func (n node) String() string {
	if isJSON(n.path) { // parse has lost its lines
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
	return lo.Map(n.yaml.Content, func(y *yaml.Node, _ int) node { return n.child(n.key, y) })
}

// fields decodes a mapping. A struct would not do: a setting has several spellings, and its line is needed.
func (n node) fields() (map[string]node, error) {
	if n.absent() {
		return nil, nil
	}
	var decoded map[string]yaml.Node
	if err := n.yaml.Decode(&decoded); err != nil {
		return nil, fmt.Errorf("%s, must hold keys and values: remove any repeated key, and check the indentation and the space after each colon", n)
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

func (n node) setting() (setting, error) {
	if n.absent() {
		return setting{}, nil
	}
	// An unquoted password that starts with ! parses as a tag, and one that starts with { or [ as a collection.
	if !n.is(yaml.ScalarNode) || (n.yaml.Style&yaml.TaggedStyle != 0 && n.yaml.Tag != "!!str") {
		return setting{}, fmt.Errorf("%s, must be a single value: put it in quotes if it starts with punctuation", n)
	}
	return setting{n.yaml.Value, n.String(), fromFile}, nil
}
