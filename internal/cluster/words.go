package cluster

import (
	"fmt"
	"strings"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/converge"
	"terraform.local/local/terraform-provider-bay/internal/pki"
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

func lineEach(nodes []spec.Node, line func(spec.Node) converge.Change) converge.Changes {
	lines := make(converge.Changes, len(nodes))
	for i, node := range nodes {
		lines[i] = line(node)
	}
	return lines
}

// ending says when a certificate ends, or did.
func ending(term pki.Term, now time.Time) string {
	if term.End.Before(now) {
		return "expired on " + term.End.Format(time.DateOnly)
	}
	return "will expire on " + term.End.Format(time.DateOnly)
}
