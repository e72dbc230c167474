// Package task has what all of a cluster's planners share: the [Plan] that they add steps to, and the [Env] that those run in.
// A planner only reads its [model.Cluster]. It has neither a cloud nor a clock.
package task

import (
	"cmp"
	"context"
	"fmt"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Keys is the kind of every change to a cluster's keys. All other steps wait for those.
const Keys reconcile.Kind = "keys"

// Reasons why a change is blocked.
const (
	BringInReach = "Bring it in reach. If that takes api_proxy_url, or keys after an import, apply those first."
	WhyNoAPI     = "The cluster's API does not answer here. " + BringInReach
)

type (
	// Run is the work of one step.
	Run = func(context.Context, *Env) error
	// After has patterns of the changes that a step waits for.
	After = []reconcile.Key
)

// Plan is the difference between a cluster and its Spec.
type Plan struct {
	*model.Cluster
	reconcile.Steps[*Env]
	Quota Ledger

	// ReachesAPI means that the steps count on the cluster's API.
	ReachesAPI bool
	// StartingOver means that a cluster that was never provisioned gets all its servers anew.
	StartingOver bool
	// Restoring means that a cluster that has lost all its masters gets them from a snapshot.
	Restoring bool

	// NewServers get a server, and Departing lose their servers and ports.
	NewServers, Departing model.Nodes
	// Upgrading keep their servers, and get a new version.
	Upgrading model.Nodes
	// Successions has pairs of a master that goes, if any, and the one that joins.
	Successions [][2]spec.Node

	Blocked []Blocked
	// Errors are edits that cannot be made safely. With one, nothing is done.
	Errors []string
	// Warnings are drift that is not repaired. The steps go ahead around it.
	Warnings []string
}

// Blocked is a change that cannot be made. Where an edit asks for it, that is an
// error. Otherwise it is only a warning, because a destroy begins with a plan.
type Blocked struct {
	Change reconcile.Change
	// Reason ends with the remedy.
	Reason string
}

// Add plans a change that runs side by side with all that it does not wait for.
func (p *Plan) Add(change reconcile.Change, after After, run Run) {
	p.AddAll(reconcile.Changes{change}, after, run)
}

// AddAll is Add for changes that are made together.
func (p *Plan) AddAll(changes reconcile.Changes, after After, run Run) {
	p.Steps = append(p.Steps, reconcile.Step[*Env]{Changes: changes, After: append(After{Keys.Any()}, after...), Run: run})
}

// Then plans changes that begin when all before them have succeeded, and that all later ones wait for.
func (p *Plan) Then(changes reconcile.Changes, run Run) {
	p.Steps = append(p.Steps, reconcile.Step[*Env]{Changes: changes, Alone: true, Run: run})
}

// Announce shows a change that only a later pass can plan.
func (p *Plan) Announce(change reconcile.Change) { p.Add(change, nil, nil) }

// Can reports whether a change may be planned, and otherwise records the first reason why not.
func (p *Plan) Can(change reconcile.Change, reasons ...string) bool {
	reason := cmp.Or(reasons...)
	if reason != "" {
		p.Blocked = append(p.Blocked, Blocked{change, reason})
	}
	return reason == ""
}

// Refuse fails the plan.
func (p *Plan) Refuse(what, reason string) {
	p.Errors = append(p.Errors, cannot([]string{what}, reason))
}

// Warnf adds a warning.
func (p *Plan) Warnf(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

// NeedsAPI returns the reason, unless the API is in reach.
func (p *Plan) NeedsAPI(reason string) string {
	if p.ReachesAPI {
		return ""
	}
	return reason
}

// Judge makes warnings of the blocked changes that are among those known, and errors of the rest.
func (p *Plan) Judge(known []Blocked) {
	covered := reconcile.Each(known, func(b Blocked) reconcile.Change { return b.Change }).Covers()
	standing, edited := lo.FilterReject(p.Blocked, func(b Blocked, _ int) bool { return covered(b.Change) })
	p.Warnings, p.Errors = append(p.Warnings, Explain(standing)...), append(p.Errors, Explain(edited)...)
}

// Explain gives each reason a paragraph.
func Explain(all []Blocked) (paragraphs []string) {
	for _, alike := range lo.PartitionBy(all, func(b Blocked) string { return b.Reason }) {
		paragraphs = append(paragraphs, cannot(lo.Map(alike, func(b Blocked, _ int) string { return b.Change.String() }), alike[0].Reason))
	}
	return paragraphs
}

func cannot(lines []string, reason string) string {
	return "The provider cannot:" + phrase.Bullets(lines) + "\n\n" + reason
}
