package addons

import (
	"context"
	"errors"
	"fmt"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine"
)

func changeAddons(ctx context.Context, e *task.Env, steps []task.Run, started []addon.Addon) error {
	if !e.State.Provisioned && e.AwaitAPI(ctx) != nil {
		Skip(e)
		return context.Cause(ctx)
	}
	for _, run := range steps {
		if err := run(ctx, e); err != nil {
			return err
		}
	}
	for _, a := range started {
		if err := await(ctx, e, a); err != nil {
			return err
		}
	}
	return nil
}

// Skip is for a new cluster whose API is out of reach. An error would taint one that is sound.
func Skip(e *task.Env) {
	e.InFlight.SkipsAddons = true
	summary := "The add-ons are not installed"
	if e.Spec.Settings.NativePods() {
		summary = "The agent is not installed, so no pod has a network"
	}
	e.Warn(summary, "That is done through the cluster's API, which does not answer here. "+task.BringInReach+" Then apply again, without repair = false.")
}

// ask is Env.Ask for an engine with add-ons. Validation lets no other have any.
func ask(ctx context.Context, e *task.Env, what string, call func(engine.Installer) error) error {
	err := e.Ask(ctx, task.APITimeout, what, func(api engine.API) error {
		installer, ok := api.(engine.Installer)
		if !ok {
			return engine.Permanent{Err: errors.New("this engine has no add-ons")}
		}
		return call(installer)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
}

func install(ctx context.Context, e *task.Env, a addon.Addon) error {
	return ask(ctx, e, "installing "+a.Title, func(installer engine.Installer) (err error) {
		var credential engine.Credential
		if a.Credential {
			if credential, err = installer.Credential(ctx); err != nil {
				return err
			}
		}
		manifest, err := a.Manifest(e.Spec.Settings.Labels, site(e.Cluster, credential))
		if err != nil {
			return engine.Permanent{Err: err}
		}
		hash := specHash(e.Cluster, a, credential)
		if err := installer.Install(ctx, a.Name, hash, manifest); err != nil {
			return err
		}
		e.State.Installed.Addons = model.Overlay(e.State.Installed.Addons, map[string]string{a.Name: hash})
		return nil
	})
}

func uninstall(ctx context.Context, e *task.Env, a addon.Addon) error {
	err := ask(ctx, e, "switching off "+a.Title, func(installer engine.Installer) error { return installer.Uninstall(ctx, a.Name) })
	if err == nil {
		delete(e.State.Installed.Addons, a.Name)
	}
	return err
}

func await(ctx context.Context, e *task.Env, a addon.Addon) error {
	essential, timeout := a.Name == addon.AgentName && e.Spec.Settings.NativePods(), addonTimeout
	if essential {
		timeout = agentTimeout
	}
	err := e.Ask(ctx, timeout, a.Title, func(api engine.API) error {
		switch why, stuck, err := api.(engine.Installer).Unready(ctx, a.Name); {
		case stuck:
			return engine.Permanent{Err: errors.New(why)}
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
		e.Warn("An add-on does not work yet", fmt.Sprintf("The objects of %s are installed, but %s. See its pods in kube-system.", a.Title, err))
	}
	return context.Cause(ctx)
}
