package provider

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// A plan takes each value that is not known yet to stay as it is, and gives what that disrupts
// as a known attribute. Terraform plans again during the apply, and stops if a known value has changed.

// decodeAssuming is decode with the state's value for each that is not known.
func decodeAssuming[T any](config, state tftypes.Value, diags *diag.Diagnostics) T {
	assumed, unknown := foldedAttributes(config, diags)
	was, _ := foldedAttributes(state, diags)
	for _, at := range unknown {
		assume(assumed, was, at)
	}
	return fromPlain[T](assumed, diags)
}

// assume takes a list whole, as its items have no names to go by.
func assume(config, state map[string]any, at spec.Path) {
	key := at[0]
	was, had := state[key]
	if inner, isObject := config[key].(map[string]any); isObject && len(at) > 1 {
		wasInner, _ := was.(map[string]any)
		assume(inner, wasInner, at[1:])
	} else if config[key] = was; !had {
		delete(config, key)
	}
}

// concerning leaves out the unknown values in those arguments.
func concerning(unknown spec.Unknowns, except ...string) spec.Unknowns {
	return slices.DeleteFunc(slices.Clone(unknown), func(at spec.Path) bool { return slices.Contains(except, at[0]) })
}

// planMemo lets the second plan say in its own words why the apply stops. Terraform tells it nothing of the
// first, and would blame the provider. Without it the apply stops all the same, so no failure to keep it matters.
type planMemo struct {
	// Observation tells the memo of this run from that of another.
	Observation [sha256.Size]byte
	Disruptions []reconcile.Key
}

func memoFile(name string) string {
	if cacheFolder() == "" {
		return ""
	}
	return filepath.Join(cacheFolder(), "plans", url.PathEscape(name))
}

func writeMemo(name string, memo any) {
	text, _ := json.Marshal(memo) // plain data cannot fail
	if file := memoFile(name); file != "" && os.MkdirAll(filepath.Dir(file), 0o700) == nil {
		_ = os.WriteFile(file, text, 0o600)
	}
}

func readMemo(name string, into any) bool {
	text, err := os.ReadFile(memoFile(name))
	return err == nil && json.Unmarshal(text, into) == nil
}

func observationSum(ctx context.Context, private privateState) [sha256.Size]byte {
	data, _ := private.GetKey(ctx, observationKey)
	return sha256.Sum256(data)
}

// leaveMemo is for a plan with unknown values.
func leaveMemo(ctx context.Context, id string, private privateState, changes reconcile.Changes) {
	writeMemo(id, planMemo{observationSum(ctx, private), changes.Disruptions().Keys()})
}

// takeMemo returns what a plan with unknown values has shown, if this is the one that Terraform repeats for it.
func takeMemo(ctx context.Context, id string, private privateState, refreshed bool) (memo planMemo, found bool) {
	if found = readMemo(id, &memo); found {
		_ = os.Remove(memoFile(id))
	}
	return memo, found && !refreshed && memo.Observation == observationSum(ctx, private)
}

// holdTo fails unless the changes disrupt just what was shown.
func (m planMemo) holdTo(changes reconcile.Changes, of string, diags *diag.Diagnostics) {
	const remedy = "\n\nNothing was changed in it. Plan again: the values are known now. If they are new in every run, apply first what they come from, with -target."
	disruptions := changes.Disruptions()
	if more := disruptions.Beyond(m.Disruptions); len(more) > 0 {
		diags.AddError("The change of "+of+" needs a new plan", "With the values that the plan did not know, the apply would also:"+bullets(more.Lines())+remedy)
	} else if slices.ContainsFunc(m.Disruptions, func(shown reconcile.Key) bool { return !slices.Contains(disruptions.Keys(), shown) }) {
		diags.AddError("The change of "+of+" needs a new plan", "With the values that the plan did not know, the apply would not do all that the plan has shown."+remedy)
	}
}

// announce is for a plan whose attribute changes does not show its disruptions, with their reasons.
func announce(changes reconcile.Changes, of string, diags *diag.Diagnostics) {
	if disruptions := changes.Disruptions(); len(disruptions) > 0 {
		diags.AddWarning("This plan disrupts "+of, "The apply will:"+bullets(disruptions.Lines()))
	}
}

// bullets leaves no line out, as these are what the user approves.
func bullets(lines []string) string { return "\n  - " + strings.Join(lines, "\n  - ") }
