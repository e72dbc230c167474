package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/converge"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// addonTicks bounds the wait for add-ons' pods. One that does not come up is a warning, as the cluster works without.
const addonTicks = 300

// agentTicks is for an agent without which no pod works. It waits for amphorae to boot.
const agentTicks = 1200

// addonChanges come last, when every node that they are to run on is there.
func (c *comparison) addonChanges() {
	installed := c.record.Installed
	if c.startOver {
		installed = engine.Installed{}
	}
	if c.restoring {
		for _, old := range c.revocable(engine.Credential{}) {
			line := c.revocation(old)
			line.Why = "unless it is the snapshot's"
			c.announce(line)
		}
	}
	if c.restoring || c.record.promised.skipsAddons {
		return
	}
	var lines converge.Changes
	var steps []func(context.Context, *run) error
	step := func(line converge.Change, do func(context.Context, *run) error) {
		if !c.record.Served || c.can(line, c.needsAPI(whyNoAPI)) {
			lines, steps = append(lines, line), append(steps, do)
		}
	}

	renewal := c.credentialChange(installed.Credential)
	if renewal != "" && c.want.Settings.NeedsCredential() {
		step(converge.Change{What: renewal}, func(ctx context.Context, r *run) error { return r.renewCredential(ctx) })
	}
	var started []addon.Addon
	unwanted := maps.Clone(installed.Addons)
	for _, a := range c.want.Settings.Addons() {
		delete(unwanted, a.Name)
		if words := c.installation(a, installed, renewal != ""); words != "" {
			started = append(started, a)
			step(converge.Change{What: words}, func(ctx context.Context, r *run) error { return r.install(ctx, a) })
		}
	}
	for _, name := range sortedKeys(unwanted) {
		// One that this release does not know is a later one's.
		if a, known := addon.Find(name); known {
			step(converge.Disruption("switch off "+a.Title, ""), func(ctx context.Context, r *run) error { return r.uninstall(ctx, a) })
		}
	}
	if renewal != "" && !c.want.Settings.NeedsCredential() {
		step(converge.Disruption(renewal, ""), func(ctx context.Context, r *run) error { return r.keepCredential(ctx, engine.Credential{}) })
	}
	if len(steps) > 0 {
		c.then(lines, func(ctx context.Context, r *run) error { return r.changeAddons(ctx, steps, started) })
		inUse := installed.Credential
		if renewal != "" {
			inUse = engine.Credential{}
		}
		for _, old := range c.revocable(inUse) {
			c.announce(c.revocation(old))
		}
	} else if c.reachesAPI || !c.record.Served {
		c.revocations(installed.Credential)
	}
}

// installation says why an add-on's objects must be applied, or nothing.
func (v view) installation(a addon.Addon, installed engine.Installed, newCredential bool) string {
	switch fingerprint, there := installed.Addons[a.Name]; {
	case !there:
		return "switch on " + a.Title
	case fingerprint == "":
		return "mend " + a.Title + ", which is incomplete"
	case (a.Credential && newCredential) || !v.hasFingerprint(v.addonSettings(a, installed.Credential), fingerprint):
		return "update " + a.Title
	}
	return ""
}

func (v view) site(credential engine.Credential) addon.Site {
	s := v.want.Settings
	provider := s.Labels[spec.OctaviaProvider]
	if v.record.OnOVN {
		provider = cmp.Or(provider, cloud.OVN)
	}
	return addon.Site{
		ClusterID: v.record.Owner.ID, ClusterName: s.Name, APIPort: s.APIPort, Pods: v.podSite(),
		ImagePrefix: s.Labels[spec.ImagePrefix], Domain: s.Labels[spec.ClusterDomain],
		Services: s.ClusterIPs(), GrafanaPassword: s.GrafanaPassword,
		Cloud: addon.Cloud{
			AuthURL: v.want.AuthURL, Region: v.record.Region, CABundle: s.CABundle, SubnetID: v.subnetID(), ExternalNetworkID: v.want.ExternalNetworkID,
			OctaviaProvider: provider, CinderLacksZones: v.want.CinderLacksZones, CredentialID: credential.ID, CredentialSecret: credential.Secret,
		},
	}
}

// addonSettings is what an add-on is compared by. Its manifest may change with any release.
func (v view) addonSettings(a addon.Addon, credential engine.Credential) map[string]setting {
	settings := map[string]setting{}
	for name, value := range a.Inputs(v.want.Settings.Labels, v.site(credential)) {
		settings[name] = setting{value: value}
	}
	if password := v.want.Settings.GrafanaPassword; a.Password && password != "" {
		settings["password"] = setting{value: password, secret: true}
	}
	return settings
}

func (r *run) changeAddons(ctx context.Context, steps []func(context.Context, *run) error, started []addon.Addon) error {
	if !r.record.Served && !r.answers(ctx) {
		r.skipAddons(r.record, r.want)
		return context.Cause(ctx)
	}
	for _, do := range steps {
		if err := do(ctx, r); err != nil {
			return err
		}
	}
	for _, a := range started {
		if err := r.awaitAddon(ctx, a); err != nil {
			return err
		}
	}
	return nil
}

// skipAddons is for a new cluster whose API is out of reach. An error would taint one that is sound.
func (m Manager) skipAddons(record *Record, want Desired) {
	record.promised.skipsAddons = true
	summary := "The add-ons are not installed"
	if want.Settings.NativePods() {
		summary = "The agent is not installed, so no pod has a network"
	}
	m.Warn(summary, "That is done through the cluster's API, which does not answer here. "+bringInReach+" Then apply again, without repair = false.")
}

func (r *run) answers(ctx context.Context) bool {
	return r.ask(ctx, apiGraceTicks, "the cluster's API", func(api engine.API) error { _, err := api.Nodes(ctx); return err }) == nil
}

// askInstaller is ask for an engine with add-ons. Validation lets no other have any.
func (r *run) askInstaller(ctx context.Context, what string, call func(engine.Installer) error) error {
	err := r.ask(ctx, apiTicks, what, func(api engine.API) error {
		installer, ok := api.(engine.Installer)
		if !ok {
			return engine.Refusal{Err: errors.New("this engine has no add-ons")}
		}
		return call(installer)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
}

func (r *run) install(ctx context.Context, a addon.Addon) error {
	return r.askInstaller(ctx, "installing "+a.Title, func(installer engine.Installer) (err error) {
		var credential engine.Credential
		if a.Credential {
			if credential, err = installer.Credential(ctx); err != nil {
				return err
			}
		}
		manifest, err := a.Manifest(r.want.Settings.Labels, r.site(credential))
		if err != nil {
			return engine.Refusal{Err: err}
		}
		fingerprint := r.fingerprint(r.addonSettings(a, credential))
		if err := installer.Install(ctx, a.Name, fingerprint, manifest); err != nil {
			return err
		}
		r.record.Installed.Addons = overlay(r.record.Installed.Addons, map[string]string{a.Name: fingerprint})
		return nil
	})
}

func (r *run) uninstall(ctx context.Context, a addon.Addon) error {
	err := r.askInstaller(ctx, "switching off "+a.Title, func(installer engine.Installer) error { return installer.Uninstall(ctx, a.Name) })
	if err == nil {
		delete(r.record.Installed.Addons, a.Name)
	}
	return err
}

func (r *run) awaitAddon(ctx context.Context, a addon.Addon) error {
	essential, ticks := a.Name == addon.AgentName && r.want.Settings.NativePods(), addonTicks
	if essential {
		ticks = agentTicks
	}
	err := r.ask(ctx, ticks, a.Title, func(api engine.API) error {
		switch why, stuck, err := api.(engine.Installer).Unready(ctx, a.Name); {
		case stuck:
			return engine.Refusal{Err: errors.New(why)}
		case why != "":
			return errors.New(why)
		default:
			return err
		}
	})
	if err != nil && essential {
		return fmt.Errorf("new pods and Services get no network: %w\n\nFor the cause, run: kubectl --namespace kube-system logs --selector k8s-app=bay-agent", err)
	}
	if err != nil && ctx.Err() == nil {
		r.Warn("An add-on does not work yet", fmt.Sprintf("The objects of %s are installed, but %s. See its pods in kube-system.", a.Title, err))
	}
	return context.Cause(ctx)
}
