package provider

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/local/terraform-provider-bay/internal/audit"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

var (
	_ resource.ResourceWithConfigure      = (*clusterResource)(nil)
	_ resource.ResourceWithValidateConfig = (*clusterResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*clusterResource)(nil)
)

type clusterResource struct {
	connected
	identified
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
	fallback := defaultApplyTimeout
	if args.CreateMinutes != nil {
		fallback = time.Duration(*args.CreateMinutes) * time.Minute
	}
	ctx, cancel := withTimeout(ctx, "create", args.Timeouts.Create, fallback)
	defer cancel()
	manager := r.clusterManager(ctx, args, diags)
	owner := cloud.Owner{Kind: cluster.Kind, Name: args.Name}
	defer r.connection.audit(manager.Cloud, audit.Create, &owner, diags)()
	manager.Arguments = noteArguments(req.Plan.Raw, diags)
	want := resolveForApply(ctx, manager, args, req.Config.Raw, nil, diags)
	if diags.HasError() {
		return
	}

	record, err := manager.Create(ctx, want)
	if record == nil {
		failed(diags, "Cannot create cluster "+args.Name, err)
		return
	}
	owner = record.Owner
	identify(ctx, resp.Identity, record.Owner, record.Region, diags)
	status := statusCreated
	if err != nil {
		status = statusCreateFailed
		diags.AddError("Cannot create cluster "+args.Name, sentence(err)+resumeHint)
	}
	stateFromPlan(ctx, req.Plan, &resp.State, outputsOf(record, status, diags), diags)
	saveObservation(ctx, resp.Private, record.Seen, diags)
}

func (r *clusterResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	diags := &resp.Diagnostics
	record, _ := loadCluster(ctx, req.State, req.Private, diags)
	if identify(ctx, resp.Identity, record.Owner, record.Region, diags); !r.connection.known {
		return
	}
	args, _ := decodeCluster(req.State.Raw, diags)
	ctx, cancel := withTimeout(ctx, "read", args.Timeouts.Read, defaultReadTimeout)
	defer cancel()
	manager := r.clusterManager(ctx, args, diags)
	if diags.HasError() {
		return
	}

	before := toJSON(record, diags)
	err := manager.Refresh(ctx, record)
	if takenOver(err, args.Name, diags) || (err == nil && record.Seen.Empty()) {
		resp.State.RemoveResource(ctx)
		return
	}
	if failed(diags, "Cannot read cluster "+args.Name, err) {
		return
	}
	r.connection.noteRefresh(record.Region, args.Name, refresh{served: record.Served, holdings: record.Holdings()})
	setAll(ctx, &resp.State, refreshedOutputs(ctx, req.State, record, before, diags), diags)
	saveObservation(ctx, resp.Private, record.Seen, diags)
}

func (r *clusterResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	diags := &resp.Diagnostics
	args, _ := decodeCluster(req.Config.Raw, diags)
	changes := approved(ctx, req.Plan, diags)
	ctx, cancel := withTimeout(ctx, "update", args.Timeouts.Update, defaultUpdateTimeout(changes))
	defer cancel()
	record, _ := loadCluster(ctx, req.State, req.Private, diags)
	identify(ctx, resp.Identity, record.Owner, record.Region, diags)
	manager := r.clusterManager(ctx, args, diags)
	defer r.connection.audit(manager.Cloud, audit.Update, &record.Owner, diags)()
	want := resolveForApply(ctx, manager, args, req.Config.Raw, record, diags)
	if diags.HasError() {
		return
	}

	// A plan that keeps the status has promised to change nothing that runs.
	if !plannedUnknown(ctx, req.Plan, "status", diags) {
		record.Adopt(want)
		manager.LeaveNote(ctx, record, noteArguments(req.Plan.Raw, diags))
		stateFromPlan(ctx, req.Plan, &resp.State, map[string]any{recordAttribute: toJSON(record, diags)}, diags)
		return
	}
	defer func() { saveObservation(ctx, resp.Private, record.Seen, diags) }()
	manager.Approved, manager.Arguments = changes, noteArguments(req.State.Raw, diags)
	status, failure := statusUpdated, statusUpdateFailed
	if !record.Served {
		status, failure = statusCreated, statusCreateFailed
	}
	if failed(diags, "Cannot update cluster "+args.Name, manager.Apply(ctx, record, want)) {
		// The arguments stay as they were, so that the next plan shows the edit again.
		manager.LeaveNote(ctx, record, manager.Arguments)
		setAll(ctx, &resp.State, outputsOf(record, failure, diags), diags)
		return
	}
	manager.LeaveNote(ctx, record, noteArguments(req.Plan.Raw, diags))
	stateFromPlan(ctx, req.Plan, &resp.State, outputsOf(record, status, diags), diags)
}

func (r *clusterResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	diags := &resp.Diagnostics
	args, _ := decodeCluster(req.State.Raw, diags)
	ctx, cancel := withTimeout(ctx, "delete", args.Timeouts.Delete, defaultDeleteTimeout)
	defer cancel()
	record, _ := loadCluster(ctx, req.State, req.Private, diags)
	manager := r.clusterManager(ctx, args, diags)
	defer r.connection.audit(manager.Cloud, audit.Delete, &record.Owner, diags)()
	if checkUnprotected(args, record, diags); diags.HasError() {
		return
	}
	if err := manager.Delete(ctx, record); !takenOver(err, args.Name, diags) {
		failed(diags, "Cannot destroy cluster "+args.Name, err)
	}
}

func (c *connected) clusterManager(ctx context.Context, args clusterArguments, diags *diag.Diagnostics) cluster.Manager {
	var diagsMu sync.Mutex // steps run side by side
	return cluster.Manager{
		Cloud:         c.signIn(ctx, args.Region, diags),
		Pace:          c.connection.paceOf("cluster", args.Name),
		WaitForReady:  args.WaitForReady == nil || *args.WaitForReady,
		APIProxy:      proxyURL(args.APIProxyURL),
		DeleteVolumes: args.DeleteVolumes,
		Warn: func(summary, detail string) {
			diagsMu.Lock()
			defer diagsMu.Unlock()
			diags.AddWarning(summary, detail)
		},
	}
}

// resolveCluster looks the configuration's references up, unless something has failed already.
func resolveCluster(ctx context.Context, m cluster.Manager, args clusterArguments, unknown spec.Unknowns, record *cluster.Record, diags *diag.Diagnostics) (cluster.Desired, spec.Problems) {
	if diags.HasError() {
		return cluster.Desired{}, nil
	}
	want, problems, err := m.Resolve(ctx, args.Cluster, unknown, record)
	failed(diags, "Cannot check cluster "+args.Name+" against the cloud", err)
	var keyProblems spec.Problems
	want.Brought, keyProblems = args.brought(unknown)
	problems = append(problems, keyProblems...)
	return want, problems
}

// resolveForApply leaves out warnings, which the plan has shown.
func resolveForApply(ctx context.Context, m cluster.Manager, args clusterArguments, config tftypes.Value, record *cluster.Record, diags *diag.Diagnostics) cluster.Desired {
	want, problems := resolveCluster(ctx, m, args, nil, record, diags)
	if problems.HasError() {
		report(problems, config, diags)
	}
	return want
}

// checkUnprotected lets the remains of a failed Create go, as they hold nothing.
func checkUnprotected(args clusterArguments, record *cluster.Record, diags *diag.Diagnostics) {
	if args.Protected && record.Served {
		diags.AddError("Cluster "+args.Name+" is protected", "It has deletion_protection = true. To destroy or replace it, set that to false and apply first.")
	}
}

func takenOver(err error, name string, diags *diag.Diagnostics) bool {
	if !errors.Is(err, cluster.ErrTakenOver) {
		return false
	}
	diags.AddWarning("Cluster "+name+" has left this state", sentence(err)+" It was not touched.")
	return true
}
