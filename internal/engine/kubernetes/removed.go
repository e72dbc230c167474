package kubernetes

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// deprecationMetric is kept by each API server, of the requests that it has had since it started.
const deprecationMetric = "apiserver_requested_deprecated_apis"

// RemovedAPIs implements engine.Upgrader.
func (a *API) RemovedAPIs(ctx context.Context, masters []string, port int, release string) (apis []string, err error) {
	for _, master := range masters {
		found, unread := a.removedAt(ctx, master, port, release)
		if apis = append(apis, found...); unread != nil {
			err = errors.Join(err, fmt.Errorf("reading the metrics of %s: %w", master, unread))
		}
	}
	slices.Sort(apis)
	return slices.Compact(apis), err
}

// removedAt goes through a tunnel, as the load balancer would choose the master.
func (a *API) removedAt(ctx context.Context, master string, port int, release string) ([]string, error) {
	credential, err := a.keys.Operator(time.Now())
	if err != nil {
		return nil, err
	}
	config, err := credential.ClientTLS(a.keys.Bundle())
	if err != nil {
		return nil, err
	}
	client := &http.Client{Timeout: requestTimeout, Transport: &http.Transport{
		DisableKeepAlives: true, TLSClientConfig: config,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return a.tunnel(ctx, "kube-apiserver-"+master, port)
		},
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://kubernetes/metrics", nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status)
	}
	return removedIn(response.Body, release)
}

func removedIn(metrics io.Reader, release string) (apis []string, err error) {
	// The rest is megabytes.
	var wanted strings.Builder
	lines := bufio.NewScanner(metrics)
	for lines.Scan() {
		if strings.HasPrefix(lines.Text(), deprecationMetric) {
			wanted.WriteString(lines.Text() + "\n")
		}
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(wanted.String()))
	for _, metric := range families[deprecationMetric].GetMetric() {
		of := map[string]string{}
		for _, pair := range metric.GetLabel() {
			of[pair.GetName()] = pair.GetValue()
		}
		if removed := of["removed_release"]; removed != "" && !spec.Older(release, "v"+removed+".0") {
			apis = append(apis, fmt.Sprintf("%s of %s, removed in %s", of["resource"], path.Join(of["group"], of["version"]), removed))
		}
	}
	return apis, errors.Join(lines.Err(), err)
}
