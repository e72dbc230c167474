//go:build linux

package cni

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/containernetworking/cni/pkg/skel"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform.local/local/terraform-provider-bay/internal/agent/binding"
)

const mac = "fa:16:3e:00:00:01"

// rig is a node and a pod, as network namespaces that have no link to any other.
type rig struct {
	*testing.T
	plugin
	args    *skel.CmdArgs
	sandbox *sandbox
	// late is how often the API shows the pod without its port.
	late atomic.Int32
	// watches counts those of that pod alone, which are all that a kubelet may ask for.
	watches atomic.Int32
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) wantError(err error, phrase string) {
	r.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		r.Errorf("got %v, want an error with %q", err, phrase)
	}
}

func newNamespace(t *testing.T) string {
	path, made := filepath.Join(t.TempDir(), "ns"), make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends with this function
		err := os.WriteFile(path, nil, 0o600)
		if err == nil {
			err = unix.Unshare(unix.CLONE_NEWNET)
		}
		if err == nil {
			err = unix.Mount("/proc/thread-self/ns/net", path, "", unix.MS_BIND, "")
		}
		made <- err
	}()
	if err := <-made; err != nil {
		t.Skip("making a network namespace needs root: ", err)
	}
	t.Cleanup(func() { _ = unix.Unmount(path, unix.MNT_DETACH) }) // a test may have done that
	return path
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, plugin: plugin{node: newNamespace(t), ledger: ledger(t.TempDir()), patience: time.Minute}}
	port := binding.Port{
		Pod: "u1", Binding: binding.Interface, ID: "p1", MAC: mac, MTU: 1400,
		Address: netip.MustParsePrefix("10.100.0.5/24"), Gateway: netip.MustParseAddr("10.100.0.1"),
	}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		pod := corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: metav1.ObjectMeta{Name: "web", UID: port.Pod, ResourceVersion: "7"}}
		w.Header().Set("Content-Type", "application/json")
		if query := request.URL.Query(); query.Has("watch") && query.Get("fieldSelector") == "metadata.name=web" && query.Get("resourceVersion") == "7" {
			r.watches.Add(1)
			r.must(json.NewEncoder(w).Encode(map[string]any{"type": "MODIFIED", "object": pod}))
			return
		}
		if r.late.Add(-1) < 0 {
			pod.Annotations = map[string]string{binding.Annotation: port.String()}
		}
		if request.URL.Path != "/api/v1/namespaces/shop/pods/web" {
			http.NotFound(w, request)
			return
		}
		r.must(json.NewEncoder(w).Encode(pod))
	}))
	t.Cleanup(api.Close)
	kubeconfig := filepath.Join(t.TempDir(), "kubelet.conf")
	r.must(os.WriteFile(kubeconfig, fmt.Appendf(nil, "current-context: c\ncontexts: [{name: c, context: {cluster: c}}]\nclusters: [{name: c, cluster: {server: %q}}]", api.URL), 0o600))
	r.args = &skel.CmdArgs{
		ContainerID: "c1", Netns: newNamespace(t), IfName: "eth0", Args: "K8S_POD_NAMESPACE=shop;K8S_POD_NAME=web;K8S_POD_UID=u1;K8S_POD_INFRA_CONTAINER_ID=c1",
		StdinData: fmt.Appendf(nil, `{"cniVersion": "1.0.0", "kubeconfig": %q}`, kubeconfig),
	}
	var err error
	r.sandbox, err = openSandbox(r.node, r.args.Netns, r.args.IfName)
	r.must(err)
	t.Cleanup(r.sandbox.close)
	hardware, _ := net.ParseMAC(mac)
	// The other end has the name that the pod's interface gets, as a node's own does.
	r.must(r.sandbox.node.LinkAdd(&netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "ens7", HardwareAddr: hardware}, PeerName: "eth0"}))
	return r
}

func (r *rig) tryAdd() error {
	_, err := r.add(r.args)
	return err
}

func (r *rig) link(p place) netlink.Link {
	link, err := p.find(mac)
	r.must(err)
	return link
}

func (r *rig) checkOnNode() {
	r.Helper()
	if entries, err := os.ReadDir(string(r.ledger)); r.link(r.sandbox.node) == nil || len(entries) > 0 || err != nil {
		r.Errorf("the node lacks the interface, or the ledger has %v (%v)", entries, err)
	}
}

func (r *rig) barsMetadata() bool {
	routes, err := r.sandbox.pod.RouteList(nil, netlink.FAMILY_V4)
	r.must(err)
	return slices.ContainsFunc(routes, func(route netlink.Route) bool {
		return route.Type == unix.RTN_PROHIBIT && route.Dst.String() == metadataService.String()
	})
}

func TestEveryCommandCanBeRepeated(t *testing.T) {
	r := newRig(t)
	r.late.Store(3)
	for range 2 {
		for range 2 {
			result, err := r.add(r.args)
			r.must(err)
			if text, _ := json.Marshal(result); !strings.Contains(string(text), `"ips":[{"address":"10.100.0.5/24","gateway":"10.100.0.1","interface":0}]`) {
				t.Errorf("the result is %s", text)
			}
			r.must(r.check(r.args))
		}
		if link := r.link(r.sandbox.pod).Attrs(); link.Name != "eth0" || link.MTU != 1400 || !r.barsMetadata() {
			t.Errorf("the pod has %+v, and a route that bars the metadata service: %t", link, r.barsMetadata())
		}
		r.must(r.del(r.args))
		r.must(r.del(r.args))
		r.checkOnNode()
		r.wantError(r.check(r.args), "was given no eth0")
	}
}

func TestTheMetadataServiceCanBeAllowed(t *testing.T) {
	r := newRig(t)
	r.args.StdinData = []byte(strings.Replace(string(r.args.StdinData), "{", `{"allowMetadata": true, `, 1))
	if r.must(r.tryAdd()); r.barsMetadata() {
		t.Error("it is barred")
	}
}

func TestCheckSeesDriftAndAddRepairsIt(t *testing.T) {
	r := newRig(t)
	r.must(r.tryAdd())
	r.must(r.sandbox.pod.LinkSetDown(r.link(r.sandbox.pod)))
	r.wantError(r.check(r.args), "no route through 10.100.0.1")
	r.must(r.tryAdd())
	r.must(r.check(r.args))
}

func TestDelSucceedsWhenTheSandboxIsGone(t *testing.T) {
	r := newRig(t)
	r.must(r.tryAdd())
	r.must(unix.Unmount(r.args.Netns, unix.MNT_DETACH))
	r.must(r.del(r.args))
	if entries, _ := os.ReadDir(string(r.ledger)); len(entries) > 0 {
		t.Errorf("the ledger has %v", entries)
	}
}

func TestAddSaysWhatItLacks(t *testing.T) {
	for phrase, spoil := range map[string]func(*rig){
		"has no port yet":           func(r *rig) { r.late.Store(1 << 20); r.patience = time.Second },
		"the node has no interface": func(r *rig) { r.must(r.sandbox.node.LinkDel(r.link(r.sandbox.node))); r.patience = time.Second },
		"another has its name":      func(r *rig) { r.args.Args = strings.Replace(r.args.Args, "u1", "u0", 1) },
		"could not find":            func(r *rig) { r.args.Args = strings.Replace(r.args.Args, "web", "gone", 1) },
		"names no pod":              func(r *rig) { r.args.Args = "A=b" },
		"the node is using interface ens7, with the address 10.0.0.9/24": func(r *rig) {
			address, _ := netlink.ParseAddr("10.0.0.9/24")
			r.must(r.sandbox.node.AddrAdd(r.link(r.sandbox.node), address))
		},
	} {
		t.Run(phrase, func(t *testing.T) {
			r := newRig(t)
			spoil(r)
			if r.wantError(r.tryAdd(), phrase); r.link(r.sandbox.pod) != nil {
				t.Error("the pod has the interface")
			}
		})
	}
}

func TestAPodWithoutAPortIsWatched(t *testing.T) {
	r := newRig(t)
	r.late.Store(2)
	r.must(r.tryAdd())
	if got := r.watches.Load(); got != 2 {
		t.Errorf("there were %d watches, want one after each of the two reads without a port", got)
	}
}
