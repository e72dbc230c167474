package cluster

import (
	"fmt"
	"slices"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/converge"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/pki"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// A rotation takes one apply for each stage, and each replaces every node. Terraform
// saves nothing of an apply that is killed, so the new keys must be in a saved
// state before any node depends on them.

// stage is the move of the keys that one apply makes. The zero one makes none.
type stage struct {
	words string
	move  func(keys engine.Keys, next engine.Authorities) engine.Keys
}

// trustStamp names the authorities that sign, and after a slash those trusted beside them.
func trustStamp(keys engine.Keys) string { return keys.ID() + "/" + keys.Also.ID() }

// standIn takes the place, in a plan, of authorities that the apply will make.
func standIn(brought engine.Authorities) engine.Authorities {
	if brought.CanSign() {
		return brought
	}
	return engine.Authorities{CA: pki.Pair{Public: "not made yet"}}
}

// rotation returns the stage that is asked for, if the cluster is ready for it.
func (c *comparison) rotation(keys engine.Keys) stage {
	want := c.want.Settings.Rotation
	same := want.Name == keys.Rotation
	var next stage
	switch {
	case !c.record.Served, same && (keys.Stage == "" || keys.Stage == want.Stage), want.Name == "" && keys.Stage == "":
		return stage{}
	case keys.Stage == "" && want.Stage == spec.StageTrust:
		next = stage{"make new authorities, and trust them beside the old", func(k engine.Keys, next engine.Authorities) engine.Keys {
			k.Also, k.Rotation, k.Stage = next, want.Name, spec.StageTrust
			return k
		}}
	case keys.Stage == spec.StageTrust && want.Name == "":
		next = stage{"give up the new authorities", func(k engine.Keys, _ engine.Authorities) engine.Keys {
			k.Also, k.Rotation, k.Stage = engine.Authorities{}, "", ""
			return k
		}}
	case same && keys.Stage == spec.StageTrust && want.Stage == spec.StageSign:
		next = stage{"sign with the new authorities", func(k engine.Keys, _ engine.Authorities) engine.Keys {
			k.Authorities, k.Also, k.Stage = k.Also, k.Authorities, spec.StageSign
			return k.WithoutClients()
		}}
	case same && keys.Stage == spec.StageSign && want.Stage == spec.StageComplete:
		next = stage{"stop trusting the old authorities, and every certificate and token from them", func(k engine.Keys, _ engine.Authorities) engine.Keys {
			k.Also, k.Stage = engine.Authorities{}, ""
			return k
		}}
	default:
		c.obstruct("go to that stage of ca_rotation", misstep(keys))
		return stage{}
	}
	if !c.can(converge.Disruption(next.words, ""), c.whyNotNextStage(keys, next.move(keys, standIn(c.want.Brought.Next)))) {
		return stage{}
	}
	return next
}

func misstep(keys engine.Keys) string {
	if keys.Stage == "" {
		return `A rotation begins with stage = "trust", and takes one apply for each of trust, sign and complete.`
	}
	following := map[string]string{spec.StageTrust: spec.StageSign, spec.StageSign: spec.StageComplete}[keys.Stage]
	return fmt.Sprintf("The rotation %q is at the stage %s. Keep it there, or go on to %s.", keys.Rotation, keys.Stage, following)
}

// whyNotNextStage says why the keys cannot go from one stage to the next yet, or nothing.
func (c *comparison) whyNotNextStage(from, to engine.Keys) string {
	beginning := from.Stage == ""
	if !c.canSign(to.Authorities) || (beginning && c.want.Settings.KeyStorage == spec.KeysWithUser && !c.want.Brought.Next.CanSign()) {
		return "It lacks the keys for that. Give the old ones in keys_wo, and the new ones in next_keys_wo."
	}
	behind := where(c.present(), func(n spec.Node) bool {
		stamp := c.server(n).Metadata[trustKey]
		if beginning || to.Rotation == "" {
			// Whatever else a node trusts, it must not have a certificate from that.
			return c.broken(n) == "" && stamp != "" && !strings.HasPrefix(stamp, to.ID()+"/")
		}
		return c.broken(n) == "" && !slices.Contains([]string{trustStamp(from), trustStamp(to)}, stamp)
	})
	if len(behind) > 0 {
		return "Node " + behind[0].Name + " is at another stage. Apply the stage that was last begun until it succeeds. If no plan shows that node, name it in rebuild."
	}
	return ""
}
