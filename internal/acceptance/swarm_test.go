package acceptance

import (
	"fmt"
	"net/http"
	"os"
	"strconv"
	"testing"
)

const (
	replicas  = 4
	replySize = 200_000
	mtuOption = "com.docker.network.driver.mtu"
)

func newSwarm(t *testing.T) *scenario {
	s := newScenario(t, "swarm.tf")
	clear(s.labels) // they are Kubernetes'
	s.set(vars{"image": need(t, "BAY_TEST_SWARM_IMAGE")})
	s.probeImage = need(t, "BAY_TEST_STOCK_PROBE_IMAGE")
	if registry := os.Getenv("BAY_TEST_INSECURE_REGISTRY"); registry != "" {
		s.variables["insecure_registry"] = registry
	}
	return s
}

func TestAccSwarm(t *testing.T) {
	s := newSwarm(t)
	var before *cluster
	create := s.create(func(c *cluster) {
		c.checkSwarm(t, 1, 2, "1")
		t.Run("clients", c.checkSwarmClients)
		t.Run("mtu", c.checkSwarmMTU)
		c.startWeb(t)
		equal(t, "places of the replicas", c.docker(t).webPlaces(t), map[string]int{c.workers[0].name: replicas / 2, c.workers[1].name: replicas / 2})
		c.checkWeb(t)
	})
	s.set(vars{"node_count": 1})
	shrink := s.update(func() {}, func(c *cluster) {
		before = c
		c.checkSwarm(t, 1, 1, "1")
		// With no wait: the drain has promised that.
		equal(t, "places of the replicas", c.docker(t).webPlaces(t), map[string]int{c.workers[0].name: replicas})
	})
	s.set(vars{"generation": "2"})
	rollingUpdate := s.update(func() {}, func(c *cluster) {
		c.checkSwarm(t, 1, 1, "2")
		for i, n := range c.nodes() {
			equal(t, "the server of "+n.name+" is new", n.serverID != before.nodes()[i].serverID, true)
		}
		equal(t, "places of the replicas", before.docker(t).webPlaces(t), map[string]int{c.workers[0].name: replicas})
		c.checkWeb(t)
	})
	s.run(create, shrink, rollingUpdate)
}

func TestAccSwarmManagers(t *testing.T) {
	s := newSwarm(t)
	s.label(map[string]string{"swarm_strategy": "spread"})
	s.set(vars{"master_count": 3, "node_count": 1, "docker_volume_size": 1})
	if proxy := os.Getenv("BAY_TEST_HTTP_PROXY"); proxy != "" {
		s.variables["proxy"] = proxy
	}
	var first *cluster
	checkVolume := func(c *cluster) {
		contains(t, "the worker's mounts", c.docker(t).run(t, c.workers[0], "host", "grep ext4 /proc/mounts"), " /host/var/lib/docker ")
	}
	create := s.create(func(c *cluster) {
		first = c
		c.checkSwarm(t, 3, 1, "1")
		checkVolume(c)
		t.Run("proxy", func(t *testing.T) {
			var info struct{ HTTPSProxy string }
			c.docker(t).get(t, "/info", &info)
			equal(t, "Docker's proxy", info.HTTPSProxy, need(t, "BAY_TEST_HTTP_PROXY"))
		})
		c.startWeb(t)
	})
	repair := s.update(func() {
		s.cloud.deleteServer(t, first.masters[0].serverID)
		s.cloud.stopServer(t, first.workers[0].serverID)
	}, func(c *cluster) {
		c.checkSwarm(t, 3, 1, "1")
		checkVolume(c)
	})
	s.set(vars{"master_count": 1})
	s.run(create, repair, s.update(func() {}, func(c *cluster) {
		c.checkSwarm(t, 1, 1, "1")
		c.checkWeb(t)
	}))
}

// checkSwarm does not wait, because the apply has promised to.
func (c *cluster) checkSwarm(t *testing.T, managers, workers int, generation string) {
	t.Helper()
	if len(c.masters) != managers || len(c.workers) != workers {
		t.Fatalf("the nodes are %v, want %d managers and %d workers", c.nodes(), managers, workers)
	}
	got, want := map[string][]string{}, map[string][]string{}
	for _, n := range c.masters {
		want[n.name] = []string{"ready", "reachable", n.group, generation, ""}
	}
	for _, n := range c.workers {
		want[n.name] = []string{"ready", "", n.group, generation, "web"}
	}
	for _, n := range c.docker(t).nodes(t) {
		name, own := n.Description.Hostname, n.Description.Engine.Labels
		got[name] = append(got[name], n.Status.State, n.ManagerStatus.Reachability, own["bay.group"], own["generation"], n.Spec.Labels["tier"])
	}
	equal(t, "each node's state, place in Raft and labels", got, want)
	equal(t, "health_status", c.attributes["health_status"], "HEALTHY")
}

// checkSwarmClients plays a client without a certificate, and a worker with the one that it joined with.
func (c *cluster) checkSwarmClients(t *testing.T) {
	d, worker := c.docker(t), c.workers[0]
	for who, pem := range map[string]string{"nobody": "", "a worker": d.run(t, worker, "host", "cat /host/root/join.pem")} {
		_, err := c.dockerAs(t, pem).try(t, http.MethodGet, "/nodes", nil)
		contains(t, "the API's answer to "+who, fmt.Sprint(err), "remote error: tls:")
	}
	curl := "chroot /host curl --silent --cacert /etc/bay/ca.crt --output /dev/null --write-out '%{http_code} ' https://" + c.masters[0].address + ":2378"
	equal(t, "statuses for a worker's token, a manager's, and without a certificate",
		d.run(t, worker, "host", curl+"/worker --cert /root/join.pem;"+curl+"/manager --cert /root/join.pem;"+curl+"/worker"), "200 403 000")
	listening := d.run(t, worker, "host", "chroot /host ss --listening --tcp --numeric")
	contains(t, "a worker's ports", listening, ":7946")
	lacks(t, "a worker's ports", listening, ":237")
}

func (c *cluster) nodeMTU(t *testing.T) string {
	t.Helper()
	return c.docker(t).run(t, c.masters[0], "host", "cat /sys/class/net/$(ip -o address show to "+c.masters[0].address+" | cut -d ' ' -f 2)/mtu")
}

func (c *cluster) checkSwarmMTU(t *testing.T) {
	d, mtu := c.docker(t), c.nodeMTU(t)
	for _, name := range []string{"bridge", "docker_gwbridge", "ingress"} {
		var network struct{ Options map[string]string }
		d.get(t, "/networks/"+name, &network)
		equal(t, "the MTU of "+name, network.Options[mtuOption], mtu)
	}
	must(d.try(t, http.MethodPost, "/networks/create", vars{"Name": "fitted", "Driver": "overlay", "Options": vars{mtuOption: mtu}}))(t)
	equal(t, "a task's MTU on an overlay and to the outside", d.run(t, c.workers[0], "fitted", "cat /sys/class/net/eth*/mtu | sort -n"),
		fmt.Sprintf("%d\n%s", must(strconv.Atoi(mtu))(t)-50, mtu))
}

// startWeb runs a service on the workers, on an overlay that is made with no options.
func (c *cluster) startWeb(t *testing.T) {
	t.Helper()
	d := c.docker(t)
	must(d.try(t, http.MethodPost, "/networks/create", vars{"Name": "plain", "Driver": "overlay"}))(t)
	d.create(t, swarmService{
		name: "web", network: "plain", constraint: "node.labels.tier==web", restart: "any", replicas: replicas,
		script: fmt.Sprintf("mkdir /www && head -c %d /dev/urandom >/www/large && exec httpd -f -h /www", replySize),
	})
	eventually(t, "the replicas to run", func() error {
		running := 0
		for _, count := range d.webPlaces(t) {
			running += count
		}
		if running < replicas {
			return fmt.Errorf("the tasks are %v", d.tasks(t, "web"))
		}
		return nil
	})
}

// checkWeb fetches a reply of many packets from a manager, where no replica runs.
func (c *cluster) checkWeb(t *testing.T) {
	t.Helper()
	got := c.docker(t).run(t, c.masters[0], "plain",
		"for try in $(seq 20); do timeout 10 wget -q -O /large http://web/large 2>/error && break; sleep 1; done; cat /error; wc -c </large")
	equal(t, "bytes over the overlay", got, strconv.Itoa(replySize))
}
