//go:build linux

// Package cni is the CNI plugin of the neutron driver. It gives a pod its port: a VLAN of the node's trunk,
// or an interface that it moves there and back. It has no cloud credential, and every command can be repeated.
package cni

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"
	current "github.com/containernetworking/cni/pkg/types/100"
	"github.com/containernetworking/cni/pkg/version"
	"go4.org/netipx"

	"terraform.local/local/terraform-provider-bay/internal/agent/binding"
)

// patience is under the two minutes after which a kubelet gives a sandbox up.
const patience = 100 * time.Second

type config struct {
	types.PluginConf
	Kubeconfig    string `json:"kubeconfig"`
	AllowMetadata bool   `json:"allowMetadata"`
}

type plugin struct {
	// node is the path of the network namespace in which the server's interfaces appear.
	node     string
	ledger   ledger
	patience time.Duration
}

// Main carries out the command in the environment, and exits if it fails.
func Main() {
	p := plugin{node: "/proc/self/ns/net", ledger: "/run/bay-agent", patience: patience}
	skel.PluginMainFuncs(skel.CNIFuncs{Add: p.printAdd, Del: p.del, Check: p.check},
		version.PluginSupports("1.0.0", "1.1.0"), "bay-agent: pods as Neutron ports")
}

func readConfig(args *skel.CmdArgs) (c config, err error) {
	if err := json.Unmarshal(args.StdinData, &c); err != nil {
		return c, fmt.Errorf("reading the CNI configuration: %w", err)
	}
	return c, nil
}

func attachmentOf(args *skel.CmdArgs) types.GCAttachment {
	return types.GCAttachment{ContainerID: args.ContainerID, IfName: args.IfName}
}

func (p plugin) printAdd(args *skel.CmdArgs) error {
	result, err := p.add(args)
	if err != nil {
		return err
	}
	return result.PrintTo(os.Stdout)
}

func (p plugin) add(args *skel.CmdArgs) (types.Result, error) {
	c, err := readConfig(args)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), p.patience)
	defer cancel()
	port, err := awaitPort(ctx, c.Kubeconfig, args.Args)
	if err != nil {
		return nil, err
	}
	// First, so that whatever is done from here on can be undone.
	if err := p.ledger.write(entry{attachmentOf(args), args.Netns, port}); err != nil {
		return nil, err
	}
	s, err := openSandbox(p.node, args.Netns, args.IfName)
	if err != nil {
		return nil, err
	}
	defer s.close()
	if err := s.plug(ctx, port, c.AllowMetadata); err != nil {
		return nil, err
	}
	return resultOf(args, port).GetAsVersion(c.CNIVersion)
}

func resultOf(args *skel.CmdArgs, port binding.Port) *current.Result {
	result := &current.Result{
		CNIVersion: current.ImplementedSpecVersion,
		Interfaces: []*current.Interface{{Name: args.IfName, Mac: port.MAC, Mtu: port.MTU, Sandbox: args.Netns}},
	}
	for _, r := range port.Routes() {
		result.IPs = append(result.IPs, &current.IPConfig{Interface: new(0), Address: *netipx.PrefixIPNet(r.Address), Gateway: r.Gateway.AsSlice()})
		result.Routes = append(result.Routes, &types.Route{Dst: *everywhere(r.Gateway), GW: r.Gateway.AsSlice()})
	}
	return result
}

func (p plugin) del(args *skel.CmdArgs) error {
	e, found, err := readEntry(p.ledger.file(attachmentOf(args)))
	if !found {
		return err
	}
	// Once the sandbox is gone there is nothing to move, as the kernel gives a server's interface back itself.
	s, err := openSandbox(p.node, e.Netns, e.IfName)
	if err == nil {
		defer s.close()
		err = s.unplug(e.Port)
	}
	if err != nil && !errors.Is(err, errNoSandbox) {
		return err
	}
	return p.ledger.erase(e.GCAttachment)
}

func (p plugin) check(args *skel.CmdArgs) error {
	e, found, err := readEntry(p.ledger.file(attachmentOf(args)))
	if !found {
		return errors.Join(fmt.Errorf("container %s was given no %s by this plugin", args.ContainerID, args.IfName), err)
	}
	s, err := openSandbox(p.node, args.Netns, args.IfName)
	if err != nil {
		return err
	}
	defer s.close()
	return s.check(e.Port)
}

// Install copies the running program into a node's folder of CNI plugins.
func Install(folder string) error {
	program, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return err
	}
	return replaceFile(filepath.Join(folder, "bay-agent"), program, 0o755)
}

// replaceFile lets nobody see a part of the file.
func replaceFile(path string, content []byte, mode os.FileMode) error {
	if err := os.WriteFile(path+".new", content, mode); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
