package spec

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// Private has a spec's free text, which is sensitive.
type Private struct {
	Files            []File   `json:"files"`
	PreJoinCommands  []string `json:"pre_join_commands"`
	PostJoinCommands []string `json:"post_join_commands"`
	// Texts have left Folded in their places, so that merge can keep or drop each.
	Texts map[string]string `json:"texts"`
}

// Folded stands for the one of Private.Texts that has the same key.
const Folded = "(in private.texts)"

// OptionLabels hold command lines.
var OptionLabels = []string{KubeletOptions, APIServerOptions, ControllerOptions, SchedulerOptions, KubeProxyOptions}

var secretKind = regexp.MustCompile(`\bkind["']?\s*:\s*["']?Secret\b`)

// Foldable reports whether a label, or a field of a custom driver, may belong in Private.Texts.
func Foldable(key string) bool { return key == "manifest" || slices.Contains(OptionLabels, key) }

// Folds reports whether it does. Most manifests are public, and modules output them as such.
func Folds(key, text string) bool {
	return Foldable(key) && text != Folded && (key != "manifest" || secretKind.MatchString(text))
}

// Unfolded returns the template with its free text in place. What merge has laid over a spec wins.
func (t Template) Unfolded() Template {
	p := lo.FromPtr(t.Private)
	t.Files, t.PreJoinCommands, t.PostJoinCommands = over(t.Files, p.Files), over(t.PreJoinCommands, p.PreJoinCommands), over(t.PostJoinCommands, p.PostJoinCommands)
	t.Labels = lo.MapValues(t.Labels, p.unfold)
	if d := lo.FromPtr(t.NetworkDriverSpec); d.Custom != nil {
		c := *d.Custom
		c.Manifest = p.unfold(lo.FromPtr(d.Private).unfold(c.Manifest, "manifest"), "manifest")
		d.Custom, t.NetworkDriverSpec = &c, &d
	}
	return t
}

func (p Private) unfold(value, key string) string {
	return strings.ReplaceAll(value, Folded, cmp.Or(p.Texts[key], Folded))
}

func over[T any](upper, lower []T) []T { return lo.Ternary(upper != nil, upper, lower) }

// unfolded reports whether a text is whole, and refuses it if a part is still folded.
func (v *validator) unfolded(at Path, text string) (whole bool) {
	if whole = !strings.Contains(text, Folded); !whole {
		v.Errorf(at, "Incomplete spec", "%s comes from a spec, but without its field private, which has the text. "+
			"Hand on the whole spec, through variables of type any, or read the argument of its resource instead.", at)
	}
	return whole
}
