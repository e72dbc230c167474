package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
)

func (b bench) large(ctx context.Context) error {
	return errors.Join(b.largePlan(ctx), b.largeApply(ctx))
}

// largePlan takes turns with a provider that does nothing, on the same state.
func (b bench) largePlan(ctx context.Context) error {
	heading("A plan of 1,000 nodes on the simulated cloud: median (least-most)")
	s, err := b.simulateCluster(ctx, simcloud.Config{}, 1000)
	if err != nil {
		return err
	}
	defer s.Close()
	if _, err := s.apply(ctx)(); err != nil {
		return err
	}
	var seconds, processor [2][]float64
	for range b.runs {
		for i, folder := range []string{b.programs, filepath.Join(b.programs, "idle")} {
			if err := s.useProvidersIn(folder); err != nil {
				return err
			}
			f, err := b.meter.time(s.plan(ctx))
			if err != nil {
				return err
			}
			seconds[i], processor[i] = append(seconds[i], f.seconds), append(processor[i], f.processor)
		}
	}
	table("PROVIDER\tSECONDS\tITS PROCESSOR SECONDS", "bay\t"+spread(seconds[0])+"\t"+spread(processor[0]), "idle\t"+spread(seconds[1])+"\t"+spread(processor[1]))
	atMost("a plan, in times the idle provider's", middle(seconds[0])/middle(seconds[1]), 1.25)
	return nil
}

func (b bench) largeApply(ctx context.Context) error {
	const few, many = 500, 5000
	heading("What the provider uses to create a cluster on the simulated cloud: median (least-most)")
	rows, processor, megabytes := []string{"NODES\tPROCESSOR SECONDS\tPEAK MB"}, map[int][]float64{}, map[int][]float64{}
	for _, nodes := range []int{few, many} {
		for range b.runs {
			s, err := b.simulateCluster(ctx, simcloud.Config{}, nodes)
			if err != nil {
				return err
			}
			used, err := s.apply(ctx)()
			if s.Close(); err != nil {
				return err
			}
			processor[nodes], megabytes[nodes] = append(processor[nodes], used.processor), append(megabytes[nodes], used.megabytes)
		}
		rows = append(rows, fmt.Sprintf("%d\t%s\t%s", nodes, spread(processor[nodes]), spread(megabytes[nodes])))
	}
	table(rows...)
	atMost("ten times the nodes, in times the processor time", middle(processor[many])/middle(processor[few]), 11)
	atMost("peak at 5,000 nodes, in MB", middle(megabytes[many]), 300)
	return nil
}
