package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simnode"
)

// realPageSize is Nova's default.
const realPageSize = 1000

// realUpdate is the least that a change of a load balancer takes on the lab.
const realUpdate = time.Second

// simulation is a configuration on a simulated cloud of its own.
type simulation struct {
	root
	*simnode.World
	meter *meter
}

func (b bench) simulate(ctx context.Context, cfg simcloud.Config, config string, vars variables) (s simulation, err error) {
	cfg.PageSize, cfg.Quotas = realPageSize, map[string]int{"instances": -1, "cores": -1, "ram": -1, "port": -1}
	if s.root, err = b.newRoot(ctx, config, vars); err != nil {
		return s, err
	}
	if s.World, err = simnode.Start(cfg); err != nil {
		return s, err
	}
	// Nothing of the caller's may lead the provider away from loopback.
	s.Unset(simcloud.LeadsElsewhere)
	s.Set(s.Env())
	s.meter = b.meter
	return s, nil
}

func (b bench) simulateCluster(ctx context.Context, cfg simcloud.Config, nodes int) (simulation, error) {
	s, err := b.simulate(ctx, cfg, "cluster", variables{
		"workers": nodes - 3, "image": "node", "flavor": "m1.medium", "wait": true,
		"labels": variables{"fixed_subnet_cidr": "10.0.0.0/19", "flannel_network_cidr": "10.64.0.0/10"},
	})
	if err == nil {
		s.variables["api_proxy_url"] = s.ProxyURL()
	}
	return s, err
}

// sample is an operation's figures, with the calls that changed something.
type sample struct {
	figures
	writes         int
	stateKilobytes float64
}

// step adds a row.
func (s simulation) step(rows *[]string, what string, do operation) (sample, error) {
	var calls []simcloud.Call
	f, err := s.meter.time(func() (usage, error) {
		before := len(s.Calls())
		defer func() { calls = s.Calls()[before:] }()
		return do()
	})
	if err != nil {
		return sample{}, err
	}
	f.calls = len(calls)
	writes := len(slices.DeleteFunc(calls, func(c simcloud.Call) bool {
		return c.Method == http.MethodGet || c.Service == "identity" || strings.Contains(c.Body, "os-getConsoleOutput")
	}))
	state, err := s.stateKilobytes()
	*rows = append(*rows, fmt.Sprintf("%s\t%.1f\t%d\t%d\t%.0f\t%.0f", what, f.seconds, f.calls, writes, f.megabytes, state))
	fmt.Fprintf(os.Stderr, "%s: %.1f s\n", strings.ReplaceAll(what, "\t", " "), f.seconds)
	return sample{f, writes, state}, err
}

// life is the samples of one size, by operation.
type life map[string]sample

// live applies, plans, adds one to a variable and destroys.
func (s simulation) live(ctx context.Context, rows *[]string, size int, grown string) (l life, err error) {
	defer s.Close()
	l = life{}
	for _, step := range []struct {
		name string
		do   operation
	}{{"apply", s.apply(ctx)}, {"plan", s.plan(ctx)}, {"add one", s.apply(ctx)}, {"destroy", s.destroy(ctx)}} {
		if count, ok := s.variables[grown].(int); ok && step.name == "add one" {
			s.variables[grown] = count + 1
		}
		if l[step.name], err = s.step(rows, fmt.Sprintf("%d\t%s", size, step.name), step.do); err != nil {
			return nil, err
		}
	}
	return l, nil
}

const scaleColumns = "\t\tSECONDS\tCALLS\tWRITES\tPEAK MB\tSTATE kB"

func (b bench) scale(ctx context.Context) error {
	heading("Clusters on the simulated cloud")
	rows, lives := []string{"NODES" + scaleColumns}, map[int]life{}
	for _, nodes := range []int{10, 100, 1000} {
		s, err := b.simulateCluster(ctx, simcloud.Config{}, nodes)
		if err == nil {
			lives[nodes], err = s.live(ctx, &rows, nodes, "workers")
		}
		if err != nil {
			return err
		}
	}
	table(rows...)
	small, large := lives[10], lives[1000]
	checkGrowth("10 to 100 nodes", small, lives[100])
	checkGrowth("100 to 1,000 nodes", lives[100], large)
	atMost("plan of 1,000 nodes, in calls", float64(large["plan"].calls), 20)
	atMost("peak at 1,000 nodes, in MB", max(large["apply"].megabytes, large["plan"].megabytes, large["add one"].megabytes, large["destroy"].megabytes), 200)
	atMost("writes to add a node at 1,000", float64(large["add one"].writes), float64(small["add one"].writes))
	return errors.Join(b.scaleServices(ctx), b.fleet(ctx))
}

func (b bench) scaleServices(ctx context.Context) error {
	heading("Services on the simulated cloud")
	rows, lives := []string{"SERVICES" + scaleColumns}, map[int]life{}
	for _, services := range []int{10, 100} {
		s, err := b.simulate(ctx, simcloud.Config{BalancerUpdate: realUpdate}, "services", variables{"services": services})
		if err != nil {
			return err
		}
		env := s.Env()
		a, err := b.signIn(ctx, gophercloud.AuthOptions{
			IdentityEndpoint: env["OS_AUTH_URL"], Username: env["OS_USERNAME"], Password: env["OS_PASSWORD"],
			TenantName: env["OS_PROJECT_NAME"], DomainName: env["OS_USER_DOMAIN_NAME"],
		})
		if err != nil {
			return err
		}
		if _, s.variables["subnet_id"] = a.makeSubnet("10.9.0.0/24"); a.err() != nil {
			return a.err()
		}
		if lives[services], err = s.live(ctx, &rows, services, "services"); err != nil {
			return err
		}
	}
	table(rows...)
	atMost("calls of a plan for each further service", float64(lives[100]["plan"].calls-lives[10]["plan"].calls)/90, 2)
	checkGrowth("10 to 100 services", lives[10], lives[100])
	return nil
}

// checkGrowth compares two lives, of which one is ten times as large.
func checkGrowth(sizes string, small, large life) {
	var seconds, calls, memory, state float64
	for step, was := range small {
		now := large[step]
		seconds, calls, memory = max(seconds, now.seconds/was.seconds), max(calls, float64(now.calls)/float64(was.calls)), max(memory, now.megabytes/was.megabytes)
		state = max(state, now.stateKilobytes/was.stateKilobytes)
	}
	atMost("from "+sizes+", the most that a time grows", seconds, 10)
	atMost("the most that calls grow", calls, 10)
	atMost("the most that memory grows", memory, 10)
	atMost("the most that the state grows", state, 10)
}

func (b bench) overlap(ctx context.Context) error {
	const balancer, servers = 90 * time.Second, 30 * time.Second
	heading("A simulated cloud whose load balancers take %s and servers %s", balancer, servers)
	s, err := b.simulateCluster(ctx, simcloud.Config{BalancerBuild: balancer, ServerBuild: servers}, 5)
	if err != nil {
		return err
	}
	defer s.Close()
	f, err := b.meter.time(s.apply(ctx))
	if err == nil {
		atMost("apply, in seconds; one after the other would take 120", f.seconds, 1.1*balancer.Seconds())
	}
	return err
}
