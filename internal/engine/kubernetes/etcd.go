package kubernetes

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/engine"
)

// etcd is closed to all but the masters, so it is reached through the API, at a
// master's own pod. Its JSON gateway spares the provider a gRPC client.

// etcdMember is a member as etcd shows it.
type etcdMember struct {
	ID       string   `json:"ID"`
	Name     string   `json:"name"`
	PeerURLs []string `json:"peerURLs"`
	Learner  bool     `json:"isLearner"`
}

func (m etcdMember) address() netip.Addr {
	for _, peer := range m.PeerURLs {
		if u, err := url.Parse(peer); err == nil {
			address, _ := netip.ParseAddr(u.Hostname()) // a host name is not one of ours
			return address
		}
	}
	return netip.Addr{}
}

// Etcd is the member of etcd on one master.
type Etcd struct {
	api    *API
	master string
}

// Store returns the member on a master.
func (a *API) Store(master string) engine.Store { return Etcd{api: a, master: master} }

// Members lists all members.
func (e Etcd) Members(ctx context.Context) ([]engine.Member, error) {
	var reply struct{ Members []etcdMember }
	err := e.ask(ctx, "/v3/cluster/member/list", object{"linearizable": true}, &reply)
	members := make([]engine.Member, len(reply.Members))
	for i, m := range reply.Members {
		members[i] = engine.Member{ID: m.ID, Name: m.Name, Address: m.address(), Learner: m.Learner}
	}
	return members, err
}

// Check fails unless the member votes, has a quorum behind it and raises no alarm.
// It returns the leader's ID.
func (e Etcd) Check(ctx context.Context) (leader string, err error) {
	if err := e.read(ctx); err != nil {
		return "", err
	}
	var status struct {
		Leader string
		Errors []string
	}
	if err := e.ask(ctx, "/v3/maintenance/status", object{}, &status); err != nil {
		return "", err
	}
	if len(status.Errors) > 0 {
		return "", fmt.Errorf("etcd on %s reports: %s", e.master, status.Errors[0])
	}
	return status.Leader, nil
}

// read needs a quorum, and a learner refuses it.
func (e Etcd) read(ctx context.Context) error {
	return e.ask(ctx, "/v3/kv/range", object{"key": []byte("health"), "count_only": true}, &struct{}{})
}

// HandOver makes another member the leader. Only the leader can.
func (e Etcd) HandOver(ctx context.Context, to engine.Member) error {
	return e.ask(ctx, "/v3/maintenance/transfer-leadership", object{"targetID": to.ID}, &struct{}{})
}

// Remove takes another member out of etcd.
func (e Etcd) Remove(ctx context.Context, member engine.Member) error {
	return e.ask(ctx, "/v3/cluster/member/remove", object{"ID": member.ID}, &struct{}{})
}

// Snapshot writes what "etcdctl snapshot save" would.
func (e Etcd) Snapshot(ctx context.Context, to io.Writer) error {
	return e.post(ctx, "/v3/maintenance/snapshot", object{}, func(replies *json.Decoder) error {
		for {
			var reply struct {
				Result struct{ Blob []byte }
				Error  *struct{ Message string }
			}
			switch err := replies.Decode(&reply); {
			case errors.Is(err, io.EOF):
				return nil
			case err != nil:
				return err
			case reply.Error != nil:
				return errors.New(reply.Error.Message)
			}
			if _, err := to.Write(reply.Result.Blob); err != nil {
				return err
			}
		}
	})
}

func (e Etcd) ask(ctx context.Context, path string, question object, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return e.post(ctx, path, question, func(replies *json.Decoder) error { return replies.Decode(reply) })
}

func (e Etcd) post(ctx context.Context, path string, question object, read func(*json.Decoder) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("asking etcd on %s: %w", e.master, err)
		}
	}()
	client, err := e.client()
	if err != nil {
		return err
	}
	body, _ := json.Marshal(question) // plain data cannot fail
	// kubeadm puts this address in every member's certificate. The tunnel ignores it.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, fmt.Sprintf("https://127.0.0.1:%d%s", etcdClientPort, path), bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		var fault struct{ Message string }
		_ = json.NewDecoder(response.Body).Decode(&fault) // the status says enough without it
		return fmt.Errorf("%s: %s", response.Status, fault.Message)
	}
	return read(json.NewDecoder(response.Body))
}

func (e Etcd) client() (*http.Client, error) {
	pair, err := e.api.keys.NewEtcdClient(time.Hour, time.Now())
	if err != nil {
		return nil, err
	}
	config, err := pair.ClientTLS(e.api.keys.EtcdBundle())
	return &http.Client{Transport: &http.Transport{
		DisableKeepAlives:   true,
		TLSHandshakeTimeout: requestTimeout,
		TLSClientConfig:     config,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return e.api.tunnel(ctx, "etcd-"+e.master, etcdClientPort)
		},
	}}, err
}
