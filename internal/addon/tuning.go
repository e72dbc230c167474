package addon

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

// TuningLabel has the user's changes to the add-ons' workloads.
var TuningLabel = label.Label{
	Name: "addon_workloads", Type: label.YAML, Check: checkTunings, Effect: label.InPlace,
	Help: "`replicas`, `nodeSelector`, `tolerations` and `resources` for [the add-ons' workloads](addons.md#replicas-placement-and-resources), by name.",
}

type tuning struct {
	Replicas     *int                `json:"replicas,omitempty"`
	NodeSelector map[string]string   `json:"nodeSelector,omitempty"`
	Tolerations  []corev1.Toleration `json:"tolerations,omitempty"`
	// Resources goes by the container's name.
	Resources map[string]corev1.ResourceRequirements `json:"resources,omitempty"`
}

// scalable workloads elect a leader, or keep nothing of their own.
var scalable = []string{"bay-cinder-controller", "bay-cloud-controller", "bay-dashboard", "bay-metrics-server"}

// podSpecPaths says where each kind of workload has its pods' spec.
var podSpecPaths = map[string][]string{
	"Deployment": {"spec", "template", "spec"}, "DaemonSet": {"spec", "template", "spec"}, "CronJob": {"spec", "jobTemplate", "spec", "template", "spec"},
}

func checkTunings(text string) error {
	var all map[string]tuning
	if err := label.DecodeStrictly(text, &all); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if n := all[name].Replicas; n != nil && (*n < 1 || !slices.Contains(scalable, name)) {
			return fmt.Errorf("%s cannot have %d replicas; only %s take a number, of 1 or more", name, *n, strings.Join(scalable, ", "))
		}
	}
	return nil
}

func tuningsOf(labels label.Values) (all map[string]tuning) {
	_ = json.Unmarshal([]byte(labels[TuningLabel.Name]), &all) // validation has refused a bad one
	return all
}

// CheckTuning fails for a workload or a container that none of the add-ons has.
func CheckTuning(addons []Addon, labels label.Values, site Site) error {
	all, names := tuningsOf(labels), []string{}
	if len(all) == 0 {
		return nil
	}
	for _, a := range addons {
		manifest, _, _ := a.untuned(labels, site) // what the site lacks as yet has no bearing on these names
		_, err := editWorkloads(manifest, func(o *unstructured.Unstructured) error {
			names = append(names, o.GetName())
			return all[o.GetName()].apply(o)
		})
		if err != nil {
			return err
		}
	}
	if unknown := lo.Without(slices.Sorted(maps.Keys(all)), names...); len(unknown) > 0 {
		return fmt.Errorf("no add-on that is switched on has a workload %s; remove it, or name one of %v", unknown[0], names)
	}
	return nil
}

// tune records what it changes among the inputs.
func tune(manifest []byte, all map[string]tuning, inputs map[string]string) ([]byte, error) {
	if len(all) == 0 {
		return manifest, nil
	}
	return editWorkloads(manifest, func(o *unstructured.Unstructured) error {
		if t, tuned := all[o.GetName()]; tuned {
			text, _ := json.Marshal(t) // plain data cannot fail
			inputs[TuningLabel.Name+"."+o.GetName()] = string(text)
		}
		return all[o.GetName()].apply(o)
	})
}

func editWorkloads(manifest []byte, edit func(*unstructured.Unstructured) error) ([]byte, error) {
	separator := []byte("\n---\n") // a user's text is only ever in the manifests as JSON, on one line
	documents := bytes.Split(manifest, separator)
	for i, document := range documents {
		var o unstructured.Unstructured
		err := yaml.Unmarshal(document, &o.Object)
		if err == nil && podSpecPaths[o.GetKind()] != nil {
			if err = edit(&o); err == nil {
				documents[i], err = yaml.Marshal(o.Object)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return bytes.Join(documents, separator), nil
}

func (t tuning) apply(o *unstructured.Unstructured) error {
	at, pod := podSpecPaths[o.GetKind()], corev1.PodSpec{}
	fields, _, err := unstructured.NestedMap(o.Object, at...)
	if err := errors.Join(err, runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &pod)); err != nil {
		return err
	}
	// The add-on's own selector wins, as it keeps a credential on the masters.
	pod.NodeSelector, pod.Tolerations = lo.Assign(t.NodeSelector, pod.NodeSelector), append(pod.Tolerations, t.Tolerations...)
	containers := map[string]*corev1.Container{}
	for _, list := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range list {
			containers[list[i].Name] = &list[i]
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.Resources)) {
		if containers[name] == nil {
			return fmt.Errorf("%s has no container %s; under resources, name one of %v", o.GetName(), name, slices.Sorted(maps.Keys(containers)))
		}
		containers[name].Resources = t.Resources[name]
	}
	if t.Replicas != nil {
		pod.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway,
			LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"k8s-app": o.GetName()}},
		}}
		err = unstructured.SetNestedField(o.Object, int64(*t.Replicas), "spec", "replicas")
	}
	fields, unconverted := runtime.DefaultUnstructuredConverter.ToUnstructured(&pod)
	return errors.Join(err, unconverted, unstructured.SetNestedMap(o.Object, fields, at...))
}
