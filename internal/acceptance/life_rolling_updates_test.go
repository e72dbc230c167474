//go:build unix

package acceptance

import (
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
)

func (l *life) rollingUpdates() {
	l.updateInBatches()
	l.startFrom(nil)

	one := l.now.workers[1]
	l.apply("one node rebuilt", vars{"rebuild": vars{one.name: "once"}}, one.name+": rebuild asks for it")
	l.checkReplaced(one)

	l.set(vars{"pre_join_commands": []string{"(exit 7)"}})
	contains(l.t, "the rolling update that cannot boot", l.fail("apply", "-auto-approve"), l.name+"-master-", "exit status 7")
	l.apply("the failed rolling update undone", vars{"pre_join_commands": nil})
	l.checkReplaced()

	l.set(vars{"rebuild": vars{"*": "all"}})
	canary := l.killApplyAt(l.now.workers[0])
	l.apply("a killed rolling update resumed", nil, l.now.workers[1].name+": rebuild asks for it")
	l.checkReplaced(l.was.nodes()...)
	equal(l.t, "the server that the killed apply had made", l.now.workers[0].serverID, canary)
}

func (l *life) updateInBatches() {
	t := l.t
	l.startFrom(vars{"node_count": 4})
	l.apply("a new flavor, in batches", vars{"flavor": l.variables["master_flavor"], "rollout": vars{"max_surge": 1, "max_unavailable": 1}},
		"add surge worker", l.now.workers[3].name+": flavor")
	l.checkReplaced(l.was.workers...)
	l.checkFlavorIsMasters(l.now.workers...)

	var waited []bool
	for i, n := range l.now.workers[1:] {
		joined := l.now.nodeObject(t, l.now.workers[i]).CreationTimestamp
		waited = append(waited, l.cloud.server(t, n.serverID).Created.After(joined.Time))
	}
	equal(t, "whether each worker's server waited for the node before it", waited, []bool{true, false, true})
}

// killApplyOnce kills Terraform and the provider as soon as the check passes.
func (d desk) killApplyOnce(what string, check func() error) {
	apply := d.command("apply", "-auto-approve")
	apply.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	noError(d.t, apply.Start())
	defer func() {
		noError(d.t, syscall.Kill(-apply.Process.Pid, syscall.SIGKILL))
		contains(d.t, "the end of the apply", fmt.Sprint(apply.Wait()), "killed")
	}()
	eventually(d.t, what, check)
}

// killApplyAt kills Terraform and the provider once the worker has a new server, and returns its ID.
func (l *life) killApplyAt(worker node) (serverID string) {
	t := l.t
	l.killApplyOnce("a new server for "+worker.name, func() error {
		page := must(servers.List(l.cloud.nova, servers.ListOpts{Name: "^" + worker.name + "$"}).AllPages(t.Context()))(t)
		for _, server := range must(servers.ExtractServers(page))(t) {
			if serverID = server.ID; serverID != worker.serverID {
				return nil
			}
		}
		return errors.New("there is none")
	})
	return serverID
}

func (l *life) upgrade() {
	t, oldVersion := l.t, l.labels["kube_tag"]
	behind := spares(1)
	behind["image"], behind["labels"] = l.variables["image"], vars{"kube_tag": oldVersion, "kubelet_options": "--max-pods=55"}
	l.startFrom(vars{"master_count": 3, "node_groups": vars{"behind": behind}})

	l.label(map[string]string{"kube_tag": l.newVersion, "kubelet_options": "--max-pods=77"})
	l.apply("upgrade, with a new option", vars{"image": l.newImage}, "kube_tag "+oldVersion+" to "+l.newVersion)
	l.checkReplaced(slices.Concat(l.was.masters, l.was.workers[:2])...)
	for _, n := range l.now.nodes() {
		version, pods := l.newVersion, int64(77)
		if n.group == "behind" {
			version, pods = oldVersion, 55
		}
		status := l.now.nodeObject(t, n).Status
		contains(t, "the kubelet of "+n.name, status.NodeInfo.KubeletVersion, version)
		equal(t, "the pods that fit on "+n.name, status.Capacity.Pods().Value(), pods)
	}

	l.apply("the old group removed", vars{"node_groups": vars{}})
	l.now.checkVersion(t, l.newVersion)
}
