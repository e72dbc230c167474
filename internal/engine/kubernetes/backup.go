package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"terraform.local/local/terraform-provider-bay/internal/engine"
)

// backupJobs names the add-on's CronJob, and labels what that makes.
const backupJobs = "bay-backup"

const backupPath = "/apis/batch/v1/namespaces/kube-system/cronjobs/" + backupJobs

// StartBackup implements engine.Upgrader.
func (a *API) StartBackup(ctx context.Context, name string) error {
	return a.runOnce(ctx, backupPath, name)
}

// runOnce starts a CronJob's Job now, unless it has one for that occasion.
func (a *API) runOnce(ctx context.Context, path, occasion string) error {
	cronJob, err := a.get(ctx, path)
	if cronJob == nil || err != nil {
		return err
	}
	template, _, _ := unstructured.NestedMap(cronJob.Object, "spec", "jobTemplate") // the API has checked it
	job := &unstructured.Unstructured{Object: template}
	job.SetGroupVersionKind(batchv1.SchemeGroupVersion.WithKind("Job"))
	job.SetNamespace(cronJob.GetNamespace())
	// The spec hash is in the template, so each change of settings is a new generation.
	job.SetName(fmt.Sprintf("%s-%s-%d", cronJob.GetName(), occasion, cronJob.GetGeneration()))
	job.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(cronJob, cronJob.GroupVersionKind())})
	return a.apply(ctx, job)
}

// backups returns the zero ones if the CronJob is gone. newest is the last Job that was started.
func (a *API) backups(ctx context.Context) (found engine.Backups, newest batchv1.Job, err error) {
	cronJob, err := a.client.BatchV1().CronJobs(metav1.NamespaceSystem).Get(ctx, backupJobs, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return found, newest, nil
	} else if err != nil {
		return found, newest, fmt.Errorf("reading the CronJob %s: %w", backupJobs, err)
	}
	jobs, err := a.client.BatchV1().Jobs(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: "k8s-app=" + backupJobs})
	if err != nil {
		return found, newest, fmt.Errorf("listing the Jobs of %s: %w", backupJobs, err)
	}
	if found.Began = cronJob.CreationTimestamp.Time; cronJob.Status.LastSuccessfulTime != nil {
		found.Saved = cronJob.Status.LastSuccessfulTime.Time
	}
	slices.SortStableFunc(jobs.Items, func(a, b batchv1.Job) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, newest = range jobs.Items {
		if end := ending(newest); end.Type == batchv1.JobFailed {
			found.Failure = "Job " + newest.Name + " failed" + cmp.Or(a.lastWordsOf(ctx, newest), " ("+end.Message+")")
		} else if end.Type == batchv1.JobComplete {
			found.Failure = ""
		}
	}
	return found, newest, nil
}

// ending is the zero condition for a Job that has not ended.
func ending(job batchv1.Job) batchv1.JobCondition {
	for _, c := range job.Status.Conditions {
		if (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue {
			return c
		}
	}
	return batchv1.JobCondition{}
}

func (a *API) podsOf(ctx context.Context, job batchv1.Job) []corev1.Pod {
	pods, err := a.client.CoreV1().Pods(job.Namespace).List(ctx, metav1.ListOptions{LabelSelector: batchv1.JobNameLabel + "=" + job.Name})
	if err != nil {
		return nil // they only add detail
	}
	return pods.Items
}

func (a *API) lastWordsOf(ctx context.Context, job batchv1.Job) (words string) {
	for _, pod := range a.podsOf(ctx, job) {
		for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			words = cmp.Or(words, lastWords(c.State))
		}
	}
	return words
}

// backupUnready is Unready for the backups, which work once the newest has been saved.
func (a *API) backupUnready(ctx context.Context) (why string, stuck bool, err error) {
	found, newest, err := a.backups(ctx)
	if err != nil || ending(newest).Type != "" {
		return found.Failure, found.Failure != "", err
	}
	for _, pod := range a.podsOf(ctx, newest) {
		if cause := hopeless(pod); cause != "" {
			return "pod " + pod.Name + " " + cause, true, nil
		}
	}
	return "Job " + newest.Name + " has not ended", false, nil
}
