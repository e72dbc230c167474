package simnode

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"net"
	"net/http"
	"slices"
	"strconv"
)

// dockerAPI serves the calls that the provider makes to a manager.
type dockerAPI struct {
	*World
	*swarm
}

// serveDocker answers with the manager's own certificate and settings.
func (w *World) serveDocker(connection net.Conn, manager *node) {
	pem := []byte(manager.Secret("server.pem"))
	certificate, _ := tls.X509KeyPair(pem, pem) // managerAt has read it
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, ClientCAs: poolOf(manager.Files["ca.crt"])}
	if manager.daemon().TLSVerify {
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	// Each manager speaks one version, and not all the same.
	serveOne(connection, config, dockerAPI{World: w, swarm: manager.swarm}.routes("1."+strconv.Itoa(41+int(manager.ID[0])%12)))
}

func (d dockerAPI) routes(version string) http.Handler {
	mux, in := http.NewServeMux(), "/v"+version
	for pattern, handler := range map[string]func(*http.Request) (int, any){
		"GET " + in + "/nodes":              d.listNodes,
		"POST " + in + "/nodes/{id}/update": d.withNode(d.updateNode),
		"DELETE " + in + "/nodes/{id}":      d.withNode(d.removeNode),
		"GET " + in + "/tasks":              d.listTasks,
		"GET " + in + "/services":           d.listServices,
		"/":                                 func(*http.Request) (int, any) { return refuse("no such call in version " + version) },
	} {
		mux.HandleFunc(pattern, d.serve("docker", handler))
	}
	mux.HandleFunc("GET /_ping", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Api-Version", version) })
	return mux
}

func refuse(message string) (int, any) { return http.StatusBadRequest, object{"message": message} }

func (d dockerAPI) listNodes(*http.Request) (int, any) {
	defer d.reconcile(d.swarm)
	var nodes []object
	for _, n := range d.swarm.nodes {
		state, reachability := "down", "unreachable"
		if d.ready(n.node) {
			state, reachability = "ready", "reachable"
		}
		shown := object{
			"ID": n.ID, "Version": object{"Index": n.version}, "CreatedAt": n.joined, "UpdatedAt": cmp.Or(n.unhealthySince, n.joined),
			"Spec": n.spec, "Status": object{"State": state},
			"Description": object{"Hostname": n.Config.Hostname, "Engine": object{"Labels": n.engineLabels()}},
		}
		if n.inRaft {
			shown["ManagerStatus"] = object{"Leader": n == d.leader, "Reachability": reachability, "Addr": n.Address + ":2377"}
		}
		nodes = append(nodes, shown)
	}
	return http.StatusOK, nodes
}

func (d dockerAPI) withNode(handler func(*http.Request, *swarmNode) (int, any)) func(*http.Request) (int, any) {
	return func(r *http.Request) (int, any) {
		if n := d.find(r.PathValue("id")); n != nil {
			return handler(r, n)
		}
		return http.StatusNotFound, object{"message": "node not found"}
	}
}

func (d dockerAPI) updateNode(r *http.Request, n *swarmNode) (int, any) {
	var spec SwarmSpec
	switch err := json.NewDecoder(r.Body).Decode(&spec); {
	case err != nil, !slices.Contains([]string{"manager", "worker"}, spec.Role), !slices.Contains([]string{"active", "pause", "drain"}, spec.Availability):
		return refuse("invalid node spec")
	case r.URL.Query().Get("version") != strconv.Itoa(n.version):
		return refuse("update out of sequence")
	case n.inRaft && spec.Role == "worker" && !d.majority(d.swarm, n):
		return refuse("can't remove member from the raft: this would result in a loss of quorum")
	}
	if spec.Availability != n.spec.Availability {
		d.logEvent("%s %s", spec.Availability, n.name())
	}
	n.spec = spec
	n.version++
	return http.StatusOK, nil
}

func (d dockerAPI) removeNode(r *http.Request, n *swarmNode) (int, any) {
	switch {
	case n.inRaft:
		return refuse("a manager must be demoted to worker before removal")
	case d.ready(n.node) && r.FormValue("force") != "true":
		return refuse("the node is not down and can't be removed")
	}
	d.orphan(n)
	d.swarm.nodes = slices.DeleteFunc(d.swarm.nodes, func(other *swarmNode) bool { return other == n })
	d.logEvent("forget %s", n.name())
	return http.StatusOK, nil
}
