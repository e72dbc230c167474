package signin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// node is a place in a YAML or JSON file. Nodes are read rather than decoded values because they keep their line,
// and their text as written: a password of 0123 or 1e5 is no number. The zero node is an absent one.
type node struct {
	yaml *yaml.Node
	path string
	key  string
}

// decodeText undoes what Windows tools do to a file: a byte order mark, or UTF-16.
func decodeText(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

func parse(path string, data []byte) (node, error) {
	data, err := decodeText(data)
	if err != nil {
		return node{}, fmt.Errorf("%s cannot be decoded: save it as UTF-8: %w", path, err)
	}
	for i, line := range bytes.Split(data, []byte("\n")) {
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return node{}, fmt.Errorf("%s, line %d, is not UTF-8: save the file as UTF-8", path, i+1)
		}
	}

	root := node{path: path, key: "the document"}
	if json.Valid(data) {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		root.yaml, err = jsonNode(decoder, data)
		return root, err
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return node{}, syntaxError(path, data, err)
		case root.child(root.key, document.Content[0]).absent():
		case !root.absent():
			return node{}, fmt.Errorf("%s, line %d, starts a second document: put all clouds under one clouds key", path, document.Line)
		default:
			root.yaml = document.Content[0]
		}
	}
}

func syntaxError(path string, data []byte, err error) error {
	cause := strings.TrimPrefix(err.Error(), "yaml: ")
	// This is the one message that quotes the file, and what it quotes is likely a password that starts with a star.
	if rest, ok := strings.CutPrefix(cause, "unknown anchor '"); ok {
		before, _, _ := bytes.Cut(data, []byte("*"+strings.TrimSuffix(rest, "' referenced")))
		cause = fmt.Sprintf("line %d: a value starts with * but names no anchor", lineAfter(before))
	}
	remedy := "indent with spaces, and put quotes around values with punctuation"
	// Pasting from a web page leaves these, and the parser's message does not point at them.
	for _, stray := range [][2]string{{"\u00a0", "a no-break space"}, {"```", "a Markdown fence"}} {
		if before, _, ok := bytes.Cut(data, []byte(stray[0])); ok {
			remedy = fmt.Sprintf("line %d has %s, which may be the cause", lineAfter(before), stray[1])
		}
	}
	return fmt.Errorf("%s is not valid YAML or JSON (%s): %s", path, cause, remedy)
}

func lineAfter(text []byte) int {
	return bytes.Count(text, []byte("\n")) + 1
}

// jsonNode reads JSON itself, because the YAML parser refuses some of its escapes.
func jsonNode(decoder *json.Decoder, data []byte) (*yaml.Node, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Line: lineAfter(data[:decoder.InputOffset()])}
	switch token {
	case json.Delim('{'):
		n.Kind = yaml.MappingNode
	case json.Delim('['):
		n.Kind = yaml.SequenceNode
	case nil:
		n.Tag = "!!null"
		return n, nil
	default:
		n.Value = fmt.Sprint(token)
		return n, nil
	}
	for decoder.More() {
		child, err := jsonNode(decoder, data)
		if err != nil {
			return nil, err
		}
		n.Content = append(n.Content, child)
	}
	_, err = decoder.Token()
	return n, err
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

// fields are the entries of a mapping, with those that << merges in. Of a repeated key the last counts, as for the client.
func (n node) fields() (map[string]node, error) {
	fields := map[string]node{}
	return fields, n.addFields(fields, map[*yaml.Node]bool{})
}

// addFields keeps what is already there. seen stops a mapping that merges itself.
func (n node) addFields(fields map[string]node, seen map[*yaml.Node]bool) error {
	if n.absent() || seen[n.yaml] {
		return nil
	}
	seen[n.yaml] = true
	if !n.is(yaml.MappingNode) {
		return fmt.Errorf("%s, must hold keys and values: check the indentation, and the space after each colon", n)
	}
	own := map[string]node{}
	var merged []node
	for i := 0; i+1 < len(n.yaml.Content); i += 2 {
		key := n.yaml.Content[i]
		value := n.child(key.Value, n.yaml.Content[i+1])
		if key.Tag == "!!merge" {
			merged = append(merged, value.items()...)
		} else {
			// YAML keeps a no-break space as part of the key, which would hide the setting.
			own[strings.TrimSpace(key.Value)] = value
		}
	}
	maps.Copy(own, fields)
	maps.Copy(fields, own)
	for _, other := range merged {
		if err := other.addFields(fields, seen); err != nil {
			return err
		}
	}
	return nil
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
