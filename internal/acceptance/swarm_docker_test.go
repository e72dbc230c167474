package acceptance

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
)

// docker is a swarm's API as the holder of docker_client sees it.
type docker struct {
	url, image string
	client     *http.Client
}

type swarmNode struct {
	ID            string
	Spec          struct{ Labels map[string]string }
	Status        struct{ State string }
	ManagerStatus struct{ Reachability string }
	Description   struct {
		Hostname string
		Engine   struct{ Labels map[string]string }
	}
}

type swarmTask struct {
	NodeID string
	Status struct{ State, Err string }
}

func (c *cluster) docker(t *testing.T) docker {
	t.Helper()
	return c.dockerAs(t, c.attributes["docker_client.client_certificate"]+c.attributes["docker_client.client_key"])
}

// dockerAs is for the holder of a certificate and its key, or of none.
func (c *cluster) dockerAs(t *testing.T, pem string) docker {
	t.Helper()
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM([]byte(c.attributes["docker_client.ca_certificate"]))
	if pem != "" {
		certificate := must(tls.X509KeyPair([]byte(pem), []byte(pem)))(t)
		// Go would hold back one from a CA that the server does not name.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil }
	}
	return docker{
		url: strings.Replace(c.attributes["docker_client.host"], "tcp:", "https:", 1), image: c.probeImage,
		client: &http.Client{Timeout: time.Minute, Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}},
	}
}

func (d docker) try(t *testing.T, method, path string, body vars) ([]byte, error) {
	var text []byte
	if body != nil {
		text = must(json.Marshal(body))(t)
	}
	request := must(http.NewRequestWithContext(t.Context(), method, d.url+path, bytes.NewReader(text)))(t)
	request.Header.Set("Content-Type", "application/json")
	response, err := d.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if text, err = io.ReadAll(response.Body); response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text)
	}
	return text, err
}

func (d docker) get(t *testing.T, path string, reply any) {
	t.Helper()
	noError(t, json.Unmarshal(must(d.try(t, http.MethodGet, path, nil))(t), reply))
}

func (d docker) nodes(t *testing.T) (nodes []swarmNode) {
	t.Helper()
	d.get(t, "/nodes", &nodes)
	return nodes
}

func (d docker) tasks(t *testing.T, service string) (tasks []swarmTask) {
	t.Helper()
	d.get(t, "/tasks?filters="+url.QueryEscape(`{"service":{"`+service+`":true}}`), &tasks)
	return tasks
}

// webPlaces counts the running tasks of the service web by host name.
func (d docker) webPlaces(t *testing.T) map[string]int {
	t.Helper()
	places, tasks := map[string]int{}, d.tasks(t, "web")
	for _, n := range d.nodes(t) {
		for _, task := range tasks {
			if task.NodeID == n.ID && task.Status.State == "running" {
				places[n.Description.Hostname]++
			}
		}
	}
	return places
}

// swarmService runs a shell script, with the node's files under /host.
type swarmService struct {
	name, script, network, constraint, restart string
	// published is a port of the routing mesh that leads to port 80.
	replicas, published int
}

func (d docker) create(t *testing.T, s swarmService) {
	t.Helper()
	endpoint := vars{"Mode": "dnsrr"} // a virtual IP needs IPVS
	if s.published != 0 {
		endpoint = vars{"Ports": []vars{{"TargetPort": 80, "PublishedPort": s.published}}}
	}
	must(d.try(t, http.MethodPost, "/services/create", vars{
		"Name": s.name, "Mode": vars{"Replicated": vars{"Replicas": s.replicas}},
		"EndpointSpec": endpoint,
		"TaskTemplate": vars{
			"ContainerSpec": vars{
				"Image": d.image, "Command": []string{"sh", "-c", s.script}, "TTY": true, "StopGracePeriod": time.Second,
				"Mounts": []vars{{"Type": "bind", "Source": "/", "Target": "/host", "ReadOnly": true}},
			},
			"Networks": []vars{{"Target": s.network}}, "Placement": vars{"Constraints": []string{s.constraint}},
			"RestartPolicy": vars{"Condition": s.restart},
		},
	}))(t)
}

// run returns what a script prints in a container on a node.
func (d docker) run(t *testing.T, on node, network, script string) string {
	t.Helper()
	name := uniqueName()
	d.create(t, swarmService{name: name, script: script, network: network, constraint: "node.hostname==" + on.name, restart: "none", replicas: 1})
	eventually(t, "the script to end on "+on.name, func() error {
		tasks := d.tasks(t, name)
		if len(tasks) > 0 && tasks[0].Status.State == "rejected" {
			t.Fatalf("%s rejects the task: %s", on.name, tasks[0].Status.Err)
		}
		if len(tasks) == 0 || (tasks[0].Status.State != "complete" && tasks[0].Status.State != "failed") {
			return fmt.Errorf("its tasks are %v", tasks)
		}
		return nil
	})
	output := must(d.try(t, http.MethodGet, "/services/"+name+"/logs?stdout=true&stderr=true", nil))(t)
	must(d.try(t, http.MethodDelete, "/services/"+name, nil))(t)
	return strings.TrimSpace(strings.ReplaceAll(string(output), "\r", ""))
}
