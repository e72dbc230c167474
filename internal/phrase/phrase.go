// Package phrase has the pieces that messages are made of.
package phrase

import (
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"
)

// shown bounds a list in a message.
const shown = 10

// Count returns "1 node" or "2 nodes".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Pending says what a poll still waits for, as in "2 servers to start", or nothing if n is 0.
func Pending(n int, noun, event string) string {
	if n == 0 {
		return ""
	}
	return Count(n, noun) + " " + event
}

// Bullets lists the first lines, to follow a colon.
func Bullets(lines []string) string {
	text := "\n  - " + strings.Join(lines[:min(len(lines), shown)], "\n  - ")
	if more := len(lines) - shown; more > 0 {
		text += fmt.Sprintf("\n  - and %d more", more)
	}
	return text
}

// Expiry says when a certificate ends, or did.
func Expiry(end, now time.Time) string {
	if end.Before(now) {
		return "expired on " + end.Format(time.DateOnly)
	}
	return "will expire on " + end.Format(time.DateOnly)
}

// Some lists the first items, between commas.
func Some[T any](items []T) string {
	text := strings.Join(lo.Map(items[:min(len(items), shown)], func(item T, _ int) string { return fmt.Sprint(item) }), ", ")
	if more := len(items) - shown; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}
