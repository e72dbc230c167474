package simnode

import (
	"crypto/sha256"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"

	"terraform.local/local/terraform-provider-bay/internal/engine/kubernetes"
)

// forward answers a port-forward to a master's etcd, or to its API server for the metrics.
func (a api) forward(w http.ResponseWriter, r *http.Request) {
	if spoil(w, r, a.arrive("kubernetes", r)) {
		return
	}
	a.mu.Lock()
	name, isEtcd := strings.CutPrefix(r.PathValue("name"), "etcd-")
	master, metrics := a.named(strings.TrimPrefix(name, "kube-apiserver-")), a.metrics
	up := master != nil && a.ready(master) && slices.Contains(a.members, master)
	a.mu.Unlock()
	if !up {
		http.Error(w, "error dialing backend", http.StatusBadGateway)
		return
	}
	if _, err := httpstream.Handshake(r, w, []string{kubernetes.PortForwardProtocol}); err != nil {
		return
	}
	data := make(chan httpstream.Stream, 1)
	session := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
		if stream.Headers().Get(corev1.StreamType) == corev1.StreamTypeData {
			go func() { <-replied; data <- stream }()
		}
		return nil
	})
	if session == nil {
		return
	}
	select {
	case stream := <-data:
		// The client closes the session, or the end of an answer could be lost.
		ca, handler := "pki/ca", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, metrics) })
		if isEtcd {
			ca, handler = "pki/etcd/ca", a.serve("etcd", member{api: a, node: master}.answer)
		}
		a.serveTLS(kubernetes.Connection(stream, stream), "127.0.0.1", master, ca, handler)
		<-session.CloseChan()
	case <-session.CloseChan():
	}
	_ = session.Close() // the client has gone already
}

type member struct {
	api
	node *node
}

func (m member) answer(r *http.Request) (int, any) {
	var asked struct{ ID, TargetID string }
	if err := json.NewDecoder(r.Body).Decode(&asked); err != nil {
		return http.StatusBadRequest, object{"message": err.Error()}
	}
	i := slices.IndexFunc(m.members, func(n *node) bool { return n.ID == asked.ID+asked.TargetID })
	switch path := r.URL.Path; {
	case path == "/v3/kv/range":
		return http.StatusOK, object{}
	case path == "/v3/maintenance/status":
		return http.StatusOK, object{"leader": m.leader.ID}
	case path == "/v3/maintenance/snapshot":
		sum := sha256.Sum256([]byte(m.data))
		return http.StatusOK, object{"result": object{"blob": append([]byte(m.data), sum[:]...)}}
	case path == "/v3/cluster/member/list":
		var members []object
		for _, n := range m.members {
			members = append(members, object{"ID": n.ID, "name": n.name(), "peerURLs": []string{"https://" + n.Address + ":2380"}})
		}
		return http.StatusOK, object{"members": members}
	case path == "/v3/maintenance/transfer-leadership" && i >= 0 && m.leader == m.node:
		m.leader = m.members[i]
		m.logEvent("lead %s", m.leader.name())
		return http.StatusOK, object{}
	case path == "/v3/cluster/member/remove" && i >= 0:
		if m.leader == m.members[i] {
			m.leader = m.node
			m.logEvent("election")
		}
		m.logEvent("remove member %s", m.members[i].name())
		m.members = slices.Delete(m.members, i, i+1)
		return http.StatusOK, object{}
	default:
		return http.StatusBadRequest, object{"message": "etcdserver: no such call or member, or not the leader"}
	}
}
