package addon

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/versions"
)

// CloudProviderLabel switches the cloud controller on.
const CloudProviderLabel = "cloud_provider_enabled"

// What the API server and the masters must know of the Keystone webhook.
const (
	KeystoneAuthLabel = "keystone_auth_enabled"
	// KeystoneAuthPort is where the API server asks, on 127.0.0.1 of each master. A filter
	// answers there, in front of the webhook on KeystoneWebhookPort.
	KeystoneAuthPort    = 8443
	KeystoneWebhookPort = 18443
	// KeystoneAuthDir holds its tls.crt and tls.key on each master.
	KeystoneAuthDir = "/etc/kubernetes/pki/keystone-auth"
)

// The add-on for volumes, and its label that has it heed zones.
const (
	CinderName          = "cinder-csi"
	CinderTopologyLabel = "cinder_csi_topology_enabled"
)

const (
	cinderCSIEnabled = "cinder_csi_enabled"

	cloudProviderTag = "cloud_provider_tag"
	cinderPluginTag  = "cinder_csi_plugin_tag"
	keystoneAuthTag  = "k8s_keystone_auth_tag"
)

// OpenStackTags are the labels for the programs of cloud-provider-openstack, which has a release for each minor version of Kubernetes.
var OpenStackTags = []string{cloudProviderTag, cinderPluginTag, keystoneAuthTag}

func openStackTagLabel(name, image string) label.Label {
	l := tagLabel(name, image, versions.Default.OpenStack)
	l.Help += " " + versions.FollowsKubeTag
	return l
}

// servicesWith picks the Services whose load balancers a controller guards with that finalizer.
func servicesWith(finalizer string) Dependents {
	return Dependents{Path: "/api/v1/services", Words: "Services with load balancers", Has: func(service map[string]any) bool {
		finalizers, _, _ := unstructured.NestedStringSlice(service, "metadata", "finalizers")
		return slices.Contains(finalizers, finalizer)
	}}
}

var cloudController = Addon{
	Name:  "cloud-controller",
	Title: "the cloud controller",
	Labels: label.Table{
		switchLabel(CloudProviderLabel, "Give each Service of type `LoadBalancer` an Octavia load balancer."),
		openStackTagLabel(cloudProviderTag, "openstack-cloud-controller-manager"),
	},
	Credential: true, CloudService: Octavia,
	Dependents: servicesWith("service.kubernetes.io/load-balancer-cleanup"),
	wanted:     whenTrue(CloudProviderLabel),
}

var cinderCSI = Addon{
	Name:  CinderName,
	Title: "the Cinder volume driver",
	Labels: label.Table{
		switchLabel(cinderCSIEnabled, "Provide persistent volumes from Cinder through a default storage class, as `volume_driver = \"cinder\"` does."),
		{
			Name: CinderTopologyLabel, Type: label.Bool, Effect: label.InPlace,
			Help: "Make each volume in its pod's zone, and keep the pod there. By default that is so if Cinder has the workers' zones when the driver is switched on.",
		},
		openStackTagLabel(cinderPluginTag, "cinder-csi-plugin"),
		tagLabel("csi_attacher_tag", "csi-attacher", "v4.10.0"),
		tagLabel("csi_provisioner_tag", "csi-provisioner", "v5.3.0"),
		tagLabel("csi_resizer_tag", "csi-resizer", "v1.14.0"),
		tagLabel("csi_node_driver_registrar_tag", "csi-node-driver-registrar", "v2.15.0"),
		tagLabel("csi_liveness_probe_tag", "livenessprobe", "v2.17.0"),
		{
			Name:    "csi_snapshotter_tag",
			Refusal: "no snapshotter is installed, as it needs resource definitions and a controller that Kubernetes does not come with; remove the label, and take snapshots in Cinder",
		},
	},
	Credential: true, CloudService: "block-storage",
	Dependents: Dependents{Path: "/api/v1/persistentvolumes", Words: "persistent volumes in Cinder", Has: func(volume map[string]any) bool {
		driver, _, _ := unstructured.NestedString(volume, "spec", "csi", "driver")
		return driver == "cinder.csi.openstack.org"
	}},
	wanted: func(labels label.Values, a Arguments) bool {
		return a.VolumeDriver == "cinder" || labels.Bool(cinderCSIEnabled)
	},
}

var keystoneAuth = Addon{
	Name:  "keystone-auth",
	Title: "the Keystone webhook",
	Labels: label.Table{
		{
			Name: KeystoneAuthLabel, Type: label.Bool, Default: "false", Effect: label.NewMasters,
			Help: "Let the API accept Keystone tokens. Their users have no rights until a role is bound to them or to their project's ID.",
		},
		openStackTagLabel(keystoneAuthTag, "k8s-keystone-auth"),
		sidecarTagLabel("keystone_auth_python_tag", "python", pythonTag, "keeps Keystone's users and groups from taking Kubernetes' own names"),
	},
	wanted: whenTrue(KeystoneAuthLabel),
}
