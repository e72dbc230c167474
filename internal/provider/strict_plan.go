package provider

import (
	"context"
	"crypto/sha256"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// planStrict plans each strict argument as the state spells it if that means the same, and else as it
// is configured. It reports whether the plan must be an update.
func planStrict(req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) (edited bool) {
	var reported diag.Diagnostics // by validation
	planned, configured, stored := attributesOf(resp.Plan.Raw), attributesOf(req.Config.Raw), attributesOf(req.State.Raw)
	was, now, late := typedAttributes(req.State.Raw, &reported), typedAttributes(req.Config.Raw, &reported), lateArguments(req)
	kind, _ := resp.Plan.Schema.Type().TerraformType(context.Background()).(tftypes.Object)
	for name, value := range configured {
		switch {
		case strictArguments[name] == nil:
		case value.IsNull():
			planned[name] = tftypes.NewValue(kind.AttributeTypes[name], nil)
		case req.State.Raw.IsNull():
			planned[name] = value
		case !slices.Contains(late, name) && now[name].Equal(was[name]):
			planned[name] = stored[name]
		default:
			planned[name], edited = value, edited || !value.Type().Equal(stored[name].Type())
		}
	}
	resp.Plan.Raw = tftypes.NewValue(kind, planned)
	if req.State.Raw.IsNull() || edited {
		return true
	}
	for name, value := range typedAttributes(resp.Plan.Raw, &reported) {
		// What the framework has made unknown is an output.
		if (value.IsKnown() || !configured[name].IsKnown()) && !value.Equal(was[name]) {
			return true
		}
	}
	return false
}

// lateArguments returns those that are not known, or were not in the last plan from this state. That
// plan had them as they are configured, and Terraform wants the same types from the one that it repeats.
func lateArguments(req resource.ModifyPlanRequest) []string {
	var id string
	if req.State.Raw.IsNull() || attributesOf(req.State.Raw)["id"].As(&id) != nil {
		return nil
	}
	var now, last struct {
		State [sha256.Size]byte
		Late  []string
	}
	for name, value := range attributesOf(req.Config.Raw) {
		if !value.IsFullyKnown() {
			now.Late = append(now.Late, name)
		}
	}
	now.State = sha256.Sum256([]byte(req.State.Raw.String()))
	if name := id + ".late"; now.Late != nil {
		writeMemo(name, now)
	} else if readMemo(name, &last) && last.State == now.State {
		return last.Late
	}
	return now.Late
}
