package spec

import (
	"errors"
	"slices"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/label"
)

const cinder = "cinder"

// AddonArguments are a cluster's arguments for its add-ons, which must be in no template.
type AddonArguments struct {
	Grafana struct {
		Password string `json:"admin_password"`
	} `json:"grafana"`
	Credential struct {
		ID string `json:"id"`
		// Secret is write-only, so it is no part of the settings.
		Secret string `json:"secret_wo"`
	} `json:"application_credential"`
	CredentialRotation string `json:"credential_rotation"`
}

// Addons lists those that are switched on.
func (s Settings) Addons() []addon.Addon {
	return addon.Wanted(s.Labels, addon.Arguments{VolumeDriver: s.VolumeDriver, RegistryEnabled: s.Registry, NativePods: s.NativePods(), TrustedKubelets: s.Production()})
}

// HasAddon reports whether that one is.
func (s Settings) HasAddon(name string) bool {
	return slices.ContainsFunc(s.Addons(), func(a addon.Addon) bool { return a.Name == name })
}

// UsesOctavia reports whether the cluster or an add-on makes load balancers.
func (s Settings) UsesOctavia() bool {
	return len(s.Balancers()) > 0 || slices.ContainsFunc(s.Addons(), func(a addon.Addon) bool { return a.CloudService == addon.Octavia })
}

// NeedsCredential reports whether an add-on acts in the cloud.
func (s Settings) NeedsCredential() bool {
	return slices.ContainsFunc(s.Addons(), func(a addon.Addon) bool { return a.Credential })
}

// MakesCredential reports whether it is for the provider to make that credential.
func (s Settings) MakesCredential() bool { return s.NeedsCredential() && s.CredentialID == "" }

func checkVolumeDriver(name string) error {
	if name == "rexray" {
		return errors.New("REX-Ray is no longer maintained; under Kubernetes write cinder, and under Swarm install a volume plugin in post_join_commands")
	}
	return label.OneOf(cinder)(name)
}

func checkGrafanaPassword(password string) error {
	if password != strings.TrimSpace(password) {
		return errors.New("the password begins or ends with white space, which Grafana would drop; remove that")
	}
	return nil
}

func (v *validator) addons(c Cluster, s Settings) {
	unused := func(name, value string, used bool, by string) {
		if value != "" && !used {
			v.Errorf(Path{name}, "Argument without a use", "%s is for %s. Switch that on, or remove the argument.", name, by)
		}
	}
	const actors = "an add-on that acts in the cloud: cloud_provider_enabled, bay_agent_enabled, volume_driver or registry_enabled"
	unused("grafana", c.Grafana.Password, slices.ContainsFunc(s.Addons(), func(a addon.Addon) bool { return a.Password }), "the label prometheus_monitoring")
	unused("application_credential", c.Credential.ID, s.NeedsCredential(), actors)
	unused("credential_rotation", c.CredentialRotation, s.NeedsCredential(), actors)
	if at := (Path{"application_credential"}); (c.Credential.ID == "") != (c.Credential.Secret == "") && v.Known(at) {
		v.Errorf(at, "Half a credential", "id and secret_wo go together. Give both, or remove the argument for the provider to make a credential.")
	}
	if c.Credential.ID != "" && c.CredentialRotation != "" {
		v.Errorf(Path{"credential_rotation"}, "Argument without a use", "The provider cannot rotate a credential of yours. Remove the argument, and give another application_credential.")
	}
	if s.Labels[addon.NetworkPolicyLabel] != "" && s.DriverNeeds().EnforcesPolicies {
		v.Errorf(c.LabelPath(addon.NetworkPolicyLabel), "Two policy controllers", "The network driver %s enforces NetworkPolicy itself. Remove the label %s.", s.Driver, addon.NetworkPolicyLabel)
	}
	for _, a := range s.Addons() {
		given, at := c.lookUp(a.Labels[0].Name)
		if value, _ := a.Labels[0].Parse(given); a.Labels[0].Type == label.Bool && value == "false" {
			v.Errorf(at, "Switched on and off", "%s is false, and an argument of the template asks for %s. Remove one of the two.", a.Labels[0].Name, a.Title)
		}
	}
	if s.Labels.Bool(addon.KeystoneAuthLabel) && s.APIPort == addon.KeystoneAuthPort {
		v.Errorf(Path{"template", "apiserver_port"}, "Invalid apiserver_port", "With %s, the webhook listens on port %d. Choose another.", addon.KeystoneAuthLabel, s.APIPort)
	}
}
