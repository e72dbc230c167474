package label

import (
	"slices"
	"testing"
)

func FuzzFlagsSurviveTheirCanonicalForm(f *testing.F) {
	f.Add(`--a=1 --b "two words" --c --d='$(reboot)' --e=\" --f="#"`)
	f.Fuzz(func(t *testing.T, text string) {
		flags, err := ParseFlags(text)
		if err != nil {
			return
		}
		if again, err := ParseFlags(formatFlags(flags)); err != nil || !slices.Equal(again, flags) {
			t.Fatalf("%q comes back as %q: %v", flags, again, err)
		}
	})
}
