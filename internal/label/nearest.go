package label

import (
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// slipLetters is how many letters of a name there are for each that a slip of the pen may change.
const slipLetters = 6

var separators = strings.NewReplacer("_", "", "-", "")

// Nearest returns the known name that is most like the given one, and whether that is near enough to be what was meant.
func Nearest(name string, known []string) (nearest string, meant bool) {
	plain := func(text string) string { return separators.Replace(strings.ToLower(text)) }
	distance := func(other string) int { return levenshtein.Distance(plain(name), plain(other), nil) }
	nearest = slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	return nearest, distance(nearest) <= min(1+len(nearest)/slipLetters, 4)
}
