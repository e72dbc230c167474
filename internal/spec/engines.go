package spec

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

// The engines' names in a template's coe.
const (
	Kubernetes = "kubernetes"
	Swarm      = "swarm"

	// swarmMode is Magnum's name for the only Swarm that is left.
	swarmMode = "swarm-mode"
)

// Engines has every engine.
var Engines = []string{Kubernetes, Swarm}

var (
	defaultAPIPorts = map[string]int{Kubernetes: 6443, Swarm: 2376}
	// takenPorts are those of an engine's other programs on a master.
	takenPorts = map[string][]int{
		Kubernetes: {2379, 2380, 2381, 10248, 10249, 10250, 10256, 10257, 10259},
		Swarm:      {2377, 2378, 7946},
	}
)

// engine is Kubernetes while coe is not known.
func (t Template) engine() string {
	if t.COE == swarmMode {
		return Swarm
	}
	return cmp.Or(t.COE, Kubernetes)
}

func checkEngine(coe string) error {
	switch coe {
	case "mesos", "dcos":
		return errors.New("there is no Mesos here, as Magnum dropped it in 2022 and there is no build of it to test with; move the workloads to kubernetes or swarm")
	case swarmMode:
		return nil
	}
	return label.OneOf(Engines...)(coe)
}

// foreignLabels refuses the labels of another engine, unless they ask for nothing.
func (v *validator) foreignLabels(at Path, labels map[string]string, engine string) {
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		l, _ := Labels.Find(name)
		if value, _ := l.Parse(labels[name]); !l.IsFor(engine) && value != "" && value != "false" {
			v.Errorf(at.At(name), "Label of another engine", "%s is a label of %s, and means nothing to %s. Remove it.", name, l.Engine, engine)
		}
	}
}

// onlyKubernetes refuses an argument that no other engine can honour.
func (v *validator) onlyKubernetes(at Path, engine string, given bool, instead string) {
	if given && engine != Kubernetes {
		v.Errorf(at, "Argument of another engine", "%s works only with Kubernetes. %s", at, instead)
	}
}

func (v *validator) templateEngine(at Path, t Template) {
	if !v.Known(at.At("coe")) || !slices.Contains(Engines, t.engine()) {
		return
	}
	v.foreignLabels(at.At("labels"), t.Labels, t.engine())
	v.onlyKubernetes(at.At("volume_driver"), t.engine(), t.VolumeDriver == cinder, "Install a Docker volume plugin in post_join_commands.")
	v.onlyKubernetes(at.At("registry_enabled"), t.engine(), t.RegistryEnabled, "Run a registry as a service.")
}

func (v *validator) clusterEngine(c Cluster) {
	engine := c.Template.engine()
	if !v.Known(Path{"template", "coe"}) || !slices.Contains(Engines, engine) {
		return
	}
	const noTaints = "Give the nodes node_labels, and the services placement constraints."
	v.foreignLabels(Path{"labels"}, c.Labels, engine)
	v.onlyKubernetes(Path{"node_taints"}, engine, len(c.NodeTaints) > 0, noTaints)
	v.onlyKubernetes(Path{"restore"}, engine, c.Restore != Restore{}, "Deploy the stacks again on a new cluster.")
	v.onlyKubernetes(Path{"secrets_key_rotation"}, engine, c.SecretsRotation != Rotation{}, "Remove it.")
	for _, name := range slices.Sorted(maps.Keys(c.NodeGroups)) {
		at := Path{"node_groups", name}
		v.foreignLabels(at.At("labels"), c.NodeGroups[name].Labels, engine)
		v.onlyKubernetes(at.At("node_taints"), engine, len(c.NodeGroups[name].NodeTaints) > 0, noTaints)
	}
}
