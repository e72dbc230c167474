package spec

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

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
	AdminRotation      string `json:"admin_rotation"`
	S3Credential       struct {
		AccessKey string `json:"access_key_id"`
		// SecretKey is write-only too.
		SecretKey string `json:"secret_access_key_wo"`
		Version   string `json:"secret_access_key_wo_version"`
	} `json:"s3_credential"`
}

// Addons lists those that are switched on.
func (s Settings) Addons() []addon.Addon {
	return addon.Wanted(s.Labels, addon.Arguments{
		VolumeDriver: s.VolumeDriver, RegistryEnabled: s.Registry, NativePods: s.NativePods(), TrustedKubelets: s.Production(), OwnAdmins: s.Production(),
		NodeController: len(s.Autoscaled()) > 0 || s.HealsByItself(),
	})
}

// OwnAdminGroups begins each BoundGroup.
const OwnAdminGroups = "bay:administrators"

// BoundGroup is the one that the administrators' binding is for, if the cluster has that.
func (s Settings) BoundGroup() string {
	switch {
	case !s.Production():
		return ""
	case s.AdminRotation == "":
		return OwnAdminGroups
	default:
		return fmt.Sprintf("%s:%.6x", OwnAdminGroups, sha256.Sum256([]byte(s.AdminRotation)))
	}
}

// AdminGroup is that of a short-lived administrator, or empty for a long-lived one in kubeadm's.
// A refresh renews the former, and has the keys for that only if the state has.
func (s Settings) AdminGroup() string {
	return lo.Ternary(s.KeyStorage == KeysInState, s.BoundGroup(), "")
}

// CheckAddons needs the cluster's own settings, as its profile depends on when it was created.
func (c Cluster) CheckAddons(s Settings, unknown Unknowns) (problems Problems) {
	if c.AdminRotation != "" && s.AdminGroup() == "" && unknown.Known(Path{"key_storage"}) {
		problems.Errorf(Path{"admin_rotation"}, "Argument without a use", "Only a cluster with %s = %q and its keys in the state has an administrator that can be revoked alone. Use ca_rotation.", Profile, production)
	}
	site := addon.Site{GrafanaPassword: s.GrafanaPassword, Pods: lo.Ternary(s.NativePods(), &addon.PodNetwork{}, nil)}
	if err := addon.CheckTuning(s.Addons(), s.Labels, site); err != nil && unknown.Known(Path{"grafana"}) {
		problems.Errorf(c.LabelPath(addon.TuningLabel.Name), "Invalid label", "%s: %s.", addon.TuningLabel.Name, err)
	}
	return problems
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
	const actors = "an add-on that acts in the cloud: cloud_provider_enabled, bay_agent_enabled, volume_driver, registry_enabled, backups to Swift or the node controller"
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
	v.backups(c, s)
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

func (v *validator) backups(c Cluster, s Settings) {
	storage, at := s.Labels[addon.BackupStorageLabel], Path{"s3_credential"}
	if c.Restore.Backup != "" && storage == "" {
		v.Errorf(Path{"restore"}, "No backups to restore", "Set the label %s, and those that go with it, as they were when the backup was saved.", addon.BackupStorageLabel)
	}
	if storage != addon.S3 {
		if c.S3Credential.AccessKey+s.Labels[addon.BackupEndpointLabel]+s.Labels[addon.BackupRegionLabel] != "" {
			v.Errorf(c.LabelPath(addon.BackupStorageLabel), "Argument without a use", "s3_credential and the labels backup_s3_* are for %s = %q. Set that, or remove them.", addon.BackupStorageLabel, addon.S3)
		}
		return
	}
	for _, name := range []string{addon.BackupEndpointLabel, addon.BackupBucketLabel} {
		if s.Labels[name] == "" {
			v.Errorf(c.LabelPath(addon.BackupStorageLabel), "Missing label", "Backups to S3 need the label %s. Set it.", name)
		}
	}
	if c.S3Credential.AccessKey == "" && v.Known(at) {
		v.Errorf(at, "Missing value", "Backups to S3 need s3_credential. Give it a key that may list, read, write and delete in the bucket.")
	}
}
