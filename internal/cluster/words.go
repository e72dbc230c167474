package cluster

import (
	"fmt"
	"slices"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// linesShown bounds a list in a message.
const linesShown = 10

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func wordsIf(n int, format, noun string) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(format, count(n, noun))
}

func bullets(lines []string) string {
	text := "\n  - " + strings.Join(lines[:min(len(lines), linesShown)], "\n  - ")
	if more := len(lines) - linesShown; more > 0 {
		text += fmt.Sprintf("\n  - and %d more", more)
	}
	return text
}

func joinLines(lines []string) string {
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
}

func lineEach(nodes []spec.Node, words func(spec.Node) string) string {
	lines := make([]string, len(nodes))
	for i, node := range nodes {
		lines[i] = words(node)
	}
	return strings.Join(lines, "\n")
}
