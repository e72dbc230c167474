package label

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/google/shlex"
	"github.com/samber/lo"
)

// Flag is one command-line option of a program.
type Flag struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

var flagName = regexp.MustCompile(`^--?([a-zA-Z][a-zA-Z0-9_-]*)$`)

// ParseFlags reads "--a=1 --b 2 --c" with a shell's quoting, and none of its
// expansions. A flag without a value is true.
func ParseFlags(text string) ([]Flag, error) {
	words, err := shlex.Split(text)
	if err != nil {
		return nil, errors.New("a quote is left open or a backslash ends the text; close or remove it")
	}
	if commentHidesFlag(text) {
		return nil, errors.New("a # after a flag makes a comment of the rest of its line, with the flags there; remove it, quote it, or give the comment a line of its own")
	}
	var flags []Flag
	for i := 0; i < len(words); i++ {
		word, value, hasValue := strings.Cut(words[i], "=")
		name := flagName.FindStringSubmatch(word)
		switch {
		case name == nil:
			return nil, fmt.Errorf("%q is not a flag; write each as --name=value", words[i])
		case hasValue:
		case i+1 < len(words) && !strings.HasPrefix(words[i+1], "-"):
			i++
			value = words[i]
		default:
			value = "true"
		}
		if strings.ContainsFunc(value, unicode.IsControl) {
			return nil, fmt.Errorf("the value of %s has a line break or another control character; remove it", word)
		}
		// Kubernetes' programs read an underscore as a hyphen.
		flags = append(flags, Flag{Name: strings.ReplaceAll(name[1], "_", "-"), Value: value})
	}
	return flags, nil
}

var flagInComment = regexp.MustCompile(`[#\s]--[a-zA-Z]`)

// commentHidesFlag reports whether a line has flags both before and after the start of its comment.
func commentHidesFlag(text string) bool {
	for line := range strings.Lines(text) {
		words, err := shlex.Split(line)
		if err != nil || len(words) == 0 {
			continue
		}
		// The comment begins at the first # without which, and all after it, the words are the same.
		for i, r := range line {
			if r != '#' {
				continue
			}
			if before, _ := shlex.Split(line[:i]); slices.Equal(before, words) {
				if flagInComment.MatchString(line[i:]) {
					return true
				}
				break
			}
		}
	}
	return false
}

// formatFlags is the inverse of ParseFlags.
func formatFlags(flags []Flag) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, `'`, `\'`, " ", `\ `)
	words := lo.Map(flags, func(f Flag, _ int) string { return "--" + f.Name + "=" + escape.Replace(f.Value) })
	return strings.Join(words, " ")
}
