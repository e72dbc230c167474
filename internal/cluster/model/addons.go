package model

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/spec"
	"terraform.local/local/terraform-provider-bay/internal/versions"
)

// RenderAddon returns an add-on as this cluster is to have it.
func (c *Cluster) RenderAddon(a addon.Addon, credential engine.Credential) (engine.Addon, error) {
	site := c.site(credential)
	if a.Name == addon.NodesName {
		site.State = c.controllersState()
	}
	manifest, err := a.Manifest(c.Spec.Settings.Labels, site)
	return engine.Addon{Name: a.Name, SpecHash: c.AddonHash(a, credential), Manifest: manifest}, err
}

// AddonsAtBoot returns those that the first master installs, so that a cluster has them even if its API is out of reach.
// A snapshot has its own, but its administrators may have been revoked since.
func (c *Cluster) AddonsAtBoot(restore bool) (rendered []engine.Addon, err error) {
	for _, a := range c.Spec.Settings.Addons() {
		if a.AtBoot && (!restore || a.Name == addon.AdministratorsName) {
			one, err := c.RenderAddon(a, engine.Credential{})
			if err != nil {
				return nil, err
			}
			rendered = append(rendered, one)
		}
	}
	return rendered, nil
}

// AddonHash is what an add-on is compared by. Its manifest may change with any release.
func (c *Cluster) AddonHash(a addon.Addon, credential engine.Credential) string {
	settings := Settings{}
	for name, value := range a.Inputs(c.Spec.Settings.Labels, c.site(credential)) {
		settings[name] = Setting{Value: value}
	}
	if password := c.Spec.Settings.GrafanaPassword; a.Password && password != "" {
		settings["password"] = Setting{Value: password, Secret: true}
	}
	if proxy := c.Spec.Settings.Proxy; a.Name == addon.BackupName && proxy.Enabled() {
		settings["proxy"] = Setting{Value: fmt.Sprint(proxy.Environment()), Secret: true}
	}
	if a.Name == addon.NodesName {
		settings["state"] = Setting{Value: c.controllersState(), Secret: true}
	}
	return settings.Hash(c.State.Owner.ID)
}

// controllersState is the State as the node controller gets it: what workers are made from, and no private key.
func (c *Cluster) controllersState() string {
	want, keys := c.Spec, c.State.Keys.Locked()
	s := &want.Settings
	s.GrafanaPassword, s.AdminRotation, s.S3AccessKey, s.S3SecretVersion = "", "", "", ""
	s.Restore, s.SecretsRotation, s.NoRepair = spec.Restore{}, spec.Rotation{}, false
	text, _ := json.Marshal(State{ // plain data cannot fail
		Format: PlainFormat, Owner: c.State.Owner, ProjectID: c.State.ProjectID, Region: c.State.Region, Provisioned: true,
		Keys: engine.Keys{CAs: keys.CAs, Also: keys.Also}, Applied: want, Endpoints: c.Endpoints(),
	})
	return string(text)
}

// HasController reports whether the node controller is installed, in whole or in part.
func (c *Cluster) HasController() bool { return lo.HasKey(c.State.Installed.Addons, addon.NodesName) }

// Fetcher returns what a new master needs to fetch a scheduled backup.
func (c *Cluster) Fetcher(credential engine.Credential) (f engine.Fetcher, err error) {
	f.Image, f.Files, err = addon.BackupFetcher(c.Spec.Settings.Labels, c.site(credential))
	return f, err
}

func (c *Cluster) site(credential engine.Credential) addon.Site {
	s, observed := c.Spec.Settings, c.Observed
	provider := s.Labels[spec.OctaviaProvider]
	if c.DefaultIsOVN() {
		provider = cmp.Or(provider, cloud.OVN)
	}
	var pods *addon.PodNetwork
	if needs := s.DriverNeeds(); needs.Native != nil {
		pods = &addon.PodNetwork{
			RouterID: c.Router().ID, SubnetPoolID: observed.SubnetPools.Get(RolePods).ID, ServiceSubnetID: observed.Subnets.Get(RoleServices).ID,
			Range: needs.Pods.CIDR, Nodes: c.Spec.SubnetCIDR(), Services: s.Labels.CIDR(spec.ServiceRange),
			PortsPerNode: needs.Native.PortsPerNode, WarmPorts: needs.Native.WarmPorts, MTU: c.Spec.ExistingRouter.MTU,
		}
		if s.DualStack() {
			pods.IPv6 = &addon.PodRanges{
				SubnetPoolID: observed.SubnetPools.Get(RolePods + InIPv6).ID,
				Range:        s.IPv6Pods(), Nodes: c.IPv6Subnet(spec.MasterGroup).CIDR, Services: s.Labels.CIDR(spec.IPv6ServiceRange),
			}
		}
	}
	// Any recent client can take a snapshot.
	keys, etcdTag := c.Keys(), cmp.Or(s.Labels[spec.EtcdTag], versions.Nearest(s.Labels[spec.KubeTag]).KubeadmEtcd)
	return addon.Site{
		AdminGroup: s.BoundGroup(),
		Backup: addon.Backup{
			EtcdTag: etcdTag, Passwords: keys.BackupPasswords(), KeyName: keys.DataKeyInUse, Restores: c.State.Restores,
			AccessKey: s.S3AccessKey, SecretKey: c.Spec.WriteOnly.S3SecretKey, SecretVersion: s.S3SecretVersion, Proxy: s.Proxy.Environment(),
		},
		ClusterID: c.State.Owner.ID, ClusterName: s.Name, APIPort: s.APIPort, Pods: pods,
		ImagePrefix: s.Labels[spec.ImagePrefix], Domain: s.Labels[spec.ClusterDomain],
		Services: s.ClusterIPs(), IPv6Services: s.IPv6ClusterIPs(), TrustedKubelets: s.Production(), GrafanaPassword: s.GrafanaPassword,
		Cloud: addon.Cloud{
			AuthURL: c.Spec.AuthURL, Region: c.State.Region, CABundle: s.CABundle, SubnetID: c.SubnetID(), ExternalNetworkID: c.Spec.ExternalNetworkID,
			OctaviaProvider: provider, CinderLacksZones: c.Spec.CinderLacksZones, CredentialID: credential.ID, CredentialSecret: credential.Secret,
		},
	}
}
