package provider

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/audit"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster"
	"terraform.local/local/terraform-provider-bay/internal/cluster/certs"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/planner"
	"terraform.local/local/terraform-provider-bay/internal/cluster/resolve"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

var (
	_ resource.ResourceWithConfigure      = (*clusterResource)(nil)
	_ resource.ResourceWithValidateConfig = (*clusterResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*clusterResource)(nil)
	_ resource.ResourceWithUpgradeState   = (*clusterResource)(nil)
)

type clusterResource struct {
	connected
	identified
	upgraded
}

func newClusterResource() resource.Resource { return &clusterResource{} }

func (r *clusterResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_cluster"
}

func (r *clusterResource) ValidateConfig(_ context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	if args, unknown := decodeCluster(req.Config.Raw, &resp.Diagnostics); !resp.Diagnostics.HasError() {
		report(args.Validate(unknown), req.Config.Raw, &resp.Diagnostics)
	}
}

func (r *clusterResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	diags := &resp.Diagnostics
	args, _ := decodeCluster(req.Config.Raw, diags)
	fallback := cmp.Or(time.Duration(lo.FromPtr(args.CreateMinutes))*time.Minute, defaultApplyTimeout)
	ctx, cancel := withTimeout(ctx, "create", args.Timeouts.Create, fallback)
	defer cancel()
	manager := r.clusterManager(ctx, args, diags)
	owner := cloud.Owner{Kind: model.Kind, Name: args.Name}
	defer r.connection.track(manager.Cloud, &manager.Pace, audit.Create, &owner, diags)()
	manager.Arguments = importArguments(req.Plan.Raw, diags)
	if manager.Cloud == nil {
		return
	}

	// An unfinished cluster that Delete has left goes back into the state, whatever else happens.
	left := r.connection.unfinished.get(place{model.Kind, manager.Cloud.Region, args.Name})
	record := left.record
	var err error
	switch want := resolveForApply(ctx, manager, args, req.Config.Raw, record, diags); {
	case diags.HasError():
	case record == nil:
		record, err = manager.Create(ctx, want)
	default:
		err = manager.Resume(ctx, record, want, left.Disruptions)
	}
	if record == nil {
		failed(diags, "Cannot create cluster "+args.Name, err)
		return
	}
	owner = record.State.Owner
	identify(ctx, resp.Identity, record.State.Owner, record.State.Region, diags)
	if err != nil {
		diags.AddError("Cannot create cluster "+args.Name, sentence(err)+resumeHint)
	}
	if diags.HasError() {
		resp.State.Raw = req.Plan.Raw
		setAll(ctx, &resp.State, outputsOf(record, statusCreateFailed, diags), diags)
	} else {
		stateFromPlan(ctx, req.Plan, &resp.State, outputsOf(record, statusCreated, diags), diags)
	}
	saveObservation(ctx, resp.Private, record.Observed, diags)
}

func (r *clusterResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	diags := &resp.Diagnostics
	record, _ := loadCluster(ctx, req.State, req.Private, diags)
	if identify(ctx, resp.Identity, record.State.Owner, record.State.Region, diags); !r.connection.known {
		return
	}
	args, _ := decodeCluster(req.State.Raw, diags)
	ctx, cancel := withTimeout(ctx, "read", args.Timeouts.Read, defaultReadTimeout)
	defer cancel()
	manager := r.clusterManager(ctx, args, diags)
	if diags.HasError() {
		return
	}

	before := toJSON(record.State, diags)
	err := manager.Refresh(cloud.Sharing(ctx), record)
	if takenOver(err, args.Name, diags) || (err == nil && cluster.Gone(record)) {
		resp.State.RemoveResource(ctx)
		return
	}
	if failed(diags, "Cannot read cluster "+args.Name, err) || failed(diags, "Cannot renew the kubeconfig", certs.RenewAdmin(record, time.Now())) {
		return
	}
	r.connection.refreshed.set(record.State.Owner.ID, true)
	r.connection.holders.set(placeOf(record), holder{cluster: record, protected: args.Protected})
	r.connection.awaitPlan(record.State.Owner, protectedKey, args.Protected && record.State.Provisioned)
	var subnet string
	if attributesOf(req.State.Raw)["subnet_id"].As(&subnet) == nil && subnet != "" && record.Summary().SubnetID == "" {
		r.connection.lostSubnets.set(subnet, true)
	}
	setAll(ctx, &resp.State, refreshedOutputs(ctx, req.State, record, before, diags), diags)
	saveObservation(ctx, resp.Private, record.Observed, diags)
}

func (r *clusterResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	diags := &resp.Diagnostics
	args, _ := decodeCluster(req.Config.Raw, diags)
	start := time.Now()
	resolving, cancel := withTimeout(ctx, "update", args.Timeouts.Update, defaultApplyTimeout)
	defer cancel()
	// What a destroy goes by counts even if the rest of the edit fails.
	planned := attributesOf(req.Plan.Raw)
	for _, name := range []string{"deletion_protection", "delete_volumes"} {
		var on *bool
		failed(diags, "Cannot read "+name, planned[name].As(&on))
		setIfChanged(ctx, &resp.State, name, on, diags)
	}
	record, _ := loadCluster(ctx, req.State, req.Private, diags)
	identify(ctx, resp.Identity, record.State.Owner, record.State.Region, diags)
	manager := r.clusterManager(resolving, args, diags)
	defer r.connection.track(manager.Cloud, &manager.Pace, audit.Update, &record.State.Owner, diags)()
	want := resolveForApply(resolving, manager, args, req.Config.Raw, record, diags)
	if diags.HasError() {
		return
	}

	// A plan that keeps the status has promised to change nothing that runs.
	if !plannedUnknown(ctx, req.Plan, "status", diags) {
		record.Adopt(want)
		manager.WriteImportMetadata(ctx, record, importArguments(req.Plan.Raw, diags))
		stateFromPlan(ctx, req.Plan, &resp.State, map[string]any{recordAttribute: toJSON(record.State, diags), oidcOutput: oidcKubeconfig(record, diags)}, diags)
		return
	}
	ctx, cancel = withTimeoutSince(ctx, start, "update", args.Timeouts.Update, defaultUpdateTimeout(planner.Update(record, want).Changes(), want.Settings))
	defer cancel()
	defer func() { saveObservation(ctx, resp.Private, record.Observed, diags) }()
	manager.Arguments = importArguments(resp.State.Raw, diags)
	status, failure := statusUpdated, statusUpdateFailed
	if !record.State.Created() {
		status, failure = statusCreated, statusCreateFailed
	}
	if failed(diags, "Cannot update cluster "+args.Name, manager.Apply(ctx, record, want)) {
		// The arguments stay as they were, so that the next plan shows the edit again.
		manager.WriteImportMetadata(ctx, record, manager.Arguments)
		setAll(ctx, &resp.State, outputsOf(record, failure, diags), diags)
		return
	}
	manager.WriteImportMetadata(ctx, record, importArguments(req.Plan.Raw, diags))
	stateFromPlan(ctx, req.Plan, &resp.State, outputsOf(record, status, diags), diags)
}

func (r *clusterResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	diags := &resp.Diagnostics
	args, _ := decodeCluster(req.State.Raw, diags)
	ctx, cancel := withTimeout(ctx, "delete", args.Timeouts.Delete, defaultDeleteTimeout)
	defer cancel()
	record, _ := loadCluster(ctx, req.State, req.Private, diags)
	manager := r.clusterManager(ctx, args, diags)
	defer r.connection.track(manager.Cloud, &manager.Pace, audit.Delete, &record.State.Owner, diags)()
	if next, replacing := loadSuccessor(ctx, req.Private); diags.HasError() || (replacing && r.keepUnfinished(ctx, manager, record, next, diags)) {
		return
	}
	if (holder{cluster: record, protected: args.Protected}).checkUnprotected(diags); diags.HasError() {
		return
	}
	if err := manager.Delete(ctx, record); !takenOver(err, args.Name, diags) {
		failed(diags, "Cannot destroy cluster "+args.Name, err)
	}
}

// keepUnfinished reports whether a cluster is to outlive its replacement: one whose Create
// failed after its API had come up. Terraform taints it, though the user has not asked for a new one.
func (r *clusterResource) keepUnfinished(ctx context.Context, m cluster.Manager, record *model.Cluster, next successor, diags *diag.Diagnostics) bool {
	if record.State.Created() || next.Anew {
		return false
	}
	name := record.State.Owner.Name
	if err := m.Refresh(ctx, record); takenOver(err, name, diags) || failed(diags, "Cannot read cluster "+name, err) {
		return true
	}
	switch {
	case !record.State.Provisioned || record.State.Created():
		return false
	case next.Name == name && next.Region == record.State.Region:
		r.connection.unfinished.set(placeOf(record), handover{record, next})
	case next.Name != "" && next.AllowReplace:
		return false
	default:
		diags.AddError("Cluster "+name+" is kept", "Its create has failed, but its API has come up, so it may hold data. "+
			"To finish it, keep its name and region, as values that the plan knows, and apply. To be rid of it, destroy it, or set allow_replace = true.")
	}
	return true
}

func (c *connected) clusterManager(ctx context.Context, args clusterArguments, diags *diag.Diagnostics) cluster.Manager {
	var diagsMu sync.Mutex // steps run side by side
	return cluster.Manager{Options: task.Options{
		Cloud:         c.signIn(ctx, args.Region, diags),
		Pace:          c.connection.paceOf("cluster", args.Name),
		WaitForReady:  args.WaitForReady == nil || *args.WaitForReady,
		APIProxy:      proxyURL(args.APIProxyURL),
		DeleteVolumes: args.DeleteVolumes,
		CacheFolder:   cacheFolder(),
		Warn: func(summary, detail string) {
			diagsMu.Lock()
			defer diagsMu.Unlock()
			diags.AddWarning(summary, detail)
		},
	}}
}

// resolveCluster looks the configuration's references up, unless something has failed already.
func resolveCluster(ctx context.Context, m cluster.Manager, args clusterArguments, unknown spec.Unknowns, record *model.Cluster, diags *diag.Diagnostics) (model.Spec, spec.Problems) {
	if diags.HasError() {
		return model.Spec{}, nil
	}
	var state *model.State
	if record != nil {
		state = record.State
	}
	want, problems, err := resolve.Spec(ctx, m.Options, args.Cluster, unknown, state)
	failed(diags, "Cannot check cluster "+args.Name+" against the cloud", err)
	var keyProblems spec.Problems
	want.WriteOnly, keyProblems = args.writeOnly(unknown)
	problems = append(problems, keyProblems...)
	return want, problems
}

// resolveForApply leaves out warnings, which the plan has shown.
func resolveForApply(ctx context.Context, m cluster.Manager, args clusterArguments, config tftypes.Value, record *model.Cluster, diags *diag.Diagnostics) model.Spec {
	want, problems := resolveCluster(ctx, m, args, nil, record, diags)
	if problems.HasError() {
		report(problems, config, diags)
	}
	return want
}

// checkUnprotected goes by the state, so that lifting the protection takes an apply of its own.
// It lets the remains of a failed Create go, if they hold nothing.
func (h holder) checkUnprotected(diags *diag.Diagnostics) {
	if h.protected && h.cluster.State.Provisioned {
		refuseProtected(h.cluster.State.Owner.Name, diags)
	}
}

func refuseProtected(name string, diags *diag.Diagnostics) {
	diags.AddError("Cluster "+name+" is protected", "It has deletion_protection = true. To destroy or replace it, set that to false and apply first. "+
		"If it is tainted, untaint it for that. If a removed block takes it out of the state, apply that by itself.")
}

func takenOver(err error, name string, diags *diag.Diagnostics) bool {
	if !errors.Is(err, cluster.ErrTakenOver) {
		return false
	}
	diags.AddWarning("Cluster "+name+" has left this state", sentence(err)+" It was not touched.")
	return true
}
