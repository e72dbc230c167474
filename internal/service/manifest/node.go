package manifest

import "go.yaml.in/yaml/v3"

// maxExpansion is about how many bytes aliases may add to a manifest.
const maxExpansion = 1 << 20

// expansion measures what aliases add without expanding them. Trees within
// maxExpansion have no cycles, so the rest of the package follows aliases freely.
type expansion struct {
	sizes map[*yaml.Node]int
	added int
}

func (e *expansion) measure(n *yaml.Node) int {
	if e.added > maxExpansion {
		return 0
	}
	if n.Kind == yaml.AliasNode {
		size, ended := e.sizes[n.Alias]
		if !ended {
			size = maxExpansion + 1
		}
		e.added += size
		return size
	}
	size := len(n.Value) + len(", ")
	for _, child := range n.Content {
		size += e.measure(child)
	}
	if n.Anchor != "" {
		e.sizes[n] = size
	}
	return size
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// entry is a key of a mapping with its value.
type entry struct {
	key   string
	line  int
	value *yaml.Node
	// repeated means that the mapping had the key before.
	repeated bool
}

// entries lists a mapping's own keys, then those it lacks of the mappings merged with "<<".
func entries(n *yaml.Node) []entry { return appendEntries(nil, n, map[string]bool{}) }

// appendEntries skips the keys that an earlier mapping has taken, so nested merges need one pass.
func appendEntries(list []entry, n *yaml.Node, taken map[string]bool) []entry {
	if n.Kind != yaml.MappingNode {
		return list
	}
	own := map[string]bool{}
	var merged []*yaml.Node
	for i := 0; i+1 < len(n.Content); i += 2 {
		key, value := resolve(n.Content[i]), resolve(n.Content[i+1])
		switch isMerge := key.ShortTag() == "!!merge"; {
		case isMerge && value.Kind == yaml.MappingNode:
			merged = append(merged, value)
		case isMerge && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case own[key.Value] || !taken[key.Value]:
			list = append(list, entry{key.Value, key.Line, value, own[key.Value]})
			own[key.Value], taken[key.Value] = true, true
		}
	}
	for _, source := range merged {
		list = appendEntries(list, resolve(source), taken)
	}
	return list
}

// lookup returns the node at a path of keys, or a null one.
func lookup(n *yaml.Node, path ...string) *yaml.Node {
	if len(path) == 0 {
		return n
	}
	for _, e := range entries(n) {
		if e.key == path[0] {
			return lookup(e.value, path[1:]...)
		}
	}
	return &yaml.Node{Kind: yaml.ScalarNode}
}
