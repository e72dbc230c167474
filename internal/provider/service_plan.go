package provider

import (
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/service"
	"terraform.local/local/terraform-provider-bay/internal/service/manifest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// routeArguments cannot change where the load balancer is, so that is checked while these are not known.
var routeArguments = []string{"endpoints", "cluster_id", "worker_group", "ports", "node_ports", "health_check", "source_ranges", "routes", "certificates", "certificate_refs"}

type servicePlan struct {
	planning
	args serviceArguments
	// record is nil for a new service.
	record *service.Record
}

// ModifyPlan compares the configuration with what Read last saw. It asks the
// cloud only whether names that are new to the service exist, and how its quotas stand.
func (r *serviceResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	p, observed := servicePlan{planning: planning{connected: &r.connected, req: req, resp: resp, diags: &resp.Diagnostics}}, false
	if !req.State.Raw.IsNull() {
		p.record, observed = loadService(ctx, req.State, req.Private, p.diags)
		r.connection.holders.set(placeOfService(p.record), holder{service: p.record})
		p.tellSuccessor(ctx, p.record.Owner, addressKey, len(p.record.Observed.IPs) > 0)
	}
	if req.Plan.Raw.IsNull() {
		if forgetSuccessor(ctx, resp.Private, p.diags); !p.record.Applied.Headless {
			r.connection.noteMove(placeOfService(p.record), leaving, p.diags)
		}
		return
	}
	if p.args, p.unknown = decode[serviceArguments](req.Config.Raw, p.diags); p.diags.HasError() {
		return
	}
	p.keepManifest(ctx)
	p.edited = planStrict(req, resp)
	ctx, cancel := withTimeout(ctx, "read", p.args.Timeouts.Read, defaultReadTimeout)
	defer cancel()
	if p.unknown = concerning(p.unknown, "timeouts"); p.record == nil {
		p.planCreate(ctx)
	} else {
		p.planUpdate(ctx, observed)
	}
}

func placeOfService(record *service.Record) place {
	return place{service.Kind, record.Region, record.Owner.Name}
}

// resolve checks the service against the cloud, unless more than its routes is unknown. It reports whether it has.
func (p servicePlan) resolve(ctx context.Context, manager service.Manager) (service.Request, bool) {
	args, unknown := p.args, p.unknown
	if len(concerning(unknown, routeArguments...)) > 0 {
		return service.Request{}, false
	}
	// A destroy that has stopped halfway begins again with this plan, so only an apply refuses.
	if p.connection.lostSubnets.get(args.Subnet) {
		p.diags.AddWarning("A service's subnet is gone", "Its cluster has lost subnet "+args.Subnet+", so an apply cannot build the load balancer.")
		return service.Request{}, false
	}
	// Half-known routes are left out, as they would fail checks that they may yet pass.
	if len(unknown) > 0 {
		args.Ports, args.HealthCheck, args.SourceRanges, args.HTTPArguments = nil, nil, nil, service.HTTPArguments{}
		unknown = append(slices.Clone(unknown), spec.Path{"ports"}, spec.Path{"health_check"}, spec.Path{"source_ranges"}, spec.Path{"certificates"})
	}
	request, problems := resolveService(ctx, manager, args, unknown, p.record, p.diags)
	if passMocks(problems, p.req, func() (bool, error) { return manager.Has(ctx, request.Name) }, p.diags) {
		return request, false
	}
	report(problems, p.req.Config.Raw, p.diags)
	return request, !p.diags.HasError()
}

// planCreate also plans the successor of a service that Terraform destroys first.
func (p servicePlan) planCreate(ctx context.Context) {
	s, _ := p.args.settle(p.unknown) // validation has reported any fault
	next := successor{Name: s.Name, WantsAddress: s.External || !p.unknown.Known(spec.Path{"external_network_id"}, spec.Path{"manifest"})}
	defer func() { next.save(ctx, p.resp.Private, p.diags) }()
	// The address is handed on by name. Without one, the apply could not tell the successor from any other new service.
	if next.WantsAddress && s.Name == "" {
		if name := p.predecessor(ctx, addressKey); name != "" {
			p.diags.AddError("Service "+name+" could lose its floating IP", "It is tainted or replaced, and the name of a new service is not known yet. "+
				`Give that a name which the plan knows, such as name = "`+name+`", even for a destroy. A later change of the name keeps the address.`)
		}
	}
	if planDisruptions(ctx, p.resp, nil); !p.canAsk() {
		return
	}
	manager := p.serviceManager(ctx, p.args, p.diags)
	if p.diags.HasError() {
		return
	}
	at := place{service.Kind, manager.Cloud.Region, s.Name}
	if next.Region = at.region; s.Name != "" && !s.Headless {
		p.connection.noteMove(at, arriving, p.diags)
	}
	request, resolved := p.resolve(ctx, manager)
	if !resolved {
		return
	}
	plan := service.Compare(nil, request.Spec)
	if old := p.connection.holders.get(at).service; old != nil && !old.Unfinished && !s.Headless {
		failed(p.diags, "Service "+s.Name+" cannot be replaced", manager.CheckBuild(ctx, old, request))
	} else {
		p.warnOfObstacles(ctx, manager, &service.Record{}, plan, request)
	}
	if len(p.unknown) == 0 {
		p.planEndpoints(ctx, request.Spec)
		planChanges(ctx, p.req, p.resp, plan.Changes(), "service "+s.Name)
	}
}

func (p servicePlan) planUpdate(ctx context.Context, observed bool) {
	name, refreshed := p.record.Owner.Name, p.connection.refreshed.get(p.record.Owner.ID)
	// A subnet cannot go while a load balancer is on it, and Terraform would update the service only afterwards.
	if !p.record.Applied.Headless && p.connection.doomedSubnets.get(p.record.Applied.Site.SubnetID) {
		p.diags.AddWarning("Service "+name+" goes with its cluster", "It is down until the new cluster is up. It keeps its floating IP.")
		requireReplacement(ctx, p.resp)
		return
	}
	if !p.canAsk() {
		p.planInPart(ctx, nil)
		return
	}
	manager := p.serviceManager(ctx, p.args, p.diags)
	request, resolved := p.resolve(ctx, manager)
	switch {
	case p.diags.HasError():
	case manager.Cloud.Region != p.record.Region && !refreshed:
		p.diags.AddError("This edit needs a new plan", "Changing the region replaces service "+name+". "+
			"The plan did not show that, as the value was not known yet or the refresh was skipped. Plan again, with a refresh.")
	case manager.Cloud.Region != p.record.Region:
		p.diags.AddWarning("Service "+name+" moves to another region", "It is down until the new one is up, and gets new addresses.")
		if resolved && !request.Headless {
			failed(p.diags, "Service "+name+" cannot be replaced", manager.CheckBuild(ctx, &service.Record{}, request))
		}
		requireReplacement(ctx, p.resp)
	// Only a replacement takes the load balancer off the old subnet before Terraform may destroy that.
	case refreshed && resolved && p.leavesSubnet(request):
		p.check(ctx, manager, service.Compare(p.record, request.Spec), request)
		requireReplacement(ctx, p.resp)
	case !observed || (!resolved && len(p.unknown) == 0):
		p.planInPart(ctx, nil)
	case len(p.unknown) > 0:
		p.planInPart(ctx, &manager)
	default:
		p.planWhole(ctx, manager, request, refreshed)
	}
}

func (p servicePlan) leavesSubnet(request service.Request) bool {
	return !request.Headless && !p.record.Applied.Headless && request.Site.SubnetID != p.record.Applied.Site.SubnetID
}

// planInPart is for an update that cannot be compared whole yet. With a manager, it says what it can.
func (p servicePlan) planInPart(ctx context.Context, manager *service.Manager) {
	plan := service.Plan{NewBalancer: true, NewVIP: true, NewFloatingIP: true}
	if manager != nil {
		// What is wrong with values that are only assumed is left to the second plan.
		var faults diag.Diagnostics
		assumed := decodeAssuming[serviceArguments](p.req.Config.Raw, p.req.State.Raw, &faults)
		if request, problems := resolveService(ctx, *manager, assumed, nil, p.record, &faults); !faults.HasError() && !problems.HasError() {
			plan = service.Compare(p.record, request.Spec)
			p.check(ctx, *manager, plan, request)
		}
	}
	if !p.unknown.Known(spec.Path{"subnet_id"}) && !p.record.Applied.Headless {
		p.diags.AddWarning("The subnet of service "+p.record.Owner.Name+" is not known yet",
			"It is taken to stay. If this plan destroys that subnet, which the load balancer would prevent, plan with -replace for this service. It keeps its floating IP.")
	}
	p.planOutputs(ctx, plan, true)
	planDisruptions(ctx, p.resp, plan.Changes())
	announce(plan.Changes(), "service "+p.record.Owner.Name, p.diags)
	leaveMemo(ctx, p.record.Owner.ID, p.req.Private, plan.Changes())
}

// check fails the plan of a rebuild that could not be finished.
func (p servicePlan) check(ctx context.Context, manager service.Manager, plan service.Plan, request service.Request) {
	if len(plan.Blocked) > 0 {
		p.diags.AddWarning("Service "+request.Name+" cannot get its floating IP", strings.Join(plan.Blocked, "\n\n"))
	}
	if plan.Outage == "" {
		p.warnOfObstacles(ctx, manager, p.record, plan, request)
		return
	}
	detail := "Octavia cannot change this in place (" + plan.Outage + "), so the service is down until the new one is up."
	if p.record.Observed.FloatingIP().ID != "" && !plan.NewFloatingIP {
		detail += " It keeps its floating IP."
	}
	if !failed(p.diags, "The load balancer of "+request.Name+" cannot be rebuilt", manager.CheckBuild(ctx, p.record, request)) {
		p.diags.AddWarning("The load balancer of "+request.Name+" will be rebuilt", detail)
	}
}

// warnOfObstacles does not fail the plan, as the same apply may make a router, or free an address or a quota.
func (p servicePlan) warnOfObstacles(ctx context.Context, manager service.Manager, record *service.Record, plan service.Plan, request service.Request) {
	warnOfQuotas(manager.Cloud.CheckQuotas(ctx, plan.Need), "service "+request.Name, p.diags)
	if err := manager.CheckAddresses(ctx, record, request); err != nil {
		p.diags.AddWarning("Service "+request.Name+" may not get its address", sentence(err)+" Otherwise the apply stops before it builds anything.")
	}
}

// planWhole plans an update of which every argument is known.
func (p servicePlan) planWhole(ctx context.Context, manager service.Manager, request service.Request, refreshed bool) {
	want, title := request.Spec, "service "+request.Name
	plan := service.Compare(p.record, want)
	memo, repeated := takeMemo(ctx, p.record.Owner.ID, p.req.Private, refreshed)
	if repeated {
		memo.holdTo(plan.Changes(), title, p.diags)
	}
	if p.diags.HasError() {
		return
	}
	p.check(ctx, manager, plan, request)
	acts := len(plan.Changes())+len(plan.Blocked) > 0 || want.Headless != p.record.Applied.Headless
	differs := acts || !p.record.Holds(want)
	if !differs && !repeated && (!p.edited || (refreshed && p.onlyRespelled())) {
		p.resp.Plan.Raw = p.req.State.Raw
		return
	}
	p.planOutputs(ctx, plan, acts)
	p.planEndpoints(ctx, want)
	if planDisruptions(ctx, p.resp, plan.Changes()); acts {
		planChanges(ctx, p.req, p.resp, plan.Changes(), title)
	}
}

// planEndpoints leaves a cluster's unknown, as they can change at any time.
func (p servicePlan) planEndpoints(ctx context.Context, want service.Spec) {
	if want.ClusterID == "" {
		p.set(ctx, "endpoint_addresses", addressTexts(want.Addresses))
	}
}

// keepManifest plans the old text for one that means the same. Terraform takes an
// argument's old value in place of the configured one, but wants the same answer
// again during the apply. So this depends on nothing that may be unknown now.
func (p servicePlan) keepManifest(ctx context.Context) {
	if p.record == nil || p.args.Manifest == nil {
		return
	}
	var was *string
	p.diags.Append(p.req.State.GetAttribute(ctx, path.Root("manifest"), &was)...)
	if now := *p.args.Manifest; was != nil && *was != now && manifest.Same(*was, now) {
		p.diags.Append(p.resp.Plan.SetAttribute(ctx, path.Root("manifest"), was)...)
	}
}

// onlyRespelled reports whether the state can stand for arguments that mean the same service, such as
// a name for the ID that an import found. Terraform allows that unless one was added or removed.
func (p servicePlan) onlyRespelled() bool {
	was, now := attributesOf(p.req.State.Raw), attributesOf(p.req.Config.Raw)
	added := func(name string) bool { return was[name].IsNull() && !now[name].IsNull() }
	removed := func(name string) bool { return now[name].IsNull() && !was[name].IsNull() }
	inputs, outputs := lo.Keys(serviceInputs), lo.Keys(serviceOutputs)
	return lo.NoneBy(inputs, removed) && lo.NoneBy(slices.Concat(inputs, outputs), added) && was["timeouts"].Equal(now["timeouts"])
}

// planOutputs plans each output as it is, or as unknown if the apply may change it.
func (p servicePlan) planOutputs(ctx context.Context, plan service.Plan, acts bool) {
	changing := map[string]bool{
		"loadbalancer_id": acts && plan.NewBalancer, "vip_address": acts && plan.NewVIP, "ipv6_address": acts && plan.NewBalancer, "floating_ip": acts && plan.NewFloatingIP,
		"changes": acts, "operating_status": acts, "status_tree": acts, "endpoint_addresses": true, recordAttribute: true,
	}
	configured := attributesOf(p.req.Config.Raw)
	for name := range serviceOutputs {
		if configured[name].IsNull() {
			planOutput(ctx, p.req.State, &p.resp.Plan, name, func(attr.Value) bool { return changing[name] }, p.diags)
		}
	}
}
