package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/tools/workspace"
)

// The lab's nodes have the machine's clock.
var stepBegun = regexp.MustCompile(`(\d{4}-[\d-]+T[\d:.]+Z) bay-boot: begin (\S+)`)

// steps has the time at which a node began each step of its boot.
type steps map[string]time.Time

// phase ends at a time.
type phase struct {
	name string
	end  time.Time
}

func (b bench) boot(ctx context.Context) error {
	labels, err := labMap("BAY_TEST_LABELS")
	if err != nil {
		return err
	}
	for _, masters := range []int{1, 3} {
		heading("A working cluster of %d + 2 nodes", masters)
		seconds := map[string][]float64{}
		for _, by := range slices.Repeat(lo.Intersect([]string{ours, limit}, b.contenders), b.runs) {
			took, err := b.bootBy(ctx, by, labels, masters)
			if err != nil {
				return err
			}
			log.Printf("%s: %.1f s", by, took)
			seconds[by] = append(seconds[by], took)
		}
		printAgainstBare(seconds[ours], seconds[limit], 1.05)
	}
	return nil
}

func (b bench) bootBy(ctx context.Context, by string, labels map[string]string, masters int) (float64, error) {
	r, bare, err := b.twins(ctx, labels, "node", masters, 2)
	if err != nil {
		return 0, err
	}
	if by == limit {
		f, err := b.meter.measure(bare.script(bare.create))
		if err == nil {
			_, err = bare.script(bare.destroy)()
		}
		return f.seconds, err
	}
	f, err := b.meter.measure(r.apply(ctx))
	if err != nil {
		return 0, err
	}
	nodes, err := b.bootSteps(ctx, r)
	if err != nil {
		return 0, err
	}
	printTimeline(f, phases(b.meter.since(f.start), nodes))
	_, err = r.destroy(ctx)()
	return f.seconds, err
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
		{"Terraform plans; quotas and name are checked", firstPost("/security-groups")},
		{"network, router, ports, load balancer's address", firstPost("/servers")},
		{"the first server boots", first["images"]},
		{"it pulls images", first["init"]},
		{"kubeadm init", first["network"]},
		{"the last node is let in", last["join"]},
		{"its join", last["network"]},
		{"its CNI", last["dns"]},
		{"DNS answers it", last["post-join"]},
	}
}

func printTimeline(f figures, phases []phase) {
	rows, from := []string{"PHASE\tENDS AT\tSECONDS"}, f.start
	end := phase{fmt.Sprintf("the apply ends, after %d calls", f.calls), f.start.Add(time.Duration(f.seconds * float64(time.Second)))}
	for _, p := range append(phases, end) {
		rows, from = append(rows, fmt.Sprintf("%s\t%.1f\t%.1f", p.name, p.end.Sub(f.start).Seconds(), p.end.Sub(from).Seconds())), p.end
	}
	table(rows...)
}
