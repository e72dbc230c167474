package provider

import (
	"cmp"
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/local/terraform-provider-bay/internal/audit"
	"terraform.local/local/terraform-provider-bay/internal/balancer"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/service"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

var (
	_ resource.ResourceWithConfigure      = (*serviceResource)(nil)
	_ resource.ResourceWithValidateConfig = (*serviceResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*serviceResource)(nil)
	_ resource.ResourceWithUpgradeState   = (*serviceResource)(nil)
)

type serviceResource struct {
	connected
	identified
	upgraded
	validated[serviceArguments]
}

func newServiceResource() resource.Resource { return &serviceResource{} }

func (r *serviceResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_service"
}

func (r *serviceResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	diags := &resp.Diagnostics
	args, _ := decode[serviceArguments](req.Config.Raw, diags)
	ctx, cancel := withTimeout(ctx, "create", args.Timeouts.Create, defaultApplyTimeout)
	defer cancel()
	manager := r.serviceManager(ctx, args, diags)
	request, problems := resolveService(ctx, manager, args, nil, nil, diags)
	if problems.HasError() {
		report(problems, req.Config.Raw, diags)
	}
	owner := cloud.Owner{Kind: service.Kind, Name: cmp.Or(request.Name, args.Name)}
	defer r.connection.track(manager.Cloud, &manager.Pace, audit.Create, &owner, diags)()
	if diags.HasError() {
		return
	}
	record, err := manager.Create(ctx, request)
	if record == nil {
		failed(diags, "Cannot create service "+request.Name, err)
		return
	}
	owner = record.Owner
	identify(ctx, resp.Identity, record.Owner, record.Region, diags)
	if err != nil {
		diags.AddError("Cannot create service "+request.Name, sentence(err)+resumeHint)
	}
	stateFromPlan(ctx, req.Plan, &resp.State, serviceOutputsOf(record, diags), diags)
	saveObservation(ctx, resp.Private, record.Observed, diags)
}

// Read never drops a service. One that was deleted is drift, and comes back at its VIP.
func (r *serviceResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	diags := &resp.Diagnostics
	record, _ := loadService(ctx, req.State, req.Private, diags)
	if identify(ctx, resp.Identity, record.Owner, record.Region, diags); !r.connection.known {
		return
	}
	args, _ := decode[serviceArguments](req.State.Raw, diags)
	ctx, cancel := withTimeout(ctx, "read", args.Timeouts.Read, defaultReadTimeout)
	defer cancel()
	manager := r.serviceManager(ctx, args, diags)
	if diags.HasError() || failed(diags, "Cannot read service "+record.Owner.Name, manager.Refresh(cloud.Sharing(ctx), record)) {
		return
	}
	r.connection.refreshed.set(record.Owner.ID, true)
	r.connection.holders.set(placeOfService(record), holder{service: record})
	r.connection.awaitPlan(record.Owner, addressKey, len(record.Observed.IPs) > 0 && !record.Unfinished)
	values := serviceOutputsOf(record, diags)
	delete(values, recordAttribute)
	setAll(ctx, &resp.State, values, diags)
	saveObservation(ctx, resp.Private, record.Observed, diags)
}

func (r *serviceResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	diags := &resp.Diagnostics
	args, _ := decode[serviceArguments](req.Config.Raw, diags)
	ctx, cancel := withTimeout(ctx, "update", args.Timeouts.Update, defaultApplyTimeout)
	defer cancel()
	record, _ := loadService(ctx, req.State, req.Private, diags)
	identify(ctx, resp.Identity, record.Owner, record.Region, diags)
	manager := r.serviceManager(ctx, args, diags)
	defer r.connection.track(manager.Cloud, &manager.Pace, audit.Update, &record.Owner, diags)()
	request, problems := resolveService(ctx, manager, args, nil, record, diags)
	if report(problems, req.Config.Raw, diags); diags.HasError() {
		return
	}
	// A plan that keeps the status has promised to leave the cloud alone.
	if !plannedUnknown(ctx, req.Plan, "operating_status", diags) {
		record.Adopt(request)
		stateFromPlan(ctx, req.Plan, &resp.State, serviceOutputsOf(record, diags), diags)
		return
	}
	if failed(diags, "Cannot update service "+request.Name, manager.Apply(ctx, record, request)) {
		// The arguments stay as they were, so that the next plan shows the edit again.
		setAll(ctx, &resp.State, serviceOutputsOf(record, diags), diags)
	} else {
		stateFromPlan(ctx, req.Plan, &resp.State, serviceOutputsOf(record, diags), diags)
	}
	saveObservation(ctx, resp.Private, record.Observed, diags)
}

func (r *serviceResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	diags := &resp.Diagnostics
	args, _ := decode[serviceArguments](req.State.Raw, diags)
	ctx, cancel := withTimeout(ctx, "delete", args.Timeouts.Delete, defaultDeleteTimeout)
	defer cancel()
	record, _ := loadService(ctx, req.State, req.Private, diags)
	manager := r.serviceManager(ctx, args, diags)
	defer r.connection.track(manager.Cloud, &manager.Pace, audit.Delete, &record.Owner, diags)()
	remove, name := manager.Delete, record.Owner.Name
	if next, _ := loadSuccessor(ctx, req.Private); next.WantsAddress && cmp.Or(next.Region, record.Region) == record.Region {
		remove = func(ctx context.Context, record *service.Record) error {
			return manager.MakeWay(ctx, record, cmp.Or(next.Name, name))
		}
	}
	if !diags.HasError() {
		failed(diags, "Cannot destroy service "+name, remove(ctx, record))
	}
}

func (c *connected) serviceManager(ctx context.Context, args serviceArguments, diags *diag.Diagnostics) service.Manager {
	name := args.Name
	if name == "" && args.Manifest != nil {
		s, _ := args.settle(nil) // only for the log; its problems are reported elsewhere
		name = s.Name
	}
	return service.Manager{Operator: balancer.Operator{Cloud: c.signIn(ctx, args.Region, diags), Pace: c.connection.paceOf("service", name)}, Warn: diags.AddWarning}
}

// resolveService looks the service's references up, unless something has failed already.
func resolveService(ctx context.Context, m service.Manager, args serviceArguments, unknown spec.Unknowns, record *service.Record,
	diags *diag.Diagnostics,
) (service.Request, spec.Problems) {
	s, problems := args.settle(unknown)
	if problems.HasError() {
		return service.Request{}, problems
	}
	if diags.HasError() {
		return service.Request{}, nil
	}
	request, problems, err := m.Resolve(ctx, s, record)
	failed(diags, "Cannot check service "+s.Name+" against the cloud", err)
	return request, problems
}
