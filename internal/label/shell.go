package label

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Assignments writes values for a shell to source. Single quotes keep every one as text.
func Assignments(variables map[string]string) []byte {
	var text []byte
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		text = fmt.Appendf(text, "%s='%s'\n", name, strings.ReplaceAll(variables[name], `'`, `'\''`))
	}
	return text
}
