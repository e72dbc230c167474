package certs

import (
	"fmt"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/pki"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// A rotation takes one apply for each stage, and each replaces every node. Terraform
// saves nothing of an apply that is killed, so the new keys must be in a saved
// state before any node depends on them.

// stage is the move of the keys that one apply makes.
type stage struct {
	reconcile.Change
	move func(keys engine.Keys, next engine.CAs) engine.Keys
}

// standIn takes the place, in a plan, of CAs that the apply will make.
func standIn(supplied engine.CAs) engine.CAs {
	if supplied.CanSign() {
		return supplied
	}
	return engine.CAs{CA: pki.Pair{Public: "not made yet"}}
}

// rotation returns the stage that is asked for, or nil if there is none or the cluster is not ready for it.
func rotation(p *task.Plan, keys engine.Keys) *stage {
	want := p.Spec.Settings.Rotation
	same, change := want.Name == keys.Rotation, task.Keys.Update("rotation").To(want.Stage).With(reconcile.Destructive)
	var next stage
	switch {
	case !p.State.Provisioned, same && (keys.Stage == "" || keys.Stage == want.Stage), want.Name == "" && keys.Stage == "":
		return nil
	case keys.Stage == "" && want.Stage == spec.StageTrust:
		next = stage{change.As("make new CAs, and trust them beside the old"), func(k engine.Keys, next engine.CAs) engine.Keys {
			k.Also, k.Rotation, k.Stage = next, want.Name, spec.StageTrust
			return k
		}}
	case keys.Stage == spec.StageTrust && want.Name == "":
		next = stage{change.As("give up the new CAs"), func(k engine.Keys, _ engine.CAs) engine.Keys {
			k.Also, k.Rotation, k.Stage = engine.CAs{}, "", ""
			return k
		}}
	case same && keys.Stage == spec.StageTrust && want.Stage == spec.StageSign:
		next = stage{change.As("sign with the new CAs"), func(k engine.Keys, _ engine.CAs) engine.Keys {
			k.CAs, k.Also, k.Stage = k.Also, k.CAs, spec.StageSign
			return k.WithoutClients()
		}}
	case same && keys.Stage == spec.StageSign && want.Stage == spec.StageComplete:
		next = stage{change.As("stop trusting the old CAs, and every certificate and token from them"), func(k engine.Keys, _ engine.CAs) engine.Keys {
			k.Also, k.Stage = engine.CAs{}, ""
			return k
		}}
	default:
		p.Can(change.To("").As("go to that stage of ca_rotation"), misstep(keys))
		return nil
	}
	if !p.Can(next.Change, whyNotYet(p.Cluster, keys, next.move(keys, standIn(p.Spec.WriteOnly.NextKeys)))) {
		return nil
	}
	return &next
}

func misstep(keys engine.Keys) string {
	if keys.Stage == "" {
		return `A rotation begins with stage = "trust", and takes one apply for each of trust, sign and complete.`
	}
	following := map[string]string{spec.StageTrust: spec.StageSign, spec.StageSign: spec.StageComplete}[keys.Stage]
	return fmt.Sprintf("The rotation %q is at the stage %s. Keep it there, or go on to %s.", keys.Rotation, keys.Stage, following)
}

// whyNotYet says why the keys cannot go from one stage to the next, or nothing.
func whyNotYet(c *model.Cluster, from, to engine.Keys) string {
	beginning := from.Stage == ""
	if !canSign(c, to.CAs) || (beginning && c.Spec.Settings.KeyStorage == spec.KeysWithUser && !c.Spec.WriteOnly.NextKeys.CanSign()) {
		return "It lacks the keys for that. Give the old ones in keys_wo, and the new ones in next_keys_wo."
	}
	behind := c.Present().Except(c.Failed).Where(func(n spec.Node) bool {
		trust := c.Server(n).Metadata[model.TrustKey]
		if beginning || to.Rotation == "" {
			// Whatever else a node trusts, it must not have a certificate from that.
			return trust != "" && !strings.HasPrefix(trust, to.ID()+"/")
		}
		return trust != model.Trust(from) && trust != model.Trust(to)
	})
	if len(behind) > 0 {
		return "Node " + behind[0].Name + " is at another stage. Apply the stage that was last begun until it succeeds. If no plan shows that node, name it in rebuild."
	}
	return ""
}
