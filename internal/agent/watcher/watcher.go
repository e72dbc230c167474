// Package watcher keeps the cloud in line with a cluster's pods, Services and policies. It stores
// nothing: what it knows, it can read again from ownership tags in the cloud and annotations on pods.
package watcher

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrl "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
)

const (
	// resync is how soon a change that was made in the cloud is noticed.
	resync = 5 * time.Minute

	maxEventBytes, maxNameBytes = 1000, 255
)

// The roles in the ownership tags of the agent's Neutron objects begin with these. They are a stored format.
const (
	roleNamespace = "namespace/"
	rolePool      = "pool/"
	roleKept      = "kept/"
	roleGroup     = "group/"
	// roleNode begins that of the port which the provider has made for a node.
	roleNode = "node/"
)

type watcher struct {
	Config
	reconcile.Pace
	cloud *cloud.Client
	// cache may lag. What is about to be deleted is looked for in live.
	cache  client.Client
	live   client.Reader
	events events.EventRecorder
	now    func() time.Time

	podQueue, nodeQueue, groupQueue, serviceQueue queue

	networks  shelf[types.UID, namespaceNetwork]
	pools     shelf[string, pool]
	balancers shelf[types.NamespacedName, serviceState]
	groups    groupState
	counted   censusState
	forecast  forecast
	// unclaimed says since when no pod has wanted a kept port.
	unclaimed map[string]time.Time
}

func (w *watcher) ownerTag(role string) cloud.OwnerTag { return w.Cluster.Agent().TagFor(role) }

// name is for people, and begins with the cluster's.
func (w *watcher) name(words string) string { return cut(w.Cluster.Name+" "+words, maxNameBytes) }

func (w *watcher) warn(about runtime.Object, reason, message string) {
	w.events.Eventf(about, nil, corev1.EventTypeWarning, reason, "Reconcile", "%s", cut(strings.Join(strings.Fields(message), " "), maxEventBytes))
}

func cut(text string, bytes int) string { return strings.ToValidUTF8(text[:min(len(text), bytes)], "") }

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

// shelf holds a value for each key, and makes it when it is first asked for.
type shelf[K comparable, V any] struct {
	values sync.Map
	count  atomic.Int64
}

func (s *shelf[K, V]) get(key K) *V {
	value, had := s.values.LoadOrStore(key, new(V))
	if !had {
		s.count.Add(1)
	}
	return value.(*V)
}

func (s *shelf[K, V]) forget(key K) {
	if _, had := s.values.LoadAndDelete(key); had {
		s.count.Add(-1)
	}
}

func (s *shelf[K, V]) size() int { return int(s.count.Load()) }

// everything is the one key of a controller that looks at the whole cluster.
var everything = types.NamespacedName{Name: "everything"}

type workQueue = workqueue.TypedRateLimitingInterface[ctrl.Request]

// queue lets one controller wake another. Until that has started, and looks at everything, there is no need.
type queue struct{ started atomic.Pointer[workQueue] }

// Start implements source.Source.
func (q *queue) Start(_ context.Context, work workQueue) error {
	q.started.Store(&work)
	return nil
}

func (q *queue) wake(name types.NamespacedName) {
	if work := q.started.Load(); work != nil {
		(*work).Add(ctrl.Request{NamespacedName: name})
	}
}
