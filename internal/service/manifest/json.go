package manifest

import (
	"encoding/json"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// jsonTrees reads a stream of JSON values, if text is one. The YAML parser would
// refuse several values in a row, as jq prints them, and some of JSON's escapes.
// With an error come the values that were whole before it.
func jsonTrees(text string) ([]*yaml.Node, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	stream := &yaml.Node{}
	open := []*yaml.Node{stream}
	line, read := 1, 0
	for len(open) > 1 || strings.TrimSpace(text[read:]) != "" {
		token, err := decoder.Token()
		if err != nil || len(open) > maxDepth {
			whole := len(stream.Content) - min(len(open)-1, 1)
			// The decoder's own message quotes the text.
			return stream.Content[:whole], fmt.Errorf("the JSON breaks off or goes wrong at or just after line %d", line)
		}
		end := int(decoder.InputOffset())
		line, read = line+strings.Count(text[read:end], "\n"), end
		if token == json.Delim('}') || token == json.Delim(']') {
			open = open[:len(open)-1]
			continue
		}
		n, parent := jsonNode(token), open[len(open)-1]
		n.Line = line
		parent.Content = append(parent.Content, n)
		if n.Kind != yaml.ScalarNode {
			open = append(open, n)
		}
	}
	return stream.Content, nil
}

// maxDepth is the YAML parser's own limit.
const maxDepth = 10000

func jsonNode(token json.Token) *yaml.Node {
	switch token {
	case json.Delim('{'):
		return &yaml.Node{Kind: yaml.MappingNode}
	case json.Delim('['):
		return &yaml.Node{Kind: yaml.SequenceNode}
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode}
	}
	if s, ok := token.(string); ok {
		return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: s}
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}
}
