package label

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestParseGivesOneSpellingForEachValue(t *testing.T) {
	for _, test := range []struct {
		kind       Type
		text, want string
	}{
		{Bool, "True", "true"},
		{Bool, "0", "false"},
		{Number, " 24.0 ", "24"},
		{List, "b, a,,b", "b,a"},
		{CIDR, "10.1.2.3/16", "10.1.0.0/16"},
		{CIDRs, "192.0.2.9/24, 10.0.0.0/8,192.0.2.0/24", "10.0.0.0/8,192.0.2.0/24"},
		{CIDRs, "None", None},
		{CIDRs, "", None},
		{CIDRs, " ,", None},
		{Flags, "# --v=4\n--a=b#c --d='# --e' # why", `--a=b#c --d=#\ --e`},
		{Flags, "--max_pods 20\n -v=4 --quiet --note='a b'", `--max-pods=20 --v=4 --quiet=true --note=a\ b`},
		{String, "  ", ""},
	} {
		if got, err := (Label{Type: test.kind}).Parse(test.text); got != test.want || err != nil {
			t.Errorf("%s %q = %q, %v; want %q", test.kind, test.text, got, err, test.want)
		}
	}
}

func TestParseNamesTheRemedy(t *testing.T) {
	for _, test := range []struct {
		kind         Type
		text, remedy string
	}{
		{Bool, "yes please", "true or false"},
		{Number, "2.5", "whole number"},
		{Number, "1e99", "whole number"},
		{CIDR, "10.0.0.1", "/32"},
		{CIDR, "fd00::/8", "IPv4"},
		{Flags, "--max-pods=50 #why --v=4", "comment"},
		{Flags, "max-pods=3", "--name=value"},
		{Flags, `--a="b`, "quote"},
		{Flags, "--a='b\nc'", "line break"},
		{String, "a\nb", "one line"},
	} {
		if _, err := (Label{Type: test.kind}).Parse(test.text); err == nil || !strings.Contains(err.Error(), test.remedy) {
			t.Errorf("%s %q gave %v, want an error with %q", test.kind, test.text, err, test.remedy)
		}
	}
}

func TestRefusedLabelAcceptsOnlyOff(t *testing.T) {
	refused := Label{Refusal: "do it otherwise"}
	if _, err := refused.Parse("False"); err != nil {
		t.Errorf("off was refused: %v", err)
	}
	if _, err := refused.Parse("nginx"); err == nil || !strings.Contains(err.Error(), "do it otherwise") {
		t.Errorf("on gave %v, want the refusal", err)
	}
}

func TestFlagValuesSurviveTheCanonicalForm(t *testing.T) {
	random, alphabet := rand.New(rand.NewPCG(1, 2)), []rune(`a- ='"\$#(){},:é`+"`")
	for range 2000 {
		flags := make([]Flag, 1+random.IntN(3))
		for i := range flags {
			flags[i].Name = "flag"
			for range random.IntN(8) {
				flags[i].Value += string(alphabet[random.IntN(len(alphabet))])
			}
		}
		if again, err := (Label{Type: Flags}).Parse(formatFlags(flags)); err != nil || again != formatFlags(flags) {
			t.Fatalf("%q is spelt %q the second time, %v", flags, again, err)
		}
		if got, err := ParseFlags(formatFlags(flags)); err != nil || !slices.Equal(got, flags) {
			t.Fatalf("%q came back as %q, %v", flags, got, err)
		}
	}
}
