package spec

import (
	"fmt"
	"hash/crc32"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

// The labels of nodes' volumes.
const (
	BootVolumeSize   = "boot_volume_size"
	BootVolumeType   = "boot_volume_type"
	DockerVolumeType = "docker_volume_type"
	EtcdVolumeSize   = "etcd_volume_size"
	EtcdVolumeType   = "etcd_volume_type"

	// DockerVolumeSize is an argument.
	DockerVolumeSize = "docker_volume_size"
	maxVolumeGiB     = 65536
	// maxDataVolumes stays within the 26 disks that a bus of Nova's has names for.
	maxDataVolumes = 20
	ownVolumes     = "volumes"
)

// What a volume is for. The boot scripts know a data volume by that.
const (
	BootVolume      = "boot"
	ContainerVolume = "containers"
	EtcdVolume      = "etcd"
)

var volumeLabels = label.Table{
	{
		Name: BootVolumeSize, Type: label.Number, Default: "0", Check: label.Between(0, maxVolumeGiB), Effect: label.NewNodes, PerGroup: true,
		Help: "Boot from a volume of this many GiB, deleted with its server; 0 boots from local disk.",
	},
	{
		Name: BootVolumeType, Type: label.String, Effect: label.NewNodes, PerGroup: true,
		Help: "Cinder type of the boot volumes; by default the cloud's.",
	},
	{
		Name: DockerVolumeType, Type: label.String, Effect: label.NewNodes, PerGroup: true,
		Help: "Cinder type of the volumes of `docker_volume_size`; by default the cloud's.",
	},
	{
		Name: EtcdVolumeSize, Type: label.Number, Check: label.Between(0, maxVolumeGiB), Effect: label.NewMasters, Engine: Kubernetes,
		Help: "Keep each master's etcd on a volume of this many GiB, deleted with its server; by default on the root disk.",
	},
	{
		Name: EtcdVolumeType, Type: label.String, Effect: label.NewMasters, Engine: Kubernetes,
		Help: "Cinder type of those volumes; by default the cloud's.",
	},
}

// Volume is one that a server is made with, and that is deleted with it.
type Volume struct {
	For     string
	SizeGiB int
	Type    string
	// SizeName and TypeLabel are the argument or labels that set those.
	SizeName, TypeLabel string
}

// DataVolume is one of a node group's own.
type DataVolume struct {
	MountPath string `json:"mount_path"`
	SizeGiB   int    `json:"size"`
	Type      string `json:"type,omitempty"`
}

// Tag is what the volume is for. It follows from the path, so the order of a list does not matter.
func (v DataVolume) Tag() string {
	return fmt.Sprintf("data-%08x", crc32.ChecksumIEEE([]byte(v.MountPath)))
}

// settleVolumes puts a directory before those within it.
func settleVolumes(given []DataVolume) []DataVolume {
	volumes := lo.Map(given, func(v DataVolume, _ int) DataVolume { v.MountPath = path.Clean(v.MountPath); return v })
	return slices.SortedFunc(slices.Values(volumes), func(a, b DataVolume) int { return strings.Compare(a.MountPath, b.MountPath) })
}

var (
	checkMountPath = label.Matches(`(/[\w.-]+)+/?`, "an absolute path of letters, digits, dots, hyphens and underscores, such as /srv/data")
	// systemPath matches what is in use when the volumes are mounted, or has a volume of the provider's.
	systemPath = regexp.MustCompile(`^/((bin|boot|dev|etc|lib|lib64|proc|run|sbin|sys|usr|var/run|var/lib/(cloud|containerd|docker))(/.*)?|var|var/lib|var/log)?$`)
)

func (v *validator) dataVolumes(in Path, volumes []DataVolume) {
	seen := map[string]bool{}
	for i, volume := range volumes {
		at, directory := in.At(strconv.Itoa(i)), path.Clean(volume.MountPath)
		v.required(at.At("mount_path"), volume.MountPath)
		v.check(at.At("mount_path"), volume.MountPath, checkMountPath)
		if v.Known(at.At("size")) {
			v.number(at.At("size"), &volume.SizeGiB, 1, maxVolumeGiB)
		}
		if systemPath.MatchString(directory) {
			v.Errorf(at, "Invalid value", "%s belongs to the system, or to %s. Choose a directory such as /srv/data.", directory, DockerVolumeSize)
		} else if seen[directory] {
			v.Errorf(at, "Repeated volume", "Two volumes have the mount_path %s. Keep one.", directory)
		}
		seen[directory] = volume.MountPath != ""
	}
}

// Volumes lists those of each node of a group, the boot volume first.
func (s Settings) Volumes(group string) []Volume {
	labels := s.LabelsOf(group)
	volumes := []Volume{
		{BootVolume, labels.Number(BootVolumeSize), labels[BootVolumeType], BootVolumeSize, BootVolumeType},
		{ContainerVolume, s.Group(group).DockerVolumeSize, labels[DockerVolumeType], DockerVolumeSize, DockerVolumeType},
	}
	if group == MasterGroup {
		volumes = append(volumes, Volume{EtcdVolume, labels.Number(EtcdVolumeSize), labels[EtcdVolumeType], EtcdVolumeSize, EtcdVolumeType})
	}
	for _, v := range s.Group(group).Volumes {
		volumes = append(volumes, Volume{v.Tag(), v.SizeGiB, v.Type, ownVolumes, ownVolumes})
	}
	return slices.DeleteFunc(volumes, func(v Volume) bool { return v.SizeGiB == 0 })
}

// HasVolume reports whether a group's nodes have a volume for that purpose.
func (s Settings) HasVolume(group, purpose string) bool {
	return slices.ContainsFunc(s.Volumes(group), func(v Volume) bool { return v.For == purpose })
}

func (s Settings) anyHasVolume(purpose string) bool {
	return slices.ContainsFunc(s.Groups, func(g Group) bool { return s.HasVolume(g.Name, purpose) })
}

// VolumePath returns where the argument or label of that name was given for a group.
func (c Cluster) VolumePath(group, name string) Path {
	own := c.NodeGroups[group]
	switch {
	case name == ownVolumes, name == DockerVolumeSize && own.DockerVolumeSize != nil:
		return Path{"node_groups", group, name}
	case name == DockerVolumeSize:
		return c.ArgumentPath(name, c.DockerVolumeSize != nil)
	case own.Labels[name] != "":
		return Path{"node_groups", group, "labels"}
	}
	return c.LabelPath(name)
}

func (v *validator) volumes(c Cluster, s Settings) {
	for _, group := range s.Groups {
		for _, volume := range s.Volumes(group.Name) {
			if s.BareMetal && volume.For != BootVolume {
				v.Errorf(c.VolumePath(group.Name, volume.SizeName), "Data volume on bare metal",
					"A node finds such a volume by its device tag, which Nova gives only to virtual machines. Remove %s.", volume.SizeName)
				return
			}
		}
	}
}
