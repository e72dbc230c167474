package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"terraform.local/local/terraform-provider-bay/tools/workspace"
)

// The lab's nodes have the machine's clock.
var stepBegun = regexp.MustCompile(`(\d{4}-[\d-]+T[\d:.]+Z) bay-boot: begin (\S+)`)

// steps has the time at which a node began each step of its boot.
type steps map[string]time.Time

// phase ends at a time. One that is not on the critical path is a wait.
type phase struct {
	name     string
	end      time.Time
	critical bool
}

func (b bench) boot(ctx context.Context) error {
	labels, err := labMap("BAY_TEST_LABELS")
	if err != nil {
		return err
	}
	labels["cluster_profile"] = "minimal" // the timeline ends with the nodes, before any add-on
	for _, masters := range []int{1, 3} {
		heading("A working cluster of %d + 2 nodes", masters)
		r, err := b.newRoot(ctx, "cluster", variables{"masters": masters, "workers": 2, "image": "node", "flavor": "m1.medium", "labels": labels, "wait": true})
		if err != nil {
			return err
		}
		f, err := b.meter.measure(r.apply(ctx))
		if err != nil {
			return err
		}
		nodes, err := b.bootSteps(ctx, r)
		if err != nil {
			return err
		}
		printTimeline(f, phases(b.meter.since(f.start), nodes))
		if _, err := r.destroy(ctx)(); err != nil {
			return err
		}
	}
	return nil
}

func (b bench) bootSteps(ctx context.Context, r root) (nodes []steps, err error) {
	var servers map[string]string
	text, err := workspace.Output(r.Command(ctx, "output", "-json", "servers"))
	if err = errors.Join(err, json.Unmarshal([]byte(text), &servers)); err != nil {
		return nil, err
	}
	a, err := b.signIn(ctx)
	if err != nil {
		return nil, err
	}
	for name, id := range servers {
		node := steps{}
		console := a.call(a.nova, http.MethodPost, "servers/"+id+"/action", object{"os-getConsoleOutput": object{}}).text("output")
		for _, match := range stepBegun.FindAllStringSubmatch(console, -1) {
			if node[match[2]], err = time.Parse(time.RFC3339, match[1]); err != nil {
				return nil, err
			}
		}
		if node["post-join"].IsZero() {
			return nil, errors.Join(fmt.Errorf("the console of %s lacks its steps", name), a.err())
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

// phases follows the first master, and then the joining node that DNS answered last.
func phases(calls []call, nodes []steps) []phase {
	firstPost := func(suffix string) time.Time {
		return calls[slices.IndexFunc(calls, func(c call) bool { return c.method == http.MethodPost && strings.HasSuffix(c.path, suffix) })].at
	}
	i := slices.IndexFunc(nodes, func(n steps) bool { return !n["init"].IsZero() })
	first := nodes[i]
	last := slices.MaxFunc(slices.Delete(nodes, i, i+1), func(a, b steps) int { return a["post-join"].Compare(b["post-join"]) })
	return []phase{
		{"Terraform plans; quotas and name are checked", firstPost("/security-groups"), false},
		{"network, router, ports, load balancer's address", firstPost("/servers"), true},
		{"the first server boots", first["images"], true},
		{"it pulls images", first["init"], false},
		{"kubeadm init", first["network"], true},
		{"the last node is let in", last["join"], false},
		{"its join", last["network"], true},
		{"its CNI", last["dns"], true},
		{"DNS answers it", last["post-join"], true},
	}
}

func printTimeline(f figures, phases []phase) {
	rows, from, critical := []string{"PHASE\tENDS AT\tCRITICAL\tWAIT"}, f.start, 0.0
	for _, p := range phases {
		took, format := p.end.Sub(from).Seconds(), "%s\t%.1f\t\t%.1f"
		if p.critical {
			critical, format = critical+took, "%s\t%.1f\t%.1f\t"
		}
		rows, from = append(rows, fmt.Sprintf(format, p.name, p.end.Sub(f.start).Seconds(), took)), p.end
	}
	working := from.Sub(f.start).Seconds()
	table(append(rows, fmt.Sprintf("the apply ends, after %d calls\t%.1f\t\t%.1f", f.calls, f.seconds, f.seconds-working))...)
	atMost("until DNS answers, in times the critical path", working/critical, 1.1)
}
