package provider

import (
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Arguments of Magnum's resources that cannot mean anything here. They are in
// the schemas so that a configuration that is moved over is told why, and what
// to do instead. A value that asks for nothing is accepted.

const (
	whyNoPlainText  = "The Kubernetes API serves TLS only. Remove the argument."
	whyNoSharing    = "A template is a value in Terraform's state, and no service lists it. Remove the argument, and share `spec` through a module or an output."
	whyNoRegion     = "A template is a value and is in no region. Set `region` on the cluster or the provider."
	whyNoDistro     = "Nodes find out their distribution themselves. Remove the argument."
	whyNoRegistry   = "The provider runs no registry. Remove the argument, and point the label `container_infra_prefix` at your own."
	whyNoVolumes    = "The provider installs no storage driver. Remove the argument, and install Cinder CSI with the helm provider."
	whyNoDockerDisk = "Containers are kept on the root disk. Remove the argument, and size that disk with the label `boot_volume_size`."
	whyOverlayOnly  = "containerd stores images with overlayfs. Remove the argument, or set it to `overlay2`."
	whyNoTemplateID = "A cluster cannot look a template up. Write `template = bay_cluster_template.<name>.spec`."
	whyNoDiscovery  = "etcd's members join through kubeadm, with no discovery service. Remove the argument."

	magnumOnly = "Magnum's, and refused here. "
)

var (
	magnumTemplateAttributes = attributes{
		"tls_disabled":          optionalBool(magnumOnly + whyNoPlainText),
		"public":                optionalBool(magnumOnly + whyNoSharing),
		"hidden":                optionalBool(magnumOnly + whyNoSharing),
		"region":                optionalString(magnumOnly + whyNoRegion),
		"cluster_distro":        optionalString(magnumOnly + whyNoDistro),
		"registry_enabled":      optionalBool(magnumOnly + whyNoRegistry),
		"volume_driver":         optionalString(magnumOnly + whyNoVolumes),
		"docker_volume_size":    optionalNumber(magnumOnly + whyNoDockerDisk),
		"docker_storage_driver": optionalString(magnumOnly + whyOverlayOnly),
	}
	magnumClusterAttributes = attributes{
		"cluster_template_id": optionalString(magnumOnly + whyNoTemplateID),
		"discovery_url":       optionalString(magnumOnly + whyNoDiscovery),
		"docker_volume_size":  optionalNumber(magnumOnly + whyNoDockerDisk),
	}
)

type magnumTemplateArguments struct {
	TLSDisabled         bool   `json:"tls_disabled"`
	Public              bool   `json:"public"`
	Hidden              bool   `json:"hidden"`
	Region              string `json:"region"`
	ClusterDistro       string `json:"cluster_distro"`
	RegistryEnabled     bool   `json:"registry_enabled"`
	VolumeDriver        string `json:"volume_driver"`
	DockerVolumeSize    int    `json:"docker_volume_size"`
	DockerStorageDriver string `json:"docker_storage_driver"`
}

func (a magnumTemplateArguments) refusals() spec.Problems {
	var p spec.Problems
	refuse(&p, "tls_disabled", a.TLSDisabled, whyNoPlainText)
	refuse(&p, "public", a.Public, whyNoSharing)
	refuse(&p, "hidden", a.Hidden, whyNoSharing)
	refuse(&p, "region", a.Region != "", whyNoRegion)
	refuse(&p, "cluster_distro", a.ClusterDistro != "", whyNoDistro)
	refuse(&p, "registry_enabled", a.RegistryEnabled, whyNoRegistry)
	refuse(&p, "volume_driver", a.VolumeDriver != "", whyNoVolumes)
	refuse(&p, "docker_volume_size", a.DockerVolumeSize != 0, whyNoDockerDisk)
	refuse(&p, "docker_storage_driver", !slices.Contains([]string{"", "overlay", "overlay2"}, a.DockerStorageDriver), whyOverlayOnly)
	return p
}

type magnumClusterArguments struct {
	TemplateID       string `json:"cluster_template_id"`
	DiscoveryURL     string `json:"discovery_url"`
	DockerVolumeSize int    `json:"docker_volume_size"`
}

func (a magnumClusterArguments) refusals(unknown spec.Unknowns) spec.Problems {
	var p spec.Problems
	refuse(&p, "cluster_template_id", a.TemplateID != "" || !unknown.Known(spec.Path{"cluster_template_id"}), whyNoTemplateID)
	refuse(&p, "discovery_url", a.DiscoveryURL != "", whyNoDiscovery)
	refuse(&p, "docker_volume_size", a.DockerVolumeSize != 0, whyNoDockerDisk)
	return p
}

func refuse(problems *spec.Problems, name string, asked bool, why string) {
	if asked {
		problems.Errorf(spec.Path{name}, "Unsupported Magnum argument", "%s cannot be honoured. %s", name, why)
	}
}
